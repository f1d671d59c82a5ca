//! `--worker I/N`.

use std::ops::Range;
use std::str::FromStr;

use serde::{Serialize, Serializer};

const WORKERS_MAX: usize = 1000;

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

/// N/N is 0/N, so that launchers may count from either 0 or 1.
impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        match text.split_once('/').map(|(index, count)| (number(index), number(count))) {
            Some((Some(index), Some(count @ 1..=WORKERS_MAX))) if index <= count => {
                Ok(Self { index: index % count, count })
            }
            _ => Err(format!("write it like 2/3, for the second of up to {WORKERS_MAX} workers")),
        }
    }
}

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}/{}", self.index, self.count))
    }
}
