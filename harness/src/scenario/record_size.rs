//! The value of `--record-size`: one size, or a range.

use std::ops::RangeInclusive;
use std::str::FromStr;

use linerate_loadgen::RECORD_BYTES_MAX;
use linerate_settings::KeyValue;
use linerate_settings::quantity::Size;
use linerate_settings::values::size;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RecordSize {
    least: Size,
    most: Size,
}

impl RecordSize {
    pub fn bytes(self) -> RangeInclusive<usize> {
        self.least.0 as usize..=self.most.0 as usize
    }
}

impl FromStr for RecordSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        let [least, most] = [least, most].map(size::<1, { RECORD_BYTES_MAX as u64 }>);
        let range =
            Some(Self { least: least?, most: most? }).filter(|range| range.least <= range.most);
        range.ok_or_else(|| "give the smaller size first, like 100B..4KiB".to_owned())
    }
}

impl KeyValue for RecordSize {
    fn to_json(&self) -> Value {
        let Self { least, most } = self;
        if least == most { least.to_json() } else { format!("{least}..{most}").into() }
    }
}
