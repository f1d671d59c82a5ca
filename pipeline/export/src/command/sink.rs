//! Writes the records that a consumer reads to a table for each topic.

use linerate_client::Route;
use linerate_consume::{Passed, Sink};
use linerate_metrics::Meter;
use linerate_wire::Envelope;

use crate::error::ExportError;
use crate::source::TopicExport;

#[derive(Default)]
pub struct TableSink {
    /// In the order of the route's topics.
    pub topics: Vec<TopicExport>,
    /// Each slot's topic and partition.
    slots: Vec<(usize, usize)>,
    /// Once it has failed, nothing more is taken or committed.
    failure: Option<ExportError>,
}

impl TableSink {
    /// Call it before each consumer starts.
    pub fn route(&mut self, route: &Route) {
        let topics = route.topics.iter().enumerate();
        self.slots = topics
            .flat_map(|(number, topic)| {
                (0..topic.slots.len()).map(move |partition| (number, partition))
            })
            .collect();
    }

    pub fn take_failure(&mut self) -> Option<ExportError> {
        self.failure.take()
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Returns whether it succeeded.
    pub fn commit(&mut self, topic: usize) -> bool {
        self.attempt(topic, TopicExport::commit).is_some()
    }

    /// Returns whether the record became a row.
    #[inline]
    pub fn take(
        &mut self,
        slot: usize,
        offset: i64,
        payload: &[u8],
        envelope: &Envelope<'_>,
    ) -> bool {
        let (topic, partition) = self.slots[slot];
        self.attempt(topic, |topic| topic.record(partition, offset, payload, envelope))
            == Some(true)
    }

    #[inline]
    fn attempt<T>(
        &mut self,
        topic: usize,
        work: impl FnOnce(&mut TopicExport) -> Result<T, ExportError>,
    ) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        work(&mut self.topics[topic]).map_err(|error| self.failure = Some(error)).ok()
    }
}

impl Sink for TableSink {
    fn record(
        &mut self,
        slot: usize,
        offset: i64,
        payload: &[u8],
        _scheduled_us: Option<u64>,
        envelope: &Envelope<'_>,
    ) {
        self.take(slot, offset, payload, envelope);
    }

    fn passed(&mut self, slot: usize, end: i64, what: Passed) {
        let (topic, partition) = self.slots[slot];
        self.attempt(topic, |topic| {
            match what {
                Passed::Nothing => _ = topic.passed(partition, end),
                Passed::Expired => topic.expired(partition, end),
                Passed::Corrupt => topic.corrupt(partition, end)?,
            }
            Ok(())
        });
    }

    fn overlap(&self, slot: usize) -> Option<i64> {
        let (topic, partition) = self.slots[slot];
        Some(self.topics[topic].overlap(partition))
    }

    fn commit_if_due(&mut self, _meter: &mut Meter, is_last: bool) -> bool {
        for topic in 0..self.topics.len() {
            if is_last || self.topics[topic].export().is_due() {
                self.commit(topic);
            }
        }
        !self.has_failed()
    }
}
