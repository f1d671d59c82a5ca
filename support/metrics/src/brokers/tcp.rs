//! What the kernel counted on the connections to one broker.

use serde::{Deserialize, Serialize};

/// A window is the limit if this share of it moves in each round trip.
const WINDOW_USED: f64 = 0.3;
const QUEUE_US_MIN: u64 = 2000;

/// Over the whole run, warm-up included. Times are added up over the connections.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct TcpFacts {
    pub segments_sent: u64,
    pub retransmits: u64,
    /// Those of which the broker then reported a second copy.
    pub needless_retransmits: u64,
    pub segments_received: u64,
    pub out_of_order: u64,
    pub acknowledged_bytes: u64,
    /// With bytes to send, or in flight.
    pub busy_us: u64,
    /// The parts of that in which the broker's window, or our own buffer, was full.
    pub receive_window_limited_us: u64,
    pub send_buffer_limited_us: u64,
    /// The largest that the broker offered.
    pub receive_window_bytes: u64,
    pub round_trip_min_us: Option<u64>,
    /// The median of a handshake during the run. `None` on loopback.
    pub round_trip_us: Option<u64>,
    /// The requests at which the next mean was sampled.
    pub samples: u64,
    /// What had yet to leave this host once the request was queued.
    pub unsent_bytes: f64,
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

impl TcpFacts {
    pub fn add(&mut self, other: &Self) {
        self.segments_sent += other.segments_sent;
        self.retransmits += other.retransmits;
        self.needless_retransmits += other.needless_retransmits;
        self.segments_received += other.segments_received;
        self.out_of_order += other.out_of_order;
        self.acknowledged_bytes += other.acknowledged_bytes;
        self.busy_us += other.busy_us;
        self.receive_window_limited_us += other.receive_window_limited_us;
        self.send_buffer_limited_us += other.send_buffer_limited_us;
        self.receive_window_bytes = self.receive_window_bytes.max(other.receive_window_bytes);
        self.round_trip_min_us =
            self.round_trip_min_us.into_iter().chain(other.round_trip_min_us).min();
        self.samples += other.samples;
        let weight = share(other.samples, self.samples);

        self.unsent_bytes += weight * (other.unsent_bytes - self.unsent_bytes);
    }

    pub fn lost_segments(&self) -> u64 {
        self.retransmits.saturating_sub(self.needless_retransmits)
    }

    pub fn lost_share(&self) -> f64 {
        share(self.lost_segments(), self.segments_sent)
    }

    pub fn out_of_order_share(&self) -> f64 {
        share(self.out_of_order, self.segments_received)
    }

    pub fn receive_window_share(&self) -> f64 {
        share(self.receive_window_limited_us, self.busy_us)
    }

    pub fn send_buffer_share(&self) -> f64 {
        share(self.send_buffer_limited_us, self.busy_us)
    }

    /// What a connection moved in each round trip while it had bytes to send.
    pub fn bytes_per_round_trip(&self) -> f64 {
        share(self.acknowledged_bytes, self.busy_us) * self.round_trip_min_us.unwrap_or(0) as f64
    }

    /// A window also fills when the broker stops reading, and then little of it moves.
    pub fn is_window_in_use(&self) -> bool {
        self.bytes_per_round_trip() >= WINDOW_USED * self.receive_window_bytes as f64
    }

    /// Whether packets waited in a queue on the way, as they do before a full link.
    pub fn has_queue(&self) -> bool {
        let trips = self.round_trip_us.zip(self.round_trip_min_us);
        trips.is_some_and(|(usual_us, bare_us)| {
            usual_us.saturating_sub(bare_us) >= bare_us / 2 + QUEUE_US_MIN
        })
    }

    /// An estimate of how long a request takes to leave this host and to make its round trip,
    /// without the time in which the broker does not read.
    pub(super) fn transit_us(&self) -> Option<f64> {
        let round_trip_us = self.round_trip_us.max(self.round_trip_min_us)? as f64;
        let stalled_us = if self.is_window_in_use() { 0 } else { self.receive_window_limited_us };
        let sending_us = self.busy_us.saturating_sub(stalled_us);
        Some(round_trip_us + self.unsent_bytes * share(sending_us, self.acknowledged_bytes))
    }
}
