//! What `--scrape` kept of the brokers' own figures.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScrapedEndpoint {
    /// The host and port of its URL, whose other parts may be secret.
    pub endpoint: String,
    pub broker: Option<i32>,
    /// How often it was read, and how often that failed.
    pub scrapes: u64,
    pub failures: u64,
    pub first_error: Option<String>,
    pub series: Vec<ScrapedSeries>,
}

impl ScrapedEndpoint {
    pub(crate) fn mean(&self, name: &str) -> Option<f64> {
        self.series.iter().find(|series| series.name == name)?.mean
    }

    /// `broker 3`, or else its host and port.
    pub(crate) fn label(&self) -> String {
        self.broker.map_or_else(|| self.endpoint.clone(), |id| format!("broker {id}"))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ScrapedSeries {
    /// Its name in the table of names, like `handlers_busy`.
    pub name: String,
    pub title: String,
    pub unit: ScrapedUnit,
    /// The metric that it came from.
    pub metric: String,
    /// `None` if no scrape fell into the measured window.
    pub mean: Option<f64>,
    /// The middle of each step, and its highest value.
    pub seconds: Vec<f64>,
    pub values: Vec<f64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScrapedUnit {
    #[default]
    #[serde(rename = "count")]
    Count,
    /// From 0 to 1.
    #[serde(rename = "share")]
    Share,
    #[serde(rename = "cores")]
    Cores,
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "bytes/s")]
    BytesPerSecond,
    #[serde(rename = "1/s")]
    PerSecond,
}
