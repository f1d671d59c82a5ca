//! The manual's commands, as a reader types them.
//!
//! In the README and the guides, `sh` blocks are run. `console` blocks need a cluster, another tool
//! or a whole machine, so only their flags are checked, as are those of the reference pages.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Signal, kill_process_group};

use crate::support::Sandbox;

/// Ends a page that waits for something that never comes. A page takes under 30 s on an idle machine.
const PAGE_SECONDS_MAX: &str = "600";

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(in_repository(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The contents of the page's fenced blocks in one language, in order.
fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let mut lines = text.lines();
    let mut found = Vec::new();
    while let Some(line) = lines.next() {
        let Some(label) = line.strip_prefix("```") else { continue };
        let body = Vec::from_iter(lines.by_ref().take_while(|line| *line != "```"));
        if label == language {
            found.push(body.join("\n"));
        }
    }
    found
}

/// A page shows a verdict that depends on speed with `|| echo "exit $?"`. Only 1 is a verdict.
fn shows_failure(line: &str) -> bool {
    line.starts_with("error:") || line.strip_prefix("exit ").is_some_and(|status| status != "1")
}

/// Runs the page's `sh` blocks in one shell, in an empty folder.
fn run_page(page: &str) {
    let commands = blocks(&in_repository(page), "sh");
    assert!(!commands.is_empty(), "{page} has no sh block");
    // A pipe would stay open for as long as a server that the page left running.
    let script = format!("exec > .output 2>&1\n{}\n", commands.join("\n"));

    let binaries = Path::new(env!("CARGO_BIN_EXE_linerate")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("timeout");
    command.args([PAGE_SECONDS_MAX, "sh", "-e", "-c", script.as_str()]);
    command.env("PATH", path).stdin(Stdio::null()).process_group(0);

    let sandbox = Sandbox::new();
    let mut shell = sandbox.spawn_command(command);
    let group = shell.id();
    let status = shell.finish().status;
    if !status.success() {
        // The page may have stopped before it could end its server. If not, the group is empty.
        _ = kill_process_group(group, Signal::KILL);
    }

    let output = sandbox.read(".output");
    assert!(status.success(), "{page} ended with {status}:\n{output}");
    assert!(!output.lines().any(shows_failure), "a command of {page} could not run:\n{output}");
}

#[test]
fn the_readme_runs() {
    run_page("README.md");
}

#[test]
fn the_guide_to_sizing_a_cluster_runs() {
    run_page("docs/guides/size-a-cluster.md");
}

#[test]
fn the_guide_to_a_slow_consumer_runs() {
    run_page("docs/guides/slow-consumer.md");
}

#[test]
fn the_guide_to_gating_a_change_runs() {
    run_page("docs/guides/gate-a-change.md");
}

#[test]
fn the_guide_to_landing_logs_runs() {
    run_page("docs/guides/land-logs.md");
}

/// Checks a command line, given without its leading `linerate`.
fn assert_flags_are_listed(sandbox: &Sandbox, page: &Path, arguments: &str) {
    let context = format!("`linerate {arguments}` in {}", page.display());
    let words = shlex::split(arguments).unwrap_or_else(|| panic!("cannot split {context}"));
    let output = sandbox.spawn(&format!("{} --help", words[0])).finish();
    assert!(output.status.success(), "no such command: {context}");
    let help = String::from_utf8(output.stdout).unwrap();
    let listed = Vec::from_iter(help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-'));

    let own_words = words.iter().take_while(|word| !word.starts_with(['|', '&', ';']));
    // One word can hold several flags, as the sides of `ab` do.
    let flags = own_words.filter(|word| word.starts_with("--")).flat_map(|word| word.split(' '));
    for word in flags.filter(|word| word.starts_with("--")) {
        let flag = word.split_once('=').map_or(word, |(flag, _)| flag);
        assert!(listed.contains(&flag), "--help does not list {flag}: {context}");
    }
}

#[test]
fn every_page_names_only_flags_that_help_lists() {
    let sandbox = Sandbox::new();
    let pages = [vec![in_repository("README.md")], pages_in("docs"), pages_in("docs/guides")];
    let mut checked = 0;
    for page in pages.iter().flatten() {
        let commands = [blocks(page, "console"), blocks(page, "sh")].concat().join("\n");
        for line in commands.replace("\\\n", " ").lines() {
            if let Some(arguments) = line.trim_start().strip_prefix("linerate ") {
                assert_flags_are_listed(&sandbox, page, arguments);
                checked += 1;
            }
        }
    }
    assert!(checked > 0, "the manual has no commands");
}
