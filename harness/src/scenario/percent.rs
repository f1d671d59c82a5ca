//! A share of a whole, from 0% to 100%.

use std::str::FromStr;

use linerate_settings::KeyValue;
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Percent(f64);

impl Percent {
    /// From 0 to 1.
    pub fn share(self) -> f64 {
        self.0 / 100.0
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse().ok());
        let within = number.filter(|number| (0.0..=100.0).contains(number));
        within.map(Self).ok_or("give a share from 0% to 100%, like 90%")
    }
}

impl KeyValue for Percent {
    fn to_json(&self) -> Value {
        format!("{}%", self.0).into()
    }
}
