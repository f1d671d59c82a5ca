//! What the kernel counted on the connections to one broker.

use serde::{Deserialize, Serialize};

/// The longest that Linux holds an acknowledgement back on a fast network, hoping for a reply.
const DELAYED_ACK_US: f64 = 40_000.0;
/// A request of this size is acknowledged at once.
const PROMPT_ACK_BYTES: f64 = 8192.0;
/// A window is the limit if this share of it moves in each round trip.
const WINDOW_USED: f64 = 0.3;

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
    /// The requests at which the next two means were sampled.
    pub samples: u64,
    pub round_trip_us: f64,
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
        self.round_trip_us += weight * (other.round_trip_us - self.round_trip_us);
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

    /// An estimate of how long a request of `request_bytes` takes to leave this host and to make
    /// its round trip, without the time in which the broker does not read.
    ///
    /// TCP's round trip includes the time for which a busy broker's host holds its acknowledgement
    /// back. It cannot truly be longer than `heartbeat_us`, which went the same way and back.
    pub(super) fn transit_us(&self, request_bytes: f64, heartbeat_us: Option<u64>) -> Option<f64> {
        let held_back_us = if request_bytes < PROMPT_ACK_BYTES { DELAYED_ACK_US } else { 0.0 };
        let round_trip_us = (self.round_trip_us - held_back_us)
            .min(heartbeat_us.map_or(f64::INFINITY, |us| us as f64))
            .max(self.round_trip_min_us? as f64);
        let stalled_us = if self.is_window_in_use() { 0 } else { self.receive_window_limited_us };
        let sending_us = self.busy_us.saturating_sub(stalled_us);
        Some(round_trip_us + self.unsent_bytes * share(sending_us, self.acknowledged_bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn acknowledgements_that_a_broker_holds_back_are_no_time_on_the_network() {
        let tcp =
            TcpFacts { round_trip_min_us: Some(50), round_trip_us: 35_000.0, ..Default::default() };
        assert_eq!(tcp.transit_us(1000.0, None), Some(50.0));
        assert_eq!(tcp.transit_us(16_000.0, Some(400)), Some(400.0));
        // Behind a queue, the empty requests are as slow.
        assert_eq!(tcp.transit_us(16_000.0, Some(36_000)), Some(35_000.0));
    }
}
