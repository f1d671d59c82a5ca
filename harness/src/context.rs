//! What a run is given besides its scenario.

use std::sync::Arc;

use linerate_results::{Ceilings, LiveMetrics};

use crate::joint_start::JointStart;
use crate::listener::Listener;

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) listener: &'static dyn Listener,
    /// Once they have been probed.
    pub(crate) ceilings: Option<Ceilings>,
    /// The run is one of several, and only their joint result is announced.
    pub(crate) is_in_series: bool,
    /// The run is one of several streams.
    pub(crate) streams: Option<Arc<JointStart>>,
    /// With `--metrics`.
    pub(crate) live: Option<Arc<LiveMetrics>>,
}
