//! Compares the output that a page shows with what the command printed.
//!
//! A `text` block that follows an `sh` block, with no prose between them, shows that block's
//! standard output. Every line must be there, in order, and no other. These are not compared:
//!
//! - figures: numbers, and the units of time, plural endings, `%` and `×` that change with them;
//! - padding, blank lines, lines that start with `warning:`, and `exit 1`.
//!
//! A page leaves text out with `...`, which alone on a line stands for any number of lines.
//! Comments just above the block name the lines whose words depend on the machine:
//!
//! ```text
//! <!-- any: START -->       The line that starts like this may be any line, or absent.
//! <!-- like: PATTERN -->    The line that fits this pattern, with its `...`, need only fit it.
//! ```

use std::sync::LazyLock;

use regex::Regex;

use super::page::{Block, Line, Page};

const ELISION: &str = "...";

/// The digits of a name, like `p99` or `10GbE`, are no figure.
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<name>\bp[0-9.]+|10GbE)|[+-]?[0-9]+([,.][0-9]+)*(%|×| (ns|µs|ms|s|min)\b)?")
        .unwrap()
});
static PLURAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(# [a-z]+)s\b").unwrap());

fn without_figures(line: &str) -> String {
    let line = Vec::from_iter(line.split_whitespace()).join(" ");
    let line = FIGURE.replace_all(&line, |found: &regex::Captures| {
        found.name("name").map_or("#", |name| name.as_str()).to_owned()
    });
    PLURAL.replace_all(&line, "$1").into_owned()
}

fn is_compared(line: &str) -> bool {
    !(line.trim().is_empty() || line.starts_with("warning:") || line == "exit 1")
}

fn fits(pattern: &str, line: &str) -> bool {
    let pattern = without_figures(pattern);
    let parts = Vec::from_iter(pattern.split(ELISION).map(|part| regex::escape(part.trim())));
    Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&without_figures(line))
}

/// What one line of the page stands for.
enum Rule {
    Fits(String),
    AnyLineOrNone,
    AnyLines,
}

struct Expected<'a> {
    line: &'a Line,
    rule: Rule,
}

/// Whether this block shows the output of the block before it.
pub fn is_output(block: &Block) -> bool {
    block.language == "text" && block.preceding.iter().all(|line| line.text.starts_with("<!--"))
}

fn expectations<'a>(page: &Page, block: &'a Block) -> Result<Vec<Expected<'a>>, String> {
    let lines = block.lines.iter().filter(|line| is_compared(&line.text));
    let mut expected = Vec::from_iter(lines.map(|line| match line.text.trim() {
        ELISION => Expected { line, rule: Rule::AnyLines },
        text => Expected { line, rule: Rule::Fits(text.to_owned()) },
    }));
    for comment in &block.preceding {
        let error = |what| format!("{}:{}: {what}: {}", page.path, comment.number, comment.text);
        let body = comment.text.trim_start_matches("<!--").trim_end_matches("-->").trim();
        let (pattern, rule) = match body.split_once(": ") {
            Some(("any", start)) => (format!("{start}{ELISION}"), Rule::AnyLineOrNone),
            Some(("like", pattern)) => (pattern.to_owned(), Rule::Fits(pattern.to_owned())),
            _ => return Err(error("this is neither `any:` nor `like:`")),
        };
        let named = expected.iter_mut().find(|shown| fits(&pattern, &shown.line.text));
        named.ok_or_else(|| error("the block has no such line"))?.rule = rule;
    }
    Ok(expected)
}

/// Returns the page, the line and both texts of the first difference.
pub fn compare(page: &Page, block: &Block, output: &str) -> Result<(), String> {
    let real = Vec::from_iter(output.lines().filter(|line| is_compared(line)));
    let difference = |number: usize, expected: &str, position: usize| {
        let found = real.get(position).unwrap_or(&"(the end of the output)");
        let path = &page.path;
        format!(
            "{path}:{number}: the output differs\nexpected: {expected}\n    real: {found}\n\n{output}"
        )
    };

    // Every number of real lines for which the page's lines so far can stand, in rising order.
    let mut positions = vec![0];
    for Expected { line, rule } in expectations(page, block)? {
        let first = positions[0];
        let last = positions[positions.len() - 1];
        match rule {
            Rule::AnyLines => positions = Vec::from_iter(first..=real.len()),
            Rule::AnyLineOrNone => {
                positions = positions.iter().flat_map(|&at| [at, real.len().min(at + 1)]).collect();
                positions.dedup();
            }
            Rule::Fits(pattern) => {
                positions.retain(|&at| real.get(at).is_some_and(|text| fits(&pattern, text)));
                if positions.is_empty() {
                    // After `...`, every line to the end has been tried.
                    let position = if last == real.len() { first } else { last };
                    return Err(difference(line.number, &line.text, position));
                }
                positions = positions.iter().map(|at| at + 1).collect();
            }
        }
    }
    let last = positions[positions.len() - 1];
    if last < real.len() {
        let closing_fence = block.fence_line + block.lines.len() + 1;
        return Err(difference(closing_fence, "(the end of the output)", last));
    }
    Ok(())
}

mod tests {
    use super::*;

    fn check(comment: &str, shown: &str, real: &str) -> Result<(), String> {
        let page = Page::parse("page.md", &format!("{comment}\n```text\n{shown}\n```\n"));
        assert!(is_output(&page.blocks[0]));
        compare(&page, &page.blocks[0], real)
    }

    #[test]
    fn figures_padding_and_warnings_may_differ() {
        for (shown, real) in [
            ("  ack   p50 224 µs, p99.9 1.5 s", "ack p50 5.28 ms,   p99.9 12 ms"),
            ("3,001 read, in 1 commit", "7 read, in 2 commits"),
            ("change 0.48× (0.44× to 0.57×)", "change -12.0% (-30.1% to +4.0%)"),
            ("part-0000000001-000000.parquet", "part-0000000007-000002.parquet"),
            ("a\nwarning: one\n\nb\nexit 1", "a\nb\nwarning: another"),
        ] {
            assert_eq!(check("", shown, real), Ok(()));
        }
    }

    #[test]
    fn words_lines_and_their_order_may_not() {
        for (shown, real) in [
            ("PASS quick", "FAIL quick"),
            ("p99 5 ms", "p95 5 ms"),
            ("5 MB/s", "5 MiB/s"),
            ("0 lost", "0 lost, 0 corrupt"),
            ("0 lost", "lost"),
            ("a\nb", "b\na"),
            ("a\nb", "a"),
            ("a", "a\nb"),
            ("a", ""),
        ] {
            assert!(check("", shown, real).is_err(), "{shown:?} passed for {real:?}");
        }
    }

    #[test]
    fn an_elision_stands_for_text_or_for_lines() {
        assert_eq!(check("", "a ... d", "a b c d"), Ok(()));
        assert_eq!(check("", "a\n...\nb\nc\n...", "a\nb\nx\nb\nc"), Ok(()));
        assert!(check("", "a ... d", "a\nd").is_err());
        assert!(check("", "a ... d", "a b c").is_err());
        assert!(check("", "...\nb\n...", "a\nc").is_err());
    }

    #[test]
    fn a_comment_frees_only_the_line_that_it_names() {
        let any = "<!-- any: No bottleneck -->";
        let shown = "a\nNo bottleneck showed.\nb";
        assert_eq!(check(any, shown, "a\nIt is the disk.\nb"), Ok(()));
        assert_eq!(check(any, shown, "a\nb"), Ok(()));
        assert!(check(any, shown, "a\nx\ny\nb").is_err());
        assert!(check(any, shown, "a\nx\nc").is_err());

        let like = "<!-- like: PASS ... arrived. -->";
        assert_eq!(check(like, "PASS All arrived.", "PASS It was slow. All arrived."), Ok(()));
        assert!(check(like, "PASS All arrived.", "FAIL All arrived.").is_err());
    }

    #[test]
    fn a_stale_or_misspelled_comment_fails() {
        assert!(check("<!-- any: b -->", "a", "a").unwrap_err().starts_with("page.md:1:"));
        assert!(check("<!-- anny: a -->", "a", "a").is_err());
    }

    #[test]
    fn a_failure_has_the_place_and_both_texts() {
        let failure = check("", "a\n5 lost", "a\n5 missing").unwrap_err();
        assert!(
            failure.starts_with(
                "page.md:4: the output differs\nexpected: 5 lost\n    real: 5 missing\n"
            )
        );
    }
}
