//! Whether a run passed, and the warnings and goals that go with that.

use serde::{Deserialize, Serialize};

use super::warning_code::WarningCode;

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

/// The kinds of failure on which later decisions depend.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// It broke off, for this reason.
    CouldNotFinish(String),
    /// Nothing else was wrong, but it missed a goal, or the rate at which its goals were to hold.
    MissedGoals,
}

impl Failure {
    /// The words with which a conclusion tells of each kind. Older results have only these.
    pub(crate) const COULD_NOT_FINISH: &str = "The run could not finish";
    pub(crate) const MISSED_GOALS: &str = "It missed";
}

/// A warning as it is stored.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Notice {
    pub code: WarningCode,
    pub message: String,
    /// It shows that the result is wrong or unproven, and so fails the run.
    #[serde(default)]
    pub fails: bool,
}

impl Notice {
    pub fn new(code: WarningCode, message: String) -> Self {
        Self { code, message, fails: false }
    }

    pub(crate) fn failing(code: WarningCode, message: String) -> Self {
        Self { fails: true, ..Self::new(code, message) }
    }
}

/// A goal as it was typed, and how the run did.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub goal: String,
    pub measured: String,
    pub is_met: bool,
    /// The lag that missed a goal for lag. Only the judging of the same run needs it.
    #[serde(skip)]
    pub(crate) excessive_lag_seconds: Option<f64>,
}

impl Outcome {
    pub(crate) fn new(goal: &str, measured: String, is_met: bool) -> Self {
        Self { goal: goal.to_owned(), measured, is_met, excessive_lag_seconds: None }
    }
}
