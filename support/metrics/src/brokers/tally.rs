//! What one thread counts of each broker and each partition.

use std::collections::BTreeMap;
use std::time::Duration;

use super::facts::BrokerPoint;
use crate::latency::Latencies;

/// A broker's reply to one Produce or Fetch request.
#[derive(Debug, Clone, Copy)]
pub struct Answer {
    pub broker: i32,
    pub sent_us: u64,
    pub now_us: u64,
    /// How long it lay unread on this host, if the kernel told.
    pub unread: Option<Duration>,
    /// From the arrival of its first bytes until that of its last.
    pub transfer: Duration,
}

impl Answer {
    /// The time for which the network and the broker had the request.
    pub(crate) fn request_us(&self) -> u64 {
        let unread_us = self.unread.unwrap_or_default().as_micros() as u64;
        self.now_us.saturating_sub(self.sent_us + unread_us)
    }
}

/// Sums over the records that were acknowledged, or over the fetches.
#[derive(Clone, Copy, Default)]
pub(super) struct TimeSums {
    pub(super) count: f64,
    pub(super) whole_us: f64,
    pub(super) request_us: f64,
    pub(super) transfer_us: f64,
}

#[derive(Clone)]
pub(crate) struct BrokerTally {
    /// Since the meter's last report.
    pub(crate) latest: BrokerPoint,
    /// This and the rest are of the measured window.
    pub(crate) measured: BrokerPoint,
    pub(crate) acks: Latencies,
    pub(crate) requests: Latencies,
    pub(super) sums: TimeSums,
}

impl Default for BrokerTally {
    fn default() -> Self {
        Self {
            latest: BrokerPoint::default(),
            measured: BrokerPoint::default(),
            acks: Latencies::coarse(),
            requests: Latencies::coarse(),
            sums: TimeSums::default(),
        }
    }
}

impl BrokerTally {
    /// `count` records or fetches ended with `answer`, and took `whole_us` between them.
    pub(crate) fn split(&mut self, answer: &Answer, count: u64, whole_us: u64) {
        let count = count as f64;
        self.sums.count += count;
        self.sums.whole_us += whole_us as f64;
        self.sums.request_us += count * answer.request_us() as f64;
        self.sums.transfer_us += count * answer.transfer.as_micros() as f64;
    }

    fn add(&mut self, other: &Self) {
        self.measured.add(&other.measured);
        self.acks.add(&other.acks);
        self.requests.add(&other.requests);
        self.sums.count += other.sums.count;
        self.sums.whole_us += other.sums.whole_us;
        self.sums.request_us += other.sums.request_us;
        self.sums.transfer_us += other.sums.transfer_us;
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct PartitionTime {
    pub(super) requests: u64,
    pub(super) total_us: u64,
}

#[derive(Clone, Default)]
pub(crate) struct BrokerTallies {
    pub(super) by_broker: BTreeMap<i32, BrokerTally>,
    pub(super) by_slot: Vec<PartitionTime>,
}

impl BrokerTallies {
    pub(crate) fn of(&mut self, broker: i32) -> &mut BrokerTally {
        self.by_broker.entry(broker).or_default()
    }

    pub(crate) fn time_partition(&mut self, slot: usize, answer: &Answer) {
        self.add_partition(slot, PartitionTime { requests: 1, total_us: answer.request_us() });
    }

    fn add_partition(&mut self, slot: usize, more: PartitionTime) {
        if slot >= self.by_slot.len() {
            self.by_slot.resize(slot + 1, PartitionTime::default());
        }
        self.by_slot[slot].requests += more.requests;
        self.by_slot[slot].total_us += more.total_us;
    }

    /// What each broker has done since the last call.
    pub(crate) fn take_latest(&mut self) -> Vec<(i32, BrokerPoint)> {
        let all = self.by_broker.iter_mut();
        let latest = all.map(|(broker, tally)| (*broker, std::mem::take(&mut tally.latest)));
        latest.filter(|(_, point)| *point != BrokerPoint::default()).collect()
    }

    pub(super) fn add(&mut self, other: Self) {
        for (broker, tally) in &other.by_broker {
            self.of(*broker).add(tally);
        }
        for (slot, time) in other.by_slot.into_iter().enumerate() {
            self.add_partition(slot, time);
        }
    }
}
