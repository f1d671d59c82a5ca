//! The offsets that consumer groups have committed, and the journal that keeps them.
//!
//! Each line of the journal is one commit, as JSON, and is synced before the next is written.
//! So only the last line can be torn, and any other that does not parse is damage.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::directory::Directory;
use crate::error::StorageError;

const JOURNAL_FILE: &str = "offsets.jsonl";
/// The journal is rewritten once it has doubled and grown by this much.
const SLACK_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    /// Its id, so that a new topic under an old name starts afresh.
    pub topic: u32,
    pub partition: i32,
    pub offset: i64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub metadata: String,
}

#[derive(Serialize, Deserialize)]
struct Line {
    group: String,
    /// Null deletes the group.
    offsets: Option<Vec<Committed>>,
}

impl Line {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("it has only string keys");
        bytes.push(b'\n');
        bytes
    }
}

#[derive(Default)]
pub struct GroupOffsets {
    groups: BTreeMap<String, BTreeMap<(u32, i32), Committed>>,
    /// `None` when its end cannot be trusted: at the start, and after an error.
    journal: Option<File>,
    bytes_until_rewrite: usize,
}

impl GroupOffsets {
    pub fn load(directory: &Directory, catalog: &Catalog) -> Result<Self, StorageError> {
        let path = directory.path().join(JOURNAL_FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|cause| StorageError::Directory { path: path.clone(), cause })?,
        };
        let mut offsets = Self::default();
        let mut lines = (1..).zip(bytes.split_inclusive(|byte| *byte == b'\n')).peekable();
        while let Some((number, line)) = lines.next() {
            match serde_json::from_slice(line) {
                Ok(line) => offsets.apply(line),
                Err(_) if lines.peek().is_none() => {}
                Err(_) => {
                    return Err(StorageError::Unreadable {
                        path,
                        reason: format!("line {number} is damaged"),
                    });
                }
            }
        }
        offsets.keep_topics(catalog);
        Ok(offsets)
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &str> {
        self.groups.keys().map(String::as_str)
    }

    pub fn has_group(&self, group: &str) -> bool {
        self.groups.contains_key(group)
    }

    /// Over all groups.
    pub fn count(&self) -> usize {
        self.groups.values().map(BTreeMap::len).sum()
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
        let topics = catalog.topic_ids();
        self.groups.retain(|_, offsets| {
            offsets.retain(|(topic, _), _| topics.contains(topic));
            !offsets.is_empty()
        });
    }

    /// Returns once they are durable.
    pub fn commit(
        &mut self,
        directory: &Directory,
        group: &str,
        offsets: Vec<Committed>,
    ) -> Result<(), StorageError> {
        self.record(directory, Line { group: group.to_owned(), offsets: Some(offsets) })
    }

    pub fn delete(&mut self, directory: &Directory, group: &str) -> Result<(), StorageError> {
        self.record(directory, Line { group: group.to_owned(), offsets: None })
    }

    fn record(&mut self, directory: &Directory, line: Line) -> Result<(), StorageError> {
        let path = directory.path().join(JOURNAL_FILE);
        let unusable = |cause| StorageError::Directory { path: path.clone(), cause };
        let mut journal = match self.journal.take() {
            Some(journal) if self.bytes_until_rewrite > 0 => journal,
            _ => {
                let line_of = |(group, offsets): (&String, &BTreeMap<_, Committed>)| {
                    Line {
                        group: group.clone(),
                        offsets: Some(offsets.values().cloned().collect()),
                    }
                    .encode()
                };
                let all = Vec::from_iter(self.groups.iter().flat_map(line_of));
                directory.replace(JOURNAL_FILE, &all)?;
                self.bytes_until_rewrite = all.len() + SLACK_BYTES;
                File::options().append(true).open(&path).map_err(unusable)?
            }
        };
        let bytes = line.encode();
        journal.write_all(&bytes).and_then(|()| journal.sync_data()).map_err(unusable)?;
        self.bytes_until_rewrite = self.bytes_until_rewrite.saturating_sub(bytes.len());
        self.journal = Some(journal);
        self.apply(line);
        Ok(())
    }

    fn apply(&mut self, Line { group, offsets }: Line) {
        match offsets {
            Some(offsets) => {
                let keyed = offsets
                    .into_iter()
                    .map(|committed| ((committed.topic, committed.partition), committed));
                self.groups.entry(group).or_default().extend(keyed);
            }
            None => drop(self.groups.remove(&group)),
        }
    }
}
