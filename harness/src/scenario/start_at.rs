//! `--start-at`, by which workers on several hosts begin together.

use std::str::FromStr;

use jiff::Timestamp;
use linerate_settings::{Bound, plain_key_values};
use serde::{Serialize, Serializer};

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

plain_key_values!(StartAt);
