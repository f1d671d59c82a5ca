//! How far each shipped log has been exported from one partition. A shipper sends a log's lines in
//! order, so whatever is not beyond that point has been sent twice.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

/// A log is forgotten after so many days without a record, or as the stalest of too many.
const DAYS_KEPT: u64 = 30;
const LOGS_MAX: usize = 20_000;

/// By `HOST/LOG`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShippedLogs(BTreeMap<String, Progress>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    /// The number and the length of the last line.
    last: (u64, usize),
    /// Of the commit that had that line, and 0 until then.
    day: u64,
}

impl ShippedLogs {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The part of a record that is new, if any is. An origin that cannot be read counts as none.
    pub(crate) fn take<'a>(&mut self, origin: &[u8], value: &'a [u8]) -> Option<&'a [u8]> {
        let parts = str::from_utf8(origin).ok().and_then(|origin| origin.rsplit_once('/'));
        let Some((log, Ok(first))) = parts.map(|(log, line)| (log, line.parse::<u64>())) else {
            return Some(value);
        };
        let known = match self.0.get_mut(log) {
            Some(known) => known,
            None => self.0.entry(log.to_owned()).or_default(),
        };
        // A record of several lines may have been sent before with fewer, and a line before it was finished.
        let (mut start, mut new_from) = (0, None);
        for (number, end) in (0..).zip(memchr::memchr_iter(b'\n', value).chain([value.len()])) {
            let line = (
                first.saturating_add(number),
                value[start..end].strip_suffix(b"\r").map_or(end - start, <[u8]>::len),
            );
            if line > known.last {
                (*known, new_from) = (Progress { last: line, day: 0 }, new_from.or(Some(start)));
            }
            start = end + 1;
        }
        new_from.map(|start| &value[start..])
    }

    /// Call it before each commit.
    pub(crate) fn forget_stale(&mut self) {
        let today = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 86_400;
        if !self.0.values().any(|log| log.day == 0) {
            return;
        }
        self.0.values_mut().filter(|log| log.day == 0).for_each(|log| log.day = today);
        let mut days = Vec::from_iter(self.0.values().map(|log| log.day));
        days.sort_unstable();
        let oldest_day =
            days[days.len().saturating_sub(LOGS_MAX)].max(today.saturating_sub(DAYS_KEPT));
        self.0.retain(|_, log| log.day >= oldest_day);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_of_each_log_is_new_once() {
        let mut logs = ShippedLogs::default();
        for (origin, value, expected) in [
            ("a/1/1", "one", Some("one")),
            ("a/1/2", "boom\r\n at a", Some("boom\r\n at a")),
            ("a/1/1", "one", None),
            ("b/1/1", "one", Some("one")),
            ("a/1/2", "boom\r\n at a\r\n at b", Some(" at b")),
            ("a/1/5", "unfini", Some("unfini")),
            ("a/1/5", "unfini", None),
            ("a/1/5", "unfinished", Some("unfinished")),
            ("elsewhere", "one", Some("one")),
        ] {
            assert_eq!(
                logs.take(origin.as_bytes(), value.as_bytes()),
                expected.map(str::as_bytes),
                "{origin} {value}"
            );
            logs.forget_stale();
        }
    }
}
