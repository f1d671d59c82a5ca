//! One scrape. Only the lines with a known name are parsed, and nothing else is kept.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

use linerate_client::{Clock, WebPage};
use prometheus_parse::{Sample, Scrape, Value};

use super::names::{Names, SourceIndex};
use super::series::Series;

const PAGE_BYTES_MAX: u64 = 64 << 20;
const LINE_BYTES_MAX: u64 = 4 << 10;
/// A source with more series is left out.
const SERIES_MAX: usize = 1024;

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
                page.take_line(&String::from_utf8_lossy(&line), names, &mut scratch);
            }

            line.clear();
        }
        page.values.retain(|_, series| series.len() <= SERIES_MAX);
        match body.get_ref().limit() {
            0 => Err("has a page of over 64 MiB; have it export fewer metrics"),
            _ => Ok(page),
        }
    }

    fn take_line(&mut self, line: &str, names: &Names, scratch: &mut String) {
        let metric = line.trim_start().split(['{', ' ', '\t']).next().unwrap_or_default();
        let sources = names.sources_of(metric, scratch);
        if sources.is_empty() {
            return;
        }
        // Without its `# TYPE` line, every sample is a plain value.
        let parsed = Scrape::parse(std::iter::once(io::Result::Ok(line.to_owned())));
        let sample = parsed.ok().and_then(|mut scrape| scrape.samples.pop());
        let Some(Sample { value: Value::Untyped(value), labels, .. }) = sample else { return };
        let wanted = sources
            .iter()
            .filter(|index| value.is_finite() && names.source(**index).matches(&labels));
        for index in wanted {
            let series = self.values.entry(*index).or_default();
            if series.len() <= SERIES_MAX {
                series.insert(labels.to_string(), value);
            }
        }
    }

    /// Adds a point to the series of each figure that it has. Rates need the `previous` page.
    pub(super) fn add_to(&self, series: &mut [Series], names: &Names, previous: Option<&Self>) {
        let Some(previous) = previous else { return };
        for (index, value) in self.figures(names, previous) {
            series[index.figure].add(previous.time_us..self.time_us, value, index.source);
        }
    }

    fn figures(&self, names: &Names, previous: &Self) -> Vec<(SourceIndex, f64)> {
        let mut figures = Vec::new();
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
            figures.extend(source.value(&values).map(|value| (*index, value)));
        }
        figures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures of two scrapes a second apart, between which each line has risen from 0.
    fn figures_of(lines: &[(&str, f64)]) -> BTreeMap<String, f64> {
        let names = Names::load(None).unwrap();
        let page = |seconds: u64| {
            let line =
                |(series, value): &(&str, f64)| format!("{series} {}\n", value * seconds as f64);
            let text = String::from_iter(lines.iter().map(line));
            Page::parse(text.as_bytes(), &names, seconds * 1_000_000).unwrap()
        };
        let figures = page(1).figures(&names, &page(0));
        figures
            .into_iter()
            .map(|(index, value)| (names.figures[index.figure].name.clone(), value))
            .collect()
    }

    #[test]
    fn each_exporters_names_are_known() {
        let found = figures_of(&[
            ("node_cpu_seconds_total{cpu=\"0\",mode=\"idle\"}", 0.25),
            ("node_cpu_seconds_total{cpu=\"0\",mode=\"iowait\"}", 0.5),
            ("node_cpu_seconds_total{cpu=\"0\",mode=\"user\"}", 0.25),
            ("node_disk_io_time_seconds_total{device=\"a\"}", 0.5),
            ("node_disk_io_time_seconds_total{device=\"b\"}", 0.125),
            ("redpanda_kafka_request_bytes_total{redpanda_request=\"produce\"}", 7.0),
            ("linerate_fetched_bytes_total", 9.0),
        ]);
        let expected =
            [("bytes_in", 7.0), ("bytes_out", 9.0), ("cpu_busy", 0.25), ("disk_busy", 0.5)];
        assert_eq!(found, expected.map(|(name, value)| (name.to_owned(), value)).into());
    }

    #[test]
    fn a_source_with_too_many_series_costs_only_its_own_figure() {
        let name =
            |partition| format!("redpanda_kafka_under_replicated_replicas{{p=\"{partition}\"}}");
        let names = Vec::from_iter((0..=SERIES_MAX).map(name));
        let mut lines = Vec::from_iter(names.iter().map(|name| (name.as_str(), 1.0)));
        lines.push(("process_cpu_seconds_total", 2.0));
        assert_eq!(figures_of(&lines), [("process_cpu".to_owned(), 2.0)].into());
    }
}
