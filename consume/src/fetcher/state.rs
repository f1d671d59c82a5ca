//! What a fetcher keeps from one fetch to the next.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_client::{Broker, ClientError};
use linerate_wire::messages::FetchResponse;

use crate::common::{Common, ThreadState};
use crate::partition::Partition;
use crate::split::Piece;

const EMPTY_THROTTLES_MAX: u32 = 3;

/// The partition's slot in the fetcher, what was found, and at which offsets.
pub(super) type Found<'a> = (usize, Piece<'a>, Range<i64>);

pub(crate) enum FetchFailure {
    /// The partitions that it concerns are marked.
    Failed(ClientError),
    /// The leader has more, and has sent nothing of use for too long.
    NoProgress(String),
}

pub(crate) struct Fetcher {
    pub(super) common: Arc<Common>,
    pub(super) thread_state: Rc<RefCell<ThreadState>>,
    pub(super) subscription: usize,
    pub(crate) leader: Arc<Broker>,
    /// In order of their slots.
    pub(crate) partitions: Vec<Partition>,
    /// Set when the consumer wants the partitions back.
    pub(super) is_revoked: Rc<Cell<bool>>,
    /// Where the next fetch starts. A broker serves from the front, so the front must move.
    pub(super) rotation: usize,
    /// The slot at the front of the last fetch.
    pub(super) first_asked: usize,
    /// A broker refuses a fetch under an older one, so no change of leader goes unnoticed.
    pub(super) leader_epochs: Arc<[i32]>,
    /// Whether each fetch is followed by a request for the topics' ids.
    pub(super) checks_ids: bool,
    pub(super) last_progress: Instant,
    /// No fetch leaves before then.
    pub(super) next_fetch_us: u64,
    /// That wait is for no quota, and so counts as time without progress.
    pub(super) is_backing_off: bool,
    pub(crate) throttled_us: u64,
    /// Since it last got anything.
    pub(super) empty_throttles: u32,
    pub(super) failure: Option<FetchFailure>,
}

impl Fetcher {
    pub(crate) fn new(
        common: &Arc<Common>,
        thread_state: &Rc<RefCell<ThreadState>>,
        subscription: usize,
        leader: Arc<Broker>,
        partitions: Vec<Partition>,
        is_revoked: &Rc<Cell<bool>>,
    ) -> Self {
        Self {
            common: Arc::clone(common),
            thread_state: Rc::clone(thread_state),
            subscription,
            leader,
            partitions,
            is_revoked: Rc::clone(is_revoked),
            rotation: 0,
            first_asked: 0,
            leader_epochs: common.route.leader_epochs(),
            checks_ids: common.has_unverified_sink() && common.route.id_request().is_some(),
            last_progress: Instant::now(),
            next_fetch_us: 0,
            is_backing_off: false,
            throttled_us: 0,
            empty_throttles: 0,
            failure: None,
        }
    }

    pub(super) fn throttle_in(&self, response: &FetchResponse<'_>) -> Duration {
        Duration::from_millis(response.throttle_time_ms.max(0) as u64)
            .min(self.common.plan.patience)
    }

    /// A quota explains a few empty replies, and not any number.
    pub(super) fn is_throttle_tolerated(&self) -> bool {
        self.empty_throttles <= EMPTY_THROTTLES_MAX || self.common.goal.get().is_none()
    }
}
