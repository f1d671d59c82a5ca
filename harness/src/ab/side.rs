//! One of the two things that are compared.

use crate::scenario::Scenario;

/// Indices into a pair, and into [`crate::out_folder::SIDES`].
pub(super) const BASE: usize = 0;
pub(super) const NEW: usize = 1;

pub struct AbSide {
    pub label: String,
    pub scenario: Scenario,
    /// Run with `sh`, to switch the system under test to this side.
    pub switch_command: Option<String>,
}
