//! Hands a reply's records on poll by poll, as to an application that works on them and commits.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_lite::future;

use super::state::{Fetcher, Found};
use crate::application::{Application, Offsets};
use crate::split::Piece;

impl Fetcher {
    /// If it is revoked or stopped between two polls, the rest is left to be fetched again.
    pub(super) async fn process(
        &mut self,
        application: &Application,
        found: Vec<Found<'_>>,
        mut now_us: u64,
        waited: Option<Duration>,
    ) {
        // A reply that waits for the application's work is no fault of the harness.
        let waited = waited.filter(|_| !application.takes_time());
        let mut polled = Offsets::new();
        let mut room = application.poll_records();
        let mut gone_back = BTreeSet::new();
        let mut is_left = false;
        for (local_index, piece, mut offsets) in found {
            let piece = piece.checked();
            while !offsets.is_empty() && !gone_back.contains(&local_index) {
                let partition = &mut self.partitions[local_index];
                if is_left {
                    partition.position = offsets.start;
                    gone_back.insert(local_index);
                    break;
                }
                let is_work =
                    matches!(piece, Piece::Intact(_)) && offsets.start >= partition.others_until;
                let takes_time =
                    application.takes_time() && !self.common.skips_work.load(Ordering::Relaxed);
                let length_max = match (is_work, takes_time) {
                    (true, true) => room.min(application.records_at_once()),
                    (true, false) => room,
                    (false, _) => u64::MAX,
                };
                let part = first_part(
                    &offsets,
                    length_max,
                    [partition.verified_until, partition.others_until],
                );
                let slot = partition.slot;
                let records = if is_work { part.end.abs_diff(part.start) } else { 0 };
                application.records.update(|before| before + records);
                if takes_time {
                    application.work(records).await;
                    now_us = self.common.clock.now_us();
                }
                if !self.take_part((local_index, piece, part.clone()), now_us, waited) {
                    gone_back.insert(local_index);
                    break;
                }
                polled.extend(
                    (part.end > self.partitions[local_index].others_until)
                        .then_some((slot, part.end)),
                );
                offsets.start = part.end;
                room -= records;
                if room == 0 {
                    application.end_poll(std::mem::take(&mut polled));
                    future::yield_now().await;
                    room = application.poll_records();
                    is_left = self.is_revoked.get() || self.common.is_stopped();
                }
            }
        }
        application.end_poll(polled);
    }

    /// Returns whether it was taken, and is not to be fetched again.
    fn take_part(&mut self, part: Found<'_>, now_us: u64, waited: Option<Duration>) -> bool {
        let (local_index, piece, offsets) = part.clone();
        let partition = &mut self.partitions[local_index];
        let records =
            if matches!(piece, Piece::Intact(_)) { offsets.end.abs_diff(offsets.start) } else { 0 };
        let is_others = offsets.start < partition.others_until;
        if offsets.start < partition.verified_until {
            partition.redelivered += if is_others { 0 } else { records };
            return true;
        }
        if is_others {
            partition.read_by_others += records;
        }
        self.verify([part], now_us, waited, !is_others);
        let partition = &mut self.partitions[local_index];
        let is_taken = partition.position > offsets.start;
        if is_taken {
            partition.verified_until = offsets.end;
        }
        is_taken
    }
}

/// The first of `offsets`, up to `length_max` of them and up to any of `cuts`.
fn first_part(offsets: &Range<i64>, length_max: u64, cuts: [i64; 2]) -> Range<i64> {
    let end = cuts.into_iter().filter(|cut| *cut > offsets.start).fold(offsets.end, i64::min);
    offsets.start..end.min(offsets.start.saturating_add_unsigned(length_max))
}
