//! The input of the pages that show several runs.

use crate::schema::RunResult;

/// A run, and what a page calls it.
pub type Labelled = (String, RunResult);
