//! Where a partition's records lie, as a checksum that producers and consumers can both keep.

/// It does not depend on the order of the records, or on how they are grouped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Placement {
    records: u64,
    checksum: u64,
}

impl Placement {
    /// Of `records` in a row, whose first has this `sequence` and lies at `offset`.
    #[inline]
    pub fn of(producer: u32, sequence: u64, offset: i64, records: u64) -> Self {
        // All of them lie equally far from their sequence numbers.
        let shift = (offset as u64).wrapping_sub(sequence);
        Self { records, checksum: mix(mix(producer.into()) ^ shift).wrapping_mul(records) }
    }

    #[inline]
    pub fn add(&mut self, other: Self) {
        self.records += other.records;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }

    pub fn records(&self) -> u64 {
        self.records
    }
}

/// Not linear, so that two records that are moved in opposite directions do not cancel out.
#[inline]
fn mix(value: u64) -> u64 {
    let product = u128::from(value ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each run has a producer, a first sequence number, an offset and a length.
    fn sum(runs: &[(u32, u64, i64, u64)]) -> Placement {
        let mut all = Placement::default();
        for &(producer, sequence, offset, records) in runs {
            all.add(Placement::of(producer, sequence, offset, records));
        }
        all
    }

    #[test]
    fn only_the_offsets_count() {
        let acknowledged = sum(&[(0, 0, 10, 4), (1, 0, 14, 4), (0, 4, 18, 4)]);
        assert_eq!(
            acknowledged,
            sum(&[(0, 4, 18, 4), (1, 0, 14, 1), (1, 1, 15, 3), (0, 0, 10, 4)])
        );
        assert_ne!(acknowledged, sum(&[(1, 0, 10, 4), (0, 0, 14, 4), (0, 4, 18, 4)]));
        assert_ne!(acknowledged, sum(&[(0, 0, 9, 4), (1, 0, 14, 4), (0, 4, 19, 4)]));
    }
}
