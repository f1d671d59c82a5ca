//! Latency histograms, and the summaries of them that a result stores.

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};

const MICROSECONDS_MAX: u64 = 24 * 3600 * 1_000_000;
const SIGNIFICANT_DIGITS: u8 = 3;

/// What a latency is counted from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LatencyKind {
    /// From the record's scheduled time, even if it was sent late.
    #[default]
    OpenLoop,
    /// From when the record was sent. A slow server delays the sends too, so this understates
    /// latency.
    ClosedLoop,
    /// From when a stored record was produced.
    Age,
}

impl LatencyKind {
    /// `text`, with a caveat unless the latency is open-loop.
    pub fn qualify(self, text: &str) -> String {
        match self {
            Self::OpenLoop => text.to_owned(),
            Self::ClosedLoop => format!("{text} (closed loop)"),
            Self::Age => format!("{text} (age of stored records)"),
        }
    }
}

/// A histogram of latencies from a microsecond to a day.
#[derive(Clone)]
pub struct Latencies {
    pub(crate) histogram: Histogram<u64>,
    clamped: u64,
    negative: u64,
}

impl Default for Latencies {
    fn default() -> Self {
        let histogram = Histogram::new_with_max(MICROSECONDS_MAX, SIGNIFICANT_DIGITS)
            .expect("the bounds are valid");
        Self { histogram, clamped: 0, negative: 0 }
    }
}

impl Latencies {
    /// Exact to 1%, and only as large as its values need. It suits one of hundreds.
    pub fn coarse() -> Self {
        Self {
            histogram: Histogram::new(2).expect("two digits are valid"),
            clamped: 0,
            negative: 0,
        }
    }

    #[inline]
    pub fn record(&mut self, from_us: u64, to_us: u64, count: u64) {
        let elapsed = to_us.saturating_sub(from_us);
        if to_us < from_us {
            self.negative += count;
        } else if elapsed > MICROSECONDS_MAX {
            self.clamped += count;
        }
        self.histogram.record_n(elapsed.min(MICROSECONDS_MAX), count).expect("it is within bounds");
    }

    pub fn add(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("all have the same bounds");
        self.clamped += other.clamped;
        self.negative += other.negative;
    }

    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    /// `None` if there are no samples.
    pub fn quantile(&self, quantile: f64) -> Option<u64> {
        (!self.histogram.is_empty()).then(|| self.histogram.value_at_quantile(quantile))
    }

    pub(crate) fn bands(&self) -> Bands {
        let band = |value: u64| ((value.max(1) as f64).log10() * Bands::PER_DECADE) as u8;
        let values = self.histogram.iter_recorded();
        values.map(|step| (band(step.value_iterated_to()), step.count_at_value())).collect()
    }

    /// From V2 deflate encoding in base 64. `None` if it is damaged, or has other bounds.
    pub fn decode(text: &str) -> Option<Self> {
        let encoded = BASE64_STANDARD.decode(text).ok()?;
        let mut latencies = Self::default();
        let found: Histogram<u64> = Deserializer::new().deserialize(&mut &encoded[..]).ok()?;
        latencies.histogram.add(found).ok().map(|()| latencies)
    }

    pub fn summary(&self, kind: LatencyKind) -> Latency {
        let mut encoded = Vec::new();
        V2DeflateSerializer::new()
            .serialize(&self.histogram, &mut encoded)
            .expect("a Vec takes any write");
        Latency {
            p50: self.quantile(0.5),
            p90: self.quantile(0.9),
            p99: self.quantile(0.99),
            p999: self.quantile(0.999),
            p9999: self.quantile(0.9999),
            max: self.quantile(1.0),
            kind,
            count: self.count(),
            clamped: self.clamped,
            negative: self.negative,
            histogram: BASE64_STANDARD.encode(encoded),
        }
    }
}

/// A histogram's summary, in microseconds. With no samples the percentiles are null, so that a
/// check of them cannot pass by accident.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Latency {
    pub p50: Option<u64>,
    pub p90: Option<u64>,
    pub p99: Option<u64>,
    pub p999: Option<u64>,
    pub p9999: Option<u64>,
    pub max: Option<u64>,
    pub kind: LatencyKind,
    pub count: u64,
    /// Samples above a day, which count as a day.
    pub clamped: u64,
    /// Samples with an end before their start, as under clock skew. They count as 0.
    pub negative: u64,
    /// HdrHistogram's V2 deflate encoding, in base 64.
    pub histogram: String,
}

impl Latency {
    pub fn decode(&self) -> Option<Latencies> {
        let clamped = self.clamped;
        let negative = self.negative;
        Some(Latencies { clamped, negative, ..Latencies::decode(&self.histogram)? })
    }
}

/// A coarse histogram, for the heat map. Band `n` starts at 10^(n/5) microseconds.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bands {
    pub first: u8,
    pub counts: Vec<u64>,
}

impl Bands {
    pub const PER_DECADE: f64 = 5.0;

    pub fn iter(&self) -> impl Iterator<Item = (u8, u64)> {
        (self.first..=u8::MAX).zip(self.counts.iter().copied()).filter(|(_, count)| *count > 0)
    }
}

impl FromIterator<(u8, u64)> for Bands {
    fn from_iter<I: IntoIterator<Item = (u8, u64)>>(samples: I) -> Self {
        let mut all = [0u64; 256];
        for (band, count) in samples {
            all[usize::from(band)] = all[usize::from(band)].saturating_add(count);
        }
        let end = all.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1);
        let first = all.iter().position(|count| *count > 0).unwrap_or(0);
        Self { first: first as u8, counts: all[first..end].to_vec() }
    }
}
