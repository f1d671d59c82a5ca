//! A fault that a run injected on purpose.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fault {
    pub seconds: f64,
    /// Until the server listened or ran again, or the command ended.
    pub down_seconds: f64,
    /// The longest wait of any record that completed between this strike and the next, or until
    /// records flowed again if that was later. `None` if they never did.
    pub recovery_us: Option<u64>,
}
