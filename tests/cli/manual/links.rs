//! Every relative link leads to a file, and to a heading if it names one.

use std::path::Path;

use regex::Regex;

use super::page::{Page, in_repository};

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let kept = |letter: &char| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_');
    let words = String::from_iter(heading.chars().filter(kept));
    words.trim().to_lowercase().replace(' ', "-")
}

fn has_anchor(page: &Page, wanted: &str) -> bool {
    page.prose.iter().any(|line| line.text.starts_with('#') && anchor(&line.text) == wanted)
}

fn leads_somewhere(page: &Page, target: &str) -> bool {
    let (file, wanted) = target.split_once('#').unwrap_or((target, ""));
    if file.is_empty() {
        return has_anchor(page, wanted);
    }
    let path = Path::new(&page.path).parent().unwrap().join(file);
    let path = path.to_str().unwrap();
    in_repository(path).exists() && (wanted.is_empty() || has_anchor(&Page::read(path), wanted))
}

fn broken_links(page: &Page) -> Vec<String> {
    let link = Regex::new(r"\]\(([^) ]+)\)").unwrap();
    let mut broken = Vec::new();
    for line in &page.prose {
        let outside_code = String::from_iter(line.text.split('`').step_by(2));
        for found in link.captures_iter(&outside_code) {
            let target = &found[1];
            if !target.contains("://") && !leads_somewhere(page, target) {
                broken.push(format!("{}:{}: {target}", page.path, line.number));
            }
        }
    }
    broken
}

#[test]
fn every_link_leads_somewhere() {
    let mut pages = Page::manual();
    pages.extend(["CHANGELOG.md", "CONTRIBUTING.md"].map(Page::read));
    let broken = Vec::from_iter(pages.iter().flat_map(broken_links));
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let text = "## The `acks=0` case\n\
        [a](#the-acks0-case) [b](../README.md#linerate) [c](https://example.com/x) `[d](code)`\n\
        [e](#absent) [f](absent.md) [g](../README.md#absent)";
    assert_eq!(
        broken_links(&Page::parse("docs/x.md", text)),
        ["docs/x.md:3: #absent", "docs/x.md:3: absent.md", "docs/x.md:3: ../README.md#absent"]
    );
}
