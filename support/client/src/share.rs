use std::ops::Range;

/// One of several equal parts of a run's partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    /// From 0.
    pub index: usize,
    pub count: usize,
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn of(self, slots: Range<usize>) -> Range<usize> {
        let edge = |index| slots.start + slots.len() * index / self.count;
        edge(self.index)..edge(self.index + 1)
    }
}
