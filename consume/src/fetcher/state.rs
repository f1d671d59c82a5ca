//! What a fetcher keeps from one fetch to the next.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use linerate_client::{Broker, ClientError};
use linerate_wire::messages::FetchResponse;

use crate::common::{Common, Desk};
use crate::partition::Partition;
use crate::split::Piece;

const THROTTLES_EXCUSED: u32 = 3;

/// The partition's slot in the fetcher, what was found, and at which offsets.
pub(super) type Found<'a> = (usize, Piece<'a>, Range<i64>);

pub(crate) enum Setback {
    /// The partitions that it concerns are marked.
    Failed(ClientError),
    /// The leader has more, and has sent nothing of use for too long.
    Starved(String),
}

pub(crate) struct Fetcher {
    pub(super) common: Arc<Common>,
    pub(super) desk: Rc<RefCell<Desk>>,
    pub(super) subscription: usize,
    pub(crate) leader: Arc<Broker>,
    /// In order of their places.
    pub(crate) partitions: Vec<Partition>,
    /// Set when the consumer wants the partitions back.
    pub(super) recall: Rc<Cell<bool>>,
    /// Where the next fetch starts. A broker serves from the front, so the front must move.
    pub(super) rotation: usize,
    /// The slot at the front of the last fetch.
    pub(super) first_asked: usize,
    /// A broker refuses a fetch under an older one, so no change of leader goes unnoticed.
    pub(super) leader_epochs: Arc<[i32]>,
    /// Whether each fetch is followed by a request for the topics' ids.
    pub(super) checks_ids: bool,
    pub(super) progressed: Instant,
    /// No fetch leaves before then.
    pub(super) next_fetch_us: u64,
    /// That wait is for no quota, and so counts as time without progress.
    pub(super) is_doubting: bool,
    pub(crate) throttled_us: u64,
    /// Since it last got anything.
    pub(super) throttles_in_vain: u32,
    pub(super) setback: Option<Setback>,
}

impl Fetcher {
    pub(crate) fn new(
        common: &Arc<Common>,
        desk: &Rc<RefCell<Desk>>,
        subscription: usize,
        leader: Arc<Broker>,
        partitions: Vec<Partition>,
        recall: &Rc<Cell<bool>>,
    ) -> Self {
        Self {
            common: Arc::clone(common),
            desk: Rc::clone(desk),
            subscription,
            leader,
            partitions,
            recall: Rc::clone(recall),
            rotation: 0,
            first_asked: 0,
            leader_epochs: common.route.leader_epochs(),
            checks_ids: common.has_unverified_sink() && common.route.id_request().is_some(),
            progressed: Instant::now(),
            next_fetch_us: 0,
            is_doubting: false,
            throttled_us: 0,
            throttles_in_vain: 0,
            setback: None,
        }
    }

    pub(super) fn throttle_in(&self, response: &FetchResponse<'_>) -> Duration {
        Duration::from_millis(response.throttle_time_ms.max(0) as u64)
            .min(self.common.plan.patience)
    }

    /// A quota explains a few empty replies, and not any number.
    pub(super) fn is_excused(&self) -> bool {
        self.throttles_in_vain <= THROTTLES_EXCUSED || self.common.goal.get().is_none()
    }
}
