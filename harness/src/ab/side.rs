//! One of the two things that are compared.

use linerate_config::Scenario;

use crate::out_folder::SIDES;

/// Indices into a pair, and their names.
pub(super) const BASE: usize = 0;
pub(super) const NEW: usize = 1;
pub(super) const NAMES: [&str; 2] = SIDES;

pub struct AbSide {
    pub label: String,
    pub scenario: Scenario,
    /// Run with `sh`, to switch the system under test to this side.
    pub switch_command: Option<String>,
}
