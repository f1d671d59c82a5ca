//! Whether a run passed, and the warnings and goals that go with that.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// Also the verdict of a result that has not been judged.
    #[default]
    Interrupted,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Interrupted => "interrupted",
        }
    }
}

/// A warning as it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notice {
    pub code: String,
    pub message: String,
    /// It shows that the result is wrong or unproven, and so fails the run.
    #[serde(default)]
    pub fails: bool,
}

impl Notice {
    pub fn new(code: &str, message: String) -> Self {
        Self { code: code.to_owned(), message, fails: false }
    }

    pub fn failing(code: &str, message: String) -> Self {
        Self { fails: true, ..Self::new(code, message) }
    }
}

/// A goal as it was typed, and how the run did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub goal: String,
    pub measured: String,
    pub is_met: bool,
}

impl Outcome {
    pub(crate) fn new(goal: &str, measured: String, is_met: bool) -> Self {
        Self { goal: goal.to_owned(), measured, is_met }
    }
}
