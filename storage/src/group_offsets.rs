//! The offsets that consumer groups have committed, and the journal that keeps them.
//!
//! Each line of the journal is one commit, as JSON, and is synced before the next is written.
//! So only the last line can be torn, and any other that fails its checks is damage. Lines are
//! numbered through all rewrites, so that checkpoints can tell an older copy of the file.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::catalog_file::CATALOG_FILE;
use crate::error::StorageError;
use crate::folder::{Folder, replace};

pub const JOURNAL_FILE: &str = "offsets.jsonl";
/// The journal is rewritten once it has doubled and grown by this much.
const SLACK_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    /// The topic's id and not its name, so that a recreated topic starts with no offsets.
    pub topic: u32,
    pub partition: i32,
    pub offset: i64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub metadata: String,
}

impl Committed {
    /// At most what its metadata takes as JSON.
    pub fn text_bytes(&self) -> usize {
        self.metadata
            .bytes()
            .map(|byte| if matches!(byte, ..b' ' | b'"' | b'\\') { 6 } else { 1 })
            .sum()
    }
}

#[derive(Serialize, Deserialize)]
struct Line {
    group: String,
    /// Null deletes the group.
    offsets: Option<Vec<Committed>>,
    /// The checksum of the two fields above. It is optional.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crc: Option<u32>,
    /// One more than the line before. An early build wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    number: Option<u64>,
}

impl Line {
    fn new(group: &str, offsets: Option<Vec<Committed>>) -> Self {
        let line = Self { group: group.to_owned(), offsets, crc: None, number: None };
        Self { crc: Some(crc_fast::crc32_iscsi(&line.encode())), ..line }
    }

    fn encode(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("it has only string keys");
        bytes.push(b'\n');
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let Self { group, offsets, crc, number } = serde_json::from_slice(bytes).ok()?;
        Some(Self { number, ..Self::new(&group, offsets) })
            .filter(|line| crc.is_none() || crc == line.crc)
    }
}

/// An unfinished write is cut short, or has zeros where it did not reach the disk.
fn may_be_torn(line: &[u8]) -> bool {
    !line.ends_with(b"\n") || line.contains(&0)
}

#[derive(Default)]
pub struct GroupOffsets {
    groups: BTreeMap<String, BTreeMap<(u32, i32), Committed>>,
    /// 0 when the journal's end cannot be trusted: at the start, and after an error.
    bytes_until_rewrite: usize,
    count: usize,
    text_bytes: usize,
    /// The highest number that a line has had.
    last_line: u64,
    synced_line: u64,
}

fn unusable(folder: &impl Folder) -> impl Fn(io::Error) -> StorageError {
    |cause| StorageError::Directory { path: folder.path().join(JOURNAL_FILE), cause }
}

impl GroupOffsets {
    pub fn load(folder: &impl Folder, catalog: &Catalog) -> Result<Self, StorageError> {
        let (offsets, damaged) = Self::salvage(folder, catalog)?;
        let path = folder.path().join(JOURNAL_FILE);
        damaged.first().map_or(Ok(offsets), |&line| Err(StorageError::DamagedLine { path, line }))
    }

    /// Loads the journal without its damaged lines, and also returns their line numbers.
    pub fn salvage(
        folder: &impl Folder,
        catalog: &Catalog,
    ) -> Result<(Self, Vec<usize>), StorageError> {
        let (mut offsets, damaged) = Self::read(folder)?;
        if offsets.topics().any(|topic| catalog.predates(topic)) {
            let reason = format!("it is older than {JOURNAL_FILE}, which names a topic made since");
            return Err(StorageError::Unreadable {
                path: folder.path().join(CATALOG_FILE),
                reason,
            });
        }
        offsets.keep_topics(catalog);
        Ok((offsets, damaged))
    }

    pub(crate) fn highest_topic(folder: &impl Folder) -> Result<Option<u32>, StorageError> {
        Ok(Self::read(folder)?.0.topics().max())
    }

    fn topics(&self) -> impl Iterator<Item = u32> {
        self.groups.values().flat_map(BTreeMap::keys).map(|(topic, _)| *topic)
    }

    fn read(folder: &impl Folder) -> Result<(Self, Vec<usize>), StorageError> {
        let bytes = match folder.read(JOURNAL_FILE) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(unusable(folder))?,
        };
        let mut offsets = Self::default();
        let mut damaged = Vec::new();
        let mut lines = (1..).zip(bytes.split_inclusive(|byte| *byte == b'\n')).peekable();
        let mut previous = None;
        while let Some((position, bytes)) = lines.next() {
            // Its last byte is a line feed, unless that is torn or damaged.
            let line = Line::decode(bytes).or_else(|| Line::decode(&bytes[..bytes.len() - 1]));
            let number = line.as_ref().and_then(|line| line.number);
            let is_sound = match line {
                Some(line) => {
                    offsets.apply(line);
                    previous.is_none_or(|previous: u64| number == previous.checked_add(1))
                }
                // The first line cannot be torn, since it is synced before the file is renamed into
                // place.
                None => position > 1 && lines.peek().is_none() && may_be_torn(bytes),
            };
            damaged.extend((!is_sound).then_some(position));
            previous = number.filter(|_| is_sound);
            offsets.last_line = offsets.last_line.max(previous.unwrap_or(0));
        }
        Ok((offsets, damaged))
    }

    /// Makes the loaded lines durable, since a killed server may not have synced its last.
    pub fn sync_loaded(&mut self, folder: &impl Folder) -> Result<(), StorageError> {
        if self.last_line > 0 {
            folder.sync(JOURNAL_FILE).and_then(|()| folder.sync(".")).map_err(unusable(folder))?;
            self.synced_line = self.last_line;
        }
        Ok(())
    }

    /// The number of the last line that is known to be durable, or 0.
    pub fn synced_line(&self) -> u64 {
        self.synced_line
    }

    /// Fails if the journal ends before `line`, which the checkpoints remember it to have had.
    pub fn check_reaches(&self, folder: &impl Folder, line: u64) -> Result<(), StorageError> {
        if self.last_line >= line {
            return Ok(());
        }
        let reason = "it is missing or older than the log, which has seen later commits".to_owned();
        Err(StorageError::Unreadable { path: folder.path().join(JOURNAL_FILE), reason })
    }

    /// For a repair: accepts the loss of any lines up to `line`, and rewrites the journal.
    pub(crate) fn rewrite_after(
        &mut self,
        folder: &impl Folder,
        line: u64,
    ) -> Result<(), StorageError> {
        self.last_line = self.last_line.max(line);
        self.rewrite(folder)
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    pub fn has_group(&self, group: &str) -> bool {
        self.groups.contains_key(group)
    }

    /// Over all groups.
    pub fn count(&self) -> usize {
        self.count
    }

    /// What their metadata takes in the journal.
    pub fn text_bytes(&self) -> usize {
        self.text_bytes
    }

    pub fn get(&self, group: &str, topic: u32, partition: i32) -> Option<&Committed> {
        self.groups.get(group)?.get(&(topic, partition))
    }

    pub fn of_topic(&self, group: &str, topic: u32) -> impl Iterator<Item = &Committed> {
        let offsets = self.groups.get(group).into_iter();
        offsets.flat_map(move |offsets| {
            offsets.range((topic, 0)..=(topic, i32::MAX)).map(|(_, committed)| committed)
        })
    }

    pub fn keep_topics(&mut self, catalog: &Catalog) {
        let topics = catalog.by_id();
        self.groups.retain(|_, offsets| {
            offsets.retain(|(topic, _), _| topics.contains_key(topic));
            !offsets.is_empty()
        });
        let all = || self.groups.values().flat_map(BTreeMap::values);
        self.count = all().count();
        self.text_bytes = all().map(Committed::text_bytes).sum();
    }

    /// Returns once they are durable.
    pub fn commit(
        &mut self,
        folder: &impl Folder,
        group: &str,
        offsets: Vec<Committed>,
    ) -> Result<(), StorageError> {
        self.record(folder, Line::new(group, Some(offsets)))
    }

    pub fn delete(&mut self, folder: &impl Folder, group: &str) -> Result<(), StorageError> {
        self.record(folder, Line::new(group, None))
    }

    /// Appends an empty line at an orderly stop, so that damage to the last commit cannot pass for
    /// a torn write.
    pub fn close(&mut self, folder: &impl Folder) -> Result<(), StorageError> {
        if self.bytes_until_rewrite > 0 { self.delete(folder, "") } else { Ok(()) }
    }

    /// Replaces the journal with a line for each group.
    pub fn rewrite(&mut self, folder: &impl Folder) -> Result<(), StorageError> {
        let groups = self.groups.iter();
        let lines = groups
            .map(|(group, offsets)| Line::new(group, Some(offsets.values().cloned().collect())));
        // With an empty line at each end, every number has a neighbour to check it against, and no
        // group's only line is the last, where damage can pass for a torn write.
        let mut all = Vec::new();
        for line in [Line::new("", None)].into_iter().chain(lines).chain([Line::new("", None)]) {
            self.last_line += 1;
            all.extend(Line { number: Some(self.last_line), ..line }.encode());
        }
        self.bytes_until_rewrite = all.len() + SLACK_BYTES;
        replace(folder, JOURNAL_FILE, &all)
            .map_err(unusable(folder))
            .inspect_err(|_| self.bytes_until_rewrite = 0)
    }

    fn record(&mut self, folder: &impl Folder, line: Line) -> Result<(), StorageError> {
        if self.bytes_until_rewrite == 0 {
            self.rewrite(folder)?;
        }
        self.last_line += 1;
        let line = Line { number: Some(self.last_line), ..line };
        let bytes = line.encode();
        let room = std::mem::take(&mut self.bytes_until_rewrite);
        let written = folder.append(JOURNAL_FILE, &bytes).and_then(|()| folder.sync(JOURNAL_FILE));
        written.map_err(unusable(folder))?;
        self.bytes_until_rewrite = room.saturating_sub(bytes.len());
        self.synced_line = self.last_line;
        self.apply(line);
        Ok(())
    }

    fn apply(&mut self, Line { group, offsets, .. }: Line) {
        let gone = match offsets {
            Some(offsets) => {
                self.count += offsets.len();
                self.text_bytes += offsets.iter().map(Committed::text_bytes).sum::<usize>();
                let kept = self.groups.entry(group).or_default();
                let replace = |new: Committed| kept.insert((new.topic, new.partition), new);
                Vec::from_iter(offsets.into_iter().filter_map(replace))
            }
            None => self.groups.remove(&group).unwrap_or_default().into_values().collect(),
        };
        self.count -= gone.len();
        self.text_bytes -= gone.iter().map(Committed::text_bytes).sum::<usize>();
    }
}
