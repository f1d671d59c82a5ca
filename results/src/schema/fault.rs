//! A fault that a run injected on purpose.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Fault {
    pub seconds: f64,
    /// How long until the server was listening or running again, or the chaos command ended.
    pub down_seconds: f64,
    /// The highest latency of any record that completed between this fault and the next, or until
    /// records flowed again if that was later. `None` if they never did.
    pub recovery_us: Option<u64>,
}
