//! One producer's connections: one to each leader of the partitions that it writes to.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use linerate_client::{BackOff, ClientError, Connection, Leaders, Reply, Route, sleep};
use linerate_wire::ErrorCode;
use linerate_wire::messages::InitProducerIdRequest;

pub(crate) struct Link {
    pub(crate) connection: Connection,
    /// The round and the deadline of each request in flight.
    pub(crate) unanswered: VecDeque<(usize, u64)>,
    pub(crate) is_broken: bool,
}

pub(crate) struct Links {
    pub(crate) writable_slots: Range<usize>,
    leaders: Leaders,
    pub(crate) open: Vec<Link>,
}

impl Links {
    pub(crate) async fn connect(
        route: &Route,
        writable_slots: Range<usize>,
    ) -> Result<Self, ClientError> {
        let mut links = Self { writable_slots, leaders: route.leaders(), open: Vec::new() };
        links.follow(route).await?;
        Ok(links)
    }

    /// Connects to the present leaders, and keeps those connections that still serve.
    pub(crate) async fn follow(&mut self, route: &Route) -> Result<(), ClientError> {
        self.leaders = route.leaders();
        let leaders = Arc::clone(&self.leaders);
        let wanted = &leaders[self.writable_slots.clone()];
        self.open.retain(|link| {
            !link.is_broken
                && wanted.iter().any(|leader| leader.node_id == link.connection.broker().node_id)
        });
        for slot in self.writable_slots.clone() {
            if self.to(slot).is_none() {
                let connection = Connection::open(&leaders[slot]).await?;
                self.open.push(Link { connection, unanswered: VecDeque::new(), is_broken: false });
            }
        }
        Ok(())
    }

    /// The number of the link to a slot's leader.
    pub(crate) fn to(&self, slot: usize) -> Option<usize> {
        self.open
            .iter()
            .position(|link| link.connection.broker().node_id == self.leaders[slot].node_id)
    }

    /// The link whose oldest request will time out first, and when.
    pub(crate) fn first_expiry(&self) -> Option<(usize, u64)> {
        let expiries = self
            .open
            .iter()
            .enumerate()
            .filter_map(|(number, link)| Some((number, link.unanswered.front()?.1)));
        expiries.min_by_key(|(_, expiry_us)| *expiry_us)
    }

    /// Polls every link for a reply, and sends what is queued.
    pub(crate) fn poll_reply(
        &mut self,
        context: &mut Context<'_>,
        reply: &mut Reply,
    ) -> Poll<(usize, Result<(), ClientError>)> {
        for (number, link) in self.open.iter_mut().enumerate() {
            if !link.unanswered.is_empty()
                && let Poll::Ready(received) = link.connection.poll_receive(context, reply)
            {
                return Poll::Ready((number, received));
            }
        }
        Poll::Pending
    }

    pub(crate) async fn new_producer_id(&mut self) -> Result<i64, ClientError> {
        let (began, mut back_off, mut reply) =
            (Instant::now(), BackOff::default(), Reply::default());
        let timeout = self.open[0].connection.broker().request_timeout();
        loop {
            let given =
                self.open[0].connection.call(&InitProducerIdRequest::default(), &mut reply).await?;
            match given.error {
                ErrorCode::NONE => return Ok(given.producer_id),
                // A broker fetches ids from the controller a block at a time.
                error if error.is_retriable() && began.elapsed() < timeout => {
                    sleep(back_off.next_wait()).await
                }
                error => return Err(ClientError::NoProducerId(error)),
            }
        }
    }
}
