//! One scrape. Only the lines with a known name are parsed, and nothing else is kept.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

use linerate_client::{Clock, WebPage};
use prometheus_parse::{Sample, Scrape, Value};

use super::names::{Names, SourceIndex};
use super::series::Series;

const PAGE_BYTES_MAX: u64 = 64 << 20;
const LINE_BYTES_MAX: u64 = 4 << 10;
const SERIES_MAX: usize = 4096;

pub(super) struct Page {
    time_us: u64,
    /// Each source's series, by their labels.
    values: BTreeMap<SourceIndex, BTreeMap<String, f64>>,
}

impl Page {
    pub(super) fn read(page: &WebPage, names: &Names, clock: Clock) -> Result<Self, String> {
        let asked_us = clock.now_us();
        let body = page.open()?;
        // An exporter reads its figures at some time before it answers.
        let time_us = asked_us.midpoint(clock.now_us());
        Self::parse(body, names, time_us).map_err(|reason| format!("{} {reason}", page.host()))
    }

    fn parse(body: impl Read, names: &Names, time_us: u64) -> Result<Self, &'static str> {
        const BROKE_OFF: &str =
            "broke its page off, or took over 10 s for it; have it export fewer metrics";
        let mut page = Self { time_us, values: BTreeMap::new() };
        let mut body = BufReader::new(body.take(PAGE_BYTES_MAX));
        let mut line = Vec::new();
        let mut scratch = String::new();
        let mut kept = 0;
        while body
            .by_ref()
            .take(LINE_BYTES_MAX)
            .read_until(b'\n', &mut line)
            .map_err(|_| BROKE_OFF)?
            > 0
        {
            if line.len() as u64 == LINE_BYTES_MAX && !line.ends_with(b"\n") {
                body.skip_until(b'\n').map_err(|_| BROKE_OFF)?;
            } else {
                kept += page.take_line(&String::from_utf8_lossy(&line), names, &mut scratch);
            }
            if kept > SERIES_MAX {
                return Err(
                    "has over 4,096 series with known names; narrow them by their labels, with --scrape-names",
                );
            }
            line.clear();
        }
        match body.get_ref().limit() {
            0 => Err("has a page of over 64 MiB; have it export fewer metrics"),
            _ => Ok(page),
        }
    }

    /// Returns how many values it kept.
    fn take_line(&mut self, line: &str, names: &Names, scratch: &mut String) -> usize {
        let metric = line.trim_start().split(['{', ' ', '\t']).next().unwrap_or_default();
        let sources = names.sources_of(metric, scratch);
        if sources.is_empty() {
            return 0;
        }
        // Without its `# TYPE` line, every sample is a plain value.
        let parsed = Scrape::parse(std::iter::once(io::Result::Ok(line.to_owned())));
        let sample = parsed.ok().and_then(|mut scrape| scrape.samples.pop());
        let Some(Sample { value: Value::Untyped(value), labels, .. }) = sample else { return 0 };
        let wanted = sources
            .iter()
            .filter(|index| value.is_finite() && names.source(**index).matches(&labels));
        wanted
            .map(|index| self.values.entry(*index).or_default().insert(labels.to_string(), value))
            .count()
    }

    /// Adds a point to the series of each figure that it has. Rates need the `previous` page.
    pub(super) fn add_to(&self, series: &mut [Series], names: &Names, previous: Option<&Self>) {
        let Some(previous) = previous else { return };
        let seconds = self.time_us.saturating_sub(previous.time_us) as f64 / 1e6;
        let mut last_figure = None;
        for (index, values) in &self.values {
            if last_figure.replace(index.figure) == Some(index.figure) {
                continue;
            }
            let source = names.source(*index);
            let rate = |(labels, value): (&String, &f64)| {
                let rise = value - previous.values.get(index)?.get(labels)?;
                // A counter that fell has been restarted.
                (rise >= 0.0).then_some(rise / seconds)
            };
            let values = match source.rate {
                true => Vec::from_iter(values.iter().filter_map(rate)),
                false => values.values().copied().collect(),
            };
            if let Some(value) = source.value(&values) {
                series[index.figure].add(previous.time_us..self.time_us, value, index.source);
            }
        }
    }
}
