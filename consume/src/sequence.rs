//! What has been seen of one producer's records in one partition.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arrival {
    InOrder,
    /// After a record that was sent later.
    Reordered,
    Duplicated,
}

#[derive(Debug, Clone, Copy)]
struct Hole {
    end: u64,
    may_be_skipped: bool,
}

/// Sequence numbers that have not been seen.
pub(crate) struct Missing {
    pub(crate) range: Range<u64>,
    /// Offsets were skipped where these records would have been, so they may have been there.
    pub(crate) may_be_skipped: bool,
}

impl Missing {
    pub(crate) fn records(&self) -> u64 {
        self.range.end - self.range.start
    }
}

#[derive(Default)]
pub(crate) struct Sequence {
    /// One more than the highest seen.
    next: u64,
    /// By first number.
    holes: BTreeMap<u64, Hole>,
    /// The partition's count of skips when the highest was seen.
    skips: u64,
}

impl Sequence {
    /// The fast path: accepts `number` if it is the next one expected.
    #[inline]
    pub(crate) fn take_if_next(&mut self, number: u64, skips: u64) -> bool {
        let is_next = number == self.next;
        if is_next {
            self.next = number + 1;
            self.skips = skips;
        }
        is_next
    }

    /// Accepts the next `count` numbers. No offsets may have been skipped since the last one.
    pub(crate) fn take_following(&mut self, count: u64) {
        self.next += count;
    }

    pub(crate) fn take(&mut self, number: u64, skips: u64) -> Arrival {
        if number >= self.next {
            self.add_hole(self.next..number, skips != self.skips);
            self.next = number + 1;
            self.skips = skips;
            return Arrival::InOrder;
        }
        match self.holes.range(..=number).next_back() {
            Some((&first, &Hole { end, may_be_skipped })) if number < end => {
                self.holes.remove(&first);
                self.add_hole(first..number, may_be_skipped);
                self.add_hole(number + 1..end, may_be_skipped);
                Arrival::Reordered
            }
            _ => Arrival::Duplicated,
        }
    }

    fn add_hole(&mut self, range: Range<u64>, may_be_skipped: bool) {
        if !range.is_empty() {
            self.holes.insert(range.start, Hole { end: range.end, may_be_skipped });
        }
    }

    pub(crate) fn hole_count(&self) -> usize {
        self.holes.len()
    }

    pub(crate) fn forget_oldest_hole(&mut self) -> Option<Missing> {
        let (first, Hole { end, may_be_skipped }) = self.holes.pop_first()?;
        Some(Missing { range: first..end, may_be_skipped })
    }

    /// The holes that overlap `within`, cut to it.
    pub(crate) fn holes(&self, within: Range<u64>) -> impl Iterator<Item = Missing> {
        let from = self.holes.range(..=within.start).next_back().map_or(0, |(first, _)| *first);
        let cut = move |(first, hole): (&u64, &Hole)| Missing {
            range: within.start.max(*first)..within.end.min(hole.end),
            may_be_skipped: hole.may_be_skipped,
        };
        self.holes
            .range(from..within.end.max(from))
            .map(cut)
            .filter(|missing| !missing.range.is_empty())
    }

    /// The part of `within` that lies beyond the highest seen.
    pub(crate) fn tail(&self, within: Range<u64>, skips: u64) -> Option<Missing> {
        let range = within.start.max(self.next)..within.end;
        (!range.is_empty()).then_some(Missing { range, may_be_skipped: skips != self.skips })
    }
}
