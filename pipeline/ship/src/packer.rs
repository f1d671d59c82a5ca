//! Makes Kafka records of a log's records, with the headers that say where they came from.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use linerate_logfiles::origin::{self, CHECK_HEADER, Checked, Milestone, ORIGIN_HEADER};
use linerate_logfiles::{Record, Style};
use regex::bytes::Regex;

use crate::container::{self, Lines, PodNames};
use crate::job::Category;
use crate::outbox::Outbox;

/// About what a record's headers and lengths add to it.
const HEADERS_BYTES: usize = 80;

pub(crate) struct Packer<'a> {
    host: &'a str,
    topic_hash: u64,
    start: Option<&'a Regex>,
    value_bytes_max: usize,
    /// By the ids of the logs. A log stays in its partition when the topic gains more.
    pub(crate) partitions: HashMap<u64, usize>,
    partition_count: usize,
    round: u32,
    pub(crate) round_bytes: usize,
    /// Where this round has met lines that are too long.
    pub(crate) oversized: Vec<String>,
    /// The files whose first line does not match `start`.
    pub(crate) unmatched: Vec<PathBuf>,
    /// The log of the last record in this round, for which the fields below hold.
    log_id: Option<u64>,
    partition: usize,
    /// The origin's first bytes, before the line's number.
    prefix_bytes: usize,
    pod: Option<PodNames>,
    /// What the next record is to tell beside its check.
    passed: Option<Milestone>,
    tells_ahead: bool,
    origin: Vec<u8>,
    check: Vec<u8>,
}

impl<'a> Packer<'a> {
    pub(crate) fn new(
        host: &'a str,
        category: &'a Category,
        value_bytes_max: usize,
        partitions: HashMap<u64, usize>,
    ) -> Self {
        Self {
            host,
            topic_hash: origin::hash(category.topic.as_bytes()),
            start: category.multiline_start.as_ref(),
            value_bytes_max,
            partitions,
            partition_count: 1,
            round: 0,
            round_bytes: 0,
            oversized: Vec::new(),
            unmatched: Vec::new(),
            log_id: None,
            partition: 0,
            prefix_bytes: 0,
            pod: None,
            passed: None,
            tells_ahead: false,
            origin: Vec::new(),
            check: Vec::new(),
        }
    }

    pub(crate) fn begin_round(&mut self, partition_count: usize) {
        // From the clock, since a machine that is restored from a snapshot repeats random numbers.
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        self.round = origin::hash(&(now ^ u128::from(self.round) << 64).to_le_bytes()) as u32;
        self.partition_count = partition_count;
        self.round_bytes = 0;
        self.log_id = None;
    }

    /// Returns whether all of it has gone into the outbox.
    #[inline]
    pub(crate) fn pack(&mut self, record: &Record<'_>, outbox: &mut Outbox) -> bool {
        if self.log_id != Some(record.log_id) {
            self.change_log(record);
        }
        if let Some(milestone) = record.milestone() {
            self.passed = Some(milestone);
            self.tells_ahead = true;
        }
        self.round_bytes += record.bytes.len() + HEADERS_BYTES;
        let sent_bytes = sent_bytes(record);
        if record.style == Style::Container {
            return self.pack_messages(record, sent_bytes, outbox);
        } else if !self.fits(record, record.bytes) {
            return false;
        }
        if record.line == 1
            && self.start.is_some_and(|start| is_joined_without(start, record.bytes))
        {
            self.unmatched.push(record.path.to_owned());
        }
        let (sent, value) = record.bytes.split_at(sent_bytes);
        let line = record.line + sent.iter().filter(|byte| **byte == b'\n').count() as i64;
        let is_hashed = sent.is_empty() && !record.is_unfinished;
        self.write_headers(record, line, if is_hashed { record.hash } else { origin::hash(value) });
        let headers = [(ORIGIN_HEADER, &self.origin[..]), (CHECK_HEADER, &self.check[..])];
        outbox.push(self.partition, None, value, &headers);
        true
    }

    fn pack_messages(
        &mut self,
        record: &Record<'_>,
        sent_bytes: usize,
        outbox: &mut Outbox,
    ) -> bool {
        let mut is_whole = true;
        let lines = Lines {
            earlier_pieces: record.earlier_pieces,
            record: record.bytes,
            is_taken_over: record.is_taken_over,
        };
        for message in container::messages(lines, sent_bytes, self.start) {
            if !self.fits(record, &message.text) {
                is_whole = false;
                continue;
            }
            let line = record.line + message.index as i64;
            self.write_headers(record, line, origin::hash(&message.text));
            let mut headers: Vec<(&[u8], &[u8])> = vec![
                (ORIGIN_HEADER, &self.origin),
                (CHECK_HEADER, &self.check),
                (b"k8s.time", message.time),
                (b"k8s.stream", if message.is_stderr { b"stderr" } else { b"stdout" }),
            ];
            if let Some(names) = &self.pod {
                headers.push((b"k8s.namespace", names.namespace.as_bytes()));
                headers.push((b"k8s.pod", names.pod.as_bytes()));
                headers.push((b"k8s.container", names.container.as_bytes()));
            }
            let key = self.pod.as_ref().map(|names| names.key.as_bytes());
            self.round_bytes += HEADERS_BYTES + 2 * key.map_or(0, <[u8]>::len);
            outbox.push(self.partition, key, &message.text, &headers);
        }
        is_whole
    }

    #[cold]
    fn change_log(&mut self, record: &Record<'_>) {
        let id = record.log_id;
        let first_choice = (id % self.partition_count as u64) as usize;
        let partition = self.partitions.entry(id).or_insert(first_choice);
        *partition %= self.partition_count;
        self.partition = *partition;
        self.log_id = Some(id);
        self.origin = format!("{}/{id:016x}/", self.host).into_bytes();
        self.prefix_bytes = self.origin.len();
        self.pod = PodNames::of_path(record.name);
        self.passed = None;
        self.tells_ahead = true;
    }

    #[inline]
    fn fits(&mut self, record: &Record<'_>, value: &[u8]) -> bool {
        let limit = self.value_bytes_max;
        if value.len() > limit {
            let path = record.path.display();
            self.oversized.push(format!("{path}:{} is longer than {limit} bytes", record.line));
        }
        value.len() <= limit
    }

    #[inline]
    fn write_headers(&mut self, record: &Record<'_>, line: i64, value_hash: u64) {
        self.origin.truncate(self.prefix_bytes);
        self.origin.extend_from_slice(itoa::Buffer::new().format(line).as_bytes());
        let checked = Checked { topic_hash: self.topic_hash, origin: &self.origin, value_hash };
        checked.write(self.round, &mut self.check);
        if std::mem::take(&mut self.tells_ahead) {
            let ahead = record.ahead.after(record.number);
            origin::write_milestones(self.passed.take(), ahead, &mut self.check);
        }
    }
}

/// Whether the record has several lines, and the first does not match `start`.
fn is_joined_without(start: &Regex, record: &[u8]) -> bool {
    let first_end = record.iter().position(|byte| *byte == b'\n');
    first_end.is_some_and(|end| {
        !start.is_match(record[..end].strip_suffix(b"\r").unwrap_or(&record[..end]))
    })
}

/// The length of the lines that have been sent whole, of a record that has grown since.
#[inline]
fn sent_bytes(record: &Record<'_>) -> usize {
    let Some(grown) = record.grown else { return 0 };
    let (sent, rest) = record.bytes.split_at(grown.bytes_before);
    match rest {
        [b'\n', ..] => sent.len() + 1,
        [b'\r', b'\n', ..] => sent.len() + 2,
        _ => sent.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1),
    }
}
