//! The keys that share one run out over several hosts.

use std::str::FromStr;

use jiff::Timestamp;
use linerate_client::Share;
use serde::{Serialize, Serializer};

use crate::bound::Bound;
use crate::key_value::plain_key_values;

const WORKERS_MAX: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Worker(pub Share);

/// N/N is 0/N, so that launchers may count from either 0 or 1.
impl FromStr for Worker {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse::<usize>().ok();
        match text.split_once('/').map(|(index, count)| (number(index), number(count))) {
            Some((Some(index), Some(count @ 1..=WORKERS_MAX))) if index <= count => {
                Ok(Self(Share { index: index % count, count }))
            }
            _ => Err(format!("write it like 2/3, for the second of up to {WORKERS_MAX} workers")),
        }
    }
}

impl Serialize for Worker {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}/{}", self.0.index, self.0.count))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StartAt(pub Timestamp);

impl StartAt {
    pub fn epoch_us(self) -> u64 {
        self.0.as_microsecond() as u64
    }
}

impl FromStr for StartAt {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = match text.parse() {
            Ok(Bound::Time(time)) => Some(time),
            Ok(Bound::Offset(seconds)) => Timestamp::from_second(seconds).ok(),
            _ => None,
        };
        time.map(Self).ok_or("write it like 2026-01-13T06:00:00Z, or as seconds since 1970")
    }
}

impl Serialize for StartAt {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

plain_key_values!(StartAt, Worker);
