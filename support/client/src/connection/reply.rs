use std::sync::Arc;
use std::time::Duration;

use linerate_metrics::Answer;
use linerate_wire::{Field, RequestHeader, decode_response};

use crate::broker::Broker;
use crate::error::ClientError;

/// A received frame. It is separate from its connection, which can go on while it is read.
#[derive(Default)]
pub struct Reply {
    pub(super) buffer: Vec<u8>,
    /// The frame's length and its request, once there is one.
    pub(super) received: Option<(usize, RequestHeader, Arc<Broker>)>,
    pub(super) waited: Option<Duration>,
    /// From the arrival of its first bytes until that of its last.
    pub(super) transfer: Duration,
}

impl Reply {
    /// A lower bound on how long the reply waited unread on this host, if the kernel reports it.
    pub fn waited(&self) -> Option<Duration> {
        self.waited
    }

    /// For a meter. Its request left at `sent_us`.
    pub fn answer(&self, sent_us: u64, now_us: u64) -> Answer {
        let (_, _, broker) = self.received.as_ref().expect("a reply has been received");
        Answer {
            broker: broker.id(),
            sent_us,
            now_us,
            unread: self.waited,
            // While its first bytes lay unread, the rest waited for us.
            transfer: self.transfer.saturating_sub(self.waited.unwrap_or_default()),
        }
    }

    pub fn decode<'a, T: Field<'a>>(&'a self) -> Result<T, ClientError> {
        let (length, to, broker) = self.received.as_ref().expect("a reply has been received");
        decode_response(&self.buffer[..*length], *to).map_err(|error| broker.not_kafka(error))
    }
}
