//! What a checkpoint keeps of damage that has been dealt with.

use std::ops::Range;

use bytes::{Buf, BufMut};

use crate::ids::PartitionKey;

/// Some bytes of a segment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SegmentRange {
    pub(crate) segment: u64,
    pub(crate) positions: Range<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Repairs {
    /// Ranges that are known to hold no valid entries.
    ranges: Vec<SegmentRange>,
    /// Offsets that readers are led past. In order, and none touches another.
    pub(crate) lost: Vec<(PartitionKey, Range<i64>)>,
}

impl Repairs {
    /// Damage sets aside a range from position 0, if only an empty one. A torn entry does not.
    pub(crate) fn has_damage(&self, segment: u64) -> bool {
        self.covers(segment, &(0..0))
    }

    pub(crate) fn covers(&self, segment: u64, positions: &Range<u32>) -> bool {
        self.ranges.iter().any(
            |SegmentRange { segment: known, positions: Range { start, end } }| {
                *known == segment && *start <= positions.start && positions.end <= *end
            },
        )
    }

    pub(crate) fn set_aside(&mut self, range: SegmentRange) {
        if !self.covers(range.segment, &range.positions) {
            self.ranges.push(range);
        }
    }

    pub(crate) fn lost_until(&self, key: PartitionKey, offset: i64) -> Option<i64> {
        let after =
            self.lost.partition_point(|(known, lost)| (*known, lost.start) <= (key, offset));
        let (known, lost) = self.lost[..after].last()?;
        (*known == key && offset < lost.end).then_some(lost.end)
    }

    pub(crate) fn write_off(&mut self, holes: Vec<(PartitionKey, Range<i64>)>) {
        self.lost.extend(holes);
        self.lost.sort_by_key(|(key, lost)| (*key, lost.start));
        self.lost.dedup_by(|(key, later), (kept_key, kept)| {
            let is_joined = key == kept_key && later.start <= kept.end;
            kept.end = if is_joined { kept.end.max(later.end) } else { kept.end };
            is_joined
        });
    }

    pub(crate) fn forget_before(&mut self, segment: u64) {
        self.ranges.retain(|range| range.segment >= segment);
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.put_u32_le(self.ranges.len() as u32);
        for SegmentRange { segment, positions } in &self.ranges {
            out.put_u64_le(*segment);
            out.put_u32_le(positions.start);
            out.put_u32_le(positions.end);
        }
        out.put_u32_le(self.lost.len() as u32);
        for (key, offsets) in &self.lost {
            out.put_u32_le(key.topic);
            out.put_u32_le(key.index);
            out.put_i64_le(offsets.start);
            out.put_i64_le(offsets.end);
        }
    }

    pub(super) fn decode(body: &mut &[u8]) -> Result<Self, bytes::TryGetError> {
        let mut repairs = Self::default();
        for _ in 0..body.try_get_u32_le()? {
            let segment = body.try_get_u64_le()?;
            let positions = body.try_get_u32_le()?..body.try_get_u32_le()?;
            repairs.ranges.push(SegmentRange { segment, positions });
        }
        for _ in 0..body.try_get_u32_le()? {
            let key = PartitionKey { topic: body.try_get_u32_le()?, index: body.try_get_u32_le()? };
            repairs.lost.push((key, body.try_get_i64_le()?..body.try_get_i64_le()?));
        }
        Ok(repairs)
    }
}
