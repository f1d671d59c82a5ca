//! What a run is given besides its scenario.

use std::sync::Arc;

use linerate_metrics::LiveMetrics;
use linerate_results::Probe;

use crate::guest::CheckedTopics;
use crate::joint_start::JointStart;
use crate::listener::Listener;

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) listener: &'static dyn Listener,
    /// Once they have been probed.
    pub(crate) ceilings: Option<Probe>,
    /// The run is one of several, and only their joint result is announced.
    pub(crate) is_in_series: bool,
    /// The run is one of several streams.
    pub(crate) streams: Option<Arc<JointStart>>,
    /// And it is not the first of them.
    pub(crate) is_later_stream: bool,
    /// With `--metrics`.
    pub(crate) live: Option<Arc<LiveMetrics>>,
    pub(crate) checked_topics: Arc<CheckedTopics>,
}

impl Context {
    pub(crate) fn new(listener: &'static dyn Listener, live: Option<Arc<LiveMetrics>>) -> Self {
        Self {
            listener,
            ceilings: None,
            is_in_series: false,
            streams: None,
            is_later_stream: false,
            live,
            checked_topics: Arc::default(),
        }
    }

    /// Whether the run is one of several streams on a server of their own.
    pub(crate) fn has_shared_server(&self) -> bool {
        self.streams.as_ref().is_some_and(|streams| streams.lead_bytes.is_some())
    }
}
