//! The value of `--transaction-every`.

use std::str::FromStr;

use linerate_settings::plain_key_values;
use linerate_settings::quantity::Span;
use linerate_settings::values::{count, duration};
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub enum TransactionLength {
    Time(Span),
    Records(u64),
}

plain_key_values!(TransactionLength);

impl FromStr for TransactionLength {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let records = count::<1, 1_000_000_000>(text).map(Self::Records);
        (records.or_else(|_| duration(text).map(Self::Time)))
            .map_err(|_| "give a time like 100ms, or a number of records like 1000")
    }
}
