//! The folder in which a shipper keeps its position.
//!
//! `state.json` has the marks of all logs. Each line of `journal` has a checksum and then the marks
//! that have changed since, so that a save costs no more for logs that are idle. The serialized
//! keys are a contract: keys may be added, but never changed.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use linerate_json::{Durability, replace_file};
use linerate_logfiles::{Changes, LogMark};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twox_hash::XxHash3_64;

use crate::error::ShipError;

/// Format 1 has no journal.
const FORMAT: u32 = 2;
const STATE_FILE: &str = "state.json";
const JOURNAL_FILE: &str = "journal";
/// A smaller state is written whole each time.
const JOURNAL_FROM_BYTES: usize = 8 << 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SavedLog {
    #[serde(flatten)]
    mark: LogMark,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    partition: Option<usize>,
}

/// One topic's logs, from the oldest.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct TopicLogs {
    logs: Vec<SavedLog>,
    /// Each log's index, by its id. It is made when it is needed.
    #[serde(skip)]
    indices: HashMap<Option<u64>, usize>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    /// It stays when the host is renamed, or what is sent twice would not be recognised.
    host: String,
    /// By topic.
    logs: BTreeMap<String, TopicLogs>,
    /// By topic: the id of the topic to which the marked lines were sent.
    #[serde(default)]
    topic_ids: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    format: u32,
    /// Of the text of `state`.
    checksum: String,
    #[serde(borrow)]
    state: &'a RawValue,
}

#[derive(Serialize, Deserialize)]
struct JournalEntry {
    /// The checksum of the state that it follows. A journal may outlive that in a crash.
    after: String,
    topic: String,
    logs: Vec<SavedLog>,
    forgotten: Vec<u64>,
}

/// The state file that the journal adds to.
struct Base {
    checksum: String,
    /// What the journal may still take before it is longer than that file.
    room_bytes: usize,
}

pub(crate) struct State {
    root: PathBuf,
    /// Locked, which shuts other shippers out.
    folder: File,
    contents: Contents,
    /// `None` if the next save must write the whole state.
    base: Option<Base>,
    journal: Option<File>,
}

fn checksum(text: &[u8]) -> String {
    format!("{:016x}", XxHash3_64::oneshot(text))
}

impl TopicLogs {
    fn index_of(&mut self, id: Option<u64>) -> Option<usize> {
        if self.indices.is_empty() {
            self.indices = self.logs.iter().map(|log| log.mark.id()).zip(0..).collect();
        }
        self.indices.get(&id).copied()
    }

    fn has(&mut self, log: &SavedLog) -> bool {
        self.index_of(log.mark.id()).is_some_and(|index| self.logs[index] == *log)
    }

    fn apply(&mut self, JournalEntry { logs, mut forgotten, .. }: JournalEntry) {
        for log in logs {
            match self.index_of(log.mark.id()) {
                Some(index) => self.logs[index] = log,
                None => {
                    self.indices.insert(log.mark.id(), self.logs.len());
                    self.logs.push(log);
                }
            }
        }
        if !forgotten.is_empty() {
            forgotten.sort_unstable();
            self.logs
                .retain(|log| log.mark.id().is_none_or(|id| forgotten.binary_search(&id).is_err()));
            self.indices.clear();
        }
    }
}

impl State {
    /// A new state takes `host` for the origins of its records.
    pub(crate) fn open(root: &Path, host: &str) -> Result<Self, ShipError> {
        let unusable = |cause| ShipError::State { path: root.to_owned(), cause };
        let folder = fs::create_dir_all(root).and_then(|()| File::open(root)).map_err(unusable)?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ShipError::Locked(root.to_owned()),
            TryLockError::Error(cause) => unusable(cause),
        })?;
        let read = |name| match fs::read(root.join(name)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(unusable),
        };
        let contents =
            Contents { host: host.to_owned(), logs: BTreeMap::new(), topic_ids: BTreeMap::new() };
        let mut state = Self { root: root.to_owned(), folder, contents, base: None, journal: None };
        if let Some(json) = read(STATE_FILE)? {
            state.load(&json, &read(JOURNAL_FILE)?.unwrap_or_default())?;
        }
        Ok(state)
    }

    fn load(&mut self, json: &[u8], journal: &[u8]) -> Result<(), ShipError> {
        let path = self.root.join(STATE_FILE);
        let damaged = |reason: String| ShipError::Damaged { path: path.clone(), reason };
        let stored: Stored<'_> =
            serde_json::from_slice(json).map_err(|error| damaged(error.to_string()))?;
        if stored.format > FORMAT {
            return Err(ShipError::Newer { path, found: stored.format });
        } else if stored.checksum != checksum(stored.state.get().as_bytes()) {
            return Err(damaged("it fails its checksum".to_owned()));
        }
        self.contents =
            serde_json::from_str(stored.state.get()).map_err(|error| damaged(error.to_string()))?;
        // A line that a crash has torn was never relied on. Without it, lines are only sent again.
        let mut is_sound = stored.format == FORMAT;
        for line in journal.split_inclusive(|byte| *byte == b'\n') {
            match parse_entry(line).filter(|entry| entry.after == stored.checksum) {
                Some(entry) => {
                    self.contents.logs.entry(entry.topic.clone()).or_default().apply(entry)
                }
                None => is_sound = false,
            }
        }
        let room_bytes = journal_room(json.len()).saturating_sub(journal.len());
        self.base = is_sound.then_some(Base { checksum: stored.checksum, room_bytes });
        Ok(())
    }

    pub(crate) fn host(&self) -> &str {
        &self.contents.host
    }

    fn logs_of(&self, topic: &str) -> impl Iterator<Item = &SavedLog> {
        self.contents.logs.get(topic).into_iter().flat_map(|topic| &topic.logs)
    }

    pub(crate) fn marks_of(&self, topic: &str) -> Vec<LogMark> {
        self.logs_of(topic).map(|log| log.mark.clone()).collect()
    }

    pub(crate) fn topic_id(&self, topic: &str) -> Option<&str> {
        self.contents.topic_ids.get(topic).map(String::as_str)
    }

    /// It is stored together with the next save's changes.
    pub(crate) fn set_topic_id(&mut self, topic: &str, id: String) {
        self.contents.topic_ids.insert(topic.to_owned(), id);
        self.base = None;
    }

    /// By the ids of the logs.
    pub(crate) fn partitions_of(&self, topic: &str) -> HashMap<u64, usize> {
        self.logs_of(topic).filter_map(|log| log.mark.id().zip(log.partition)).collect()
    }

    /// The changes are on the disk when this returns.
    pub(crate) fn save(
        &mut self,
        topic: &str,
        Changes { marks, forgotten }: Changes,
        partitions: &HashMap<u64, usize>,
    ) -> Result<(), ShipError> {
        let known = self.contents.logs.entry(topic.to_owned()).or_default();
        let placed = marks.into_iter().map(|mark| {
            let partition = mark.id().and_then(|id| partitions.get(&id)).copied();
            SavedLog { mark, partition }
        });
        let logs = Vec::from_iter(placed.filter(|log| !known.has(log)));
        if logs.is_empty() && forgotten.is_empty() && self.base.is_some() {
            return Ok(());
        }
        // After a failure, the journal may end in half a line.
        let base = self.base.take();
        let after = base.as_ref().map(|base| base.checksum.clone()).unwrap_or_default();
        let entry = JournalEntry { after, topic: topic.to_owned(), logs, forgotten };
        let json = serde_json::to_string(&entry).expect("it has only string keys");
        let line = format!("{} {json}\n", checksum(json.as_bytes()));
        known.apply(entry);
        let written = match base.filter(|base| line.len() <= base.room_bytes) {
            Some(base) => {
                let room_bytes = base.room_bytes - line.len();
                self.append(&line).map(|()| Base { room_bytes, ..base })
            }
            None => self.write_whole(),
        };
        let path = self.root.join(STATE_FILE);
        self.base = Some(written.map_err(|cause| ShipError::State { path, cause })?);
        Ok(())
    }

    fn append(&mut self, line: &str) -> io::Result<()> {
        let journal = match &mut self.journal {
            Some(journal) => journal,
            None => {
                let path = self.root.join(JOURNAL_FILE);
                let journal = File::options().append(true).create(true).open(path)?;
                self.folder.sync_all()?;
                self.journal.insert(journal)
            }
        };
        journal.write_all(line.as_bytes())?;
        journal.sync_data()
    }

    fn write_whole(&mut self) -> io::Result<Base> {
        let state = serde_json::value::to_raw_value(&self.contents)?;
        let checksum = checksum(state.get().as_bytes());
        let stored = Stored { format: FORMAT, checksum: checksum.clone(), state: &state };
        let json = serde_json::to_vec(&stored)?;
        replace_file(&self.root.join(STATE_FILE), &json, Durability::Synced)?;
        self.journal = None;
        match fs::remove_file(self.root.join(JOURNAL_FILE)) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Ok(Base { checksum, room_bytes: journal_room(json.len()) }),
        }
    }
}

fn journal_room(state_bytes: usize) -> usize {
    if state_bytes < JOURNAL_FROM_BYTES { 0 } else { state_bytes }
}

fn parse_entry(line: &[u8]) -> Option<JournalEntry> {
    let (sum, json) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    serde_json::from_str(json).ok().filter(|_| sum == checksum(json.as_bytes()))
}
