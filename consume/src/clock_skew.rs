//! Bounds the clock skew between hosts, from the apparent age of each other's newest records.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use linerate_client::{
    ClientError, Clock, Connection, Isolation, OffsetQuery, Reply, Route, Share, sleep_until,
    timeout,
};
use linerate_metrics::ClockSample;
use linerate_wire::messages::LATEST;

use crate::single_fetch::fetch_batches;
use crate::split::Piece;
use crate::verifier::Verifier;

/// More samples would only add load.
const SAMPLES_PER_WORKER: usize = 10;
const PERIOD: Duration = Duration::from_millis(100);
const FETCH_BYTES: i32 = 64 << 10;
/// A broker that hangs must not hold up the run's end.
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct ClockSkewProbe<'a> {
    pub route: &'a Route,
    pub share: Share,
    pub run: u32,
    pub clock: Clock,
    /// Each partition's end offset before the run, by slot.
    pub starts: &'a [i64],
}

impl ClockSkewProbe<'_> {
    /// Worker 0 samples all the others, and they sample it. A failure only loses one sample.
    pub async fn watch(&self, is_over: &AtomicBool) -> Vec<ClockSample> {
        let watched = if self.share.index == 0 { 1..self.share.count } else { 0..1 };
        let mut ages_us = BTreeMap::from_iter(watched.map(|worker| (worker, Vec::new())));
        let mut connections = BTreeMap::new();
        let is_on = || !is_over.load(Ordering::Relaxed);
        while is_on() && ages_us.values().any(|ages_us| ages_us.len() < SAMPLES_PER_WORKER) {
            let next = Instant::now() + PERIOD;
            let query = OffsetQuery { timestamp: LATEST, isolation: Isolation::ReadUncommitted };
            let ends = timeout(next + TIMEOUT, self.route.offsets(query, Duration::ZERO)).await;
            let ends = ends.and_then(Result::ok).unwrap_or_else(|| self.starts.to_vec());
            for (&index, ages_us) in &mut ages_us {
                let growth = |slot: &usize| ends[*slot].saturating_sub(self.starts[*slot]);
                let busiest = Share { index, ..self.share }.of(0..ends.len()).max_by_key(growth);
                if let Some(slot) =
                    busiest.filter(|slot| growth(slot) > 0 && ages_us.len() < SAMPLES_PER_WORKER)
                    && is_on()
                {
                    let sample_age = self.sample_age(&mut connections, slot);
                    match timeout(Instant::now() + TIMEOUT, sample_age).await {
                        Some(Ok(age_us)) => ages_us.extend(age_us),
                        Some(Err(_)) | None => connections.clear(),
                    }
                }
            }
            sleep_until(next).await;
        }
        let least = |(worker, ages_us): (usize, Vec<i64>)| {
            Some(ClockSample { worker, age_us: ages_us.into_iter().min()? })
        };
        ages_us.into_iter().filter_map(least).collect()
    }

    /// Waits for the slot's next records, and gives the age of the newest.
    async fn sample_age(
        &self,
        connections: &mut BTreeMap<Option<i32>, Connection>,
        slot: usize,
    ) -> Result<Option<i64>, ClientError> {
        let leader = &self.route.leaders()[slot];
        let connection = match connections.entry(leader.node_id) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(none) => none.insert(Connection::open(leader).await?),
        };
        let query = OffsetQuery { timestamp: LATEST, isolation: Isolation::ReadUncommitted };
        let end = self.route.offsets_at(connection, &[slot], query).await?[0];
        let mut reply = Reply::default();
        let batches =
            fetch_batches(connection, self.route, (slot, end), FETCH_BYTES, &mut reply).await?;
        let now_us = self.clock.now_us();
        let mut newest_us = None;
        let mut verifier = Verifier::new(String::new(), [self.run].into());
        for batch in batches {
            let offsets = batch.base_offset()..batch.next_offset();
            verifier.take(Piece::Intact(batch), offsets, |_, time_us| {
                newest_us = newest_us.max(time_us)
            });
            newest_us = newest_us.max(verifier.late_times_us().last().copied());
        }
        Ok(newest_us.map(|time_us| now_us.wrapping_sub(time_us) as i64))
    }
}
