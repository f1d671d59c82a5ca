//! A result with a label, for pages and comparisons that show several.

use super::run_result::RunResult;

/// A result, with what a page or a comparison calls it.
#[derive(Debug, Clone)]
pub struct NamedResult {
    pub label: String,
    pub result: RunResult,
    /// The path of its own report, from the page that names it.
    pub link: Option<String>,
}

impl NamedResult {
    pub fn new(label: impl Into<String>, result: RunResult) -> Self {
        Self { label: label.into(), result, link: None }
    }
}
