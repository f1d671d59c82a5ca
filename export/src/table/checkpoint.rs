//! The checkpoint and the manifests. Their keys are a contract: they may be added, never changed.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use twox_hash::XxHash3_64;

use super::CHECKPOINT_FILE;
use crate::counters::Counters;
use crate::definition::Definition;
use crate::error::{Concerning, ExportError, Result};
use crate::files::FileMark;
use crate::topic::PartitionMark;

const FORMAT: u32 = 1;
/// The first release wrote none.
const CHECKSUM_KEY: &str = "checksum";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) format: u32,
    /// The last that had files. They count from 1.
    pub(crate) commit: u64,
    /// Of all commits.
    pub(crate) counters: Counters,
    /// Of the last run that read anything.
    #[serde(default)]
    pub(crate) last_run: Counters,
    pub(crate) definition: Definition,
    pub(crate) marks: Marks,
}

/// How far the source has been read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Marks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<FileMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) topic_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) partitions: Vec<PartitionMark>,
}

impl Checkpoint {
    pub(super) fn new(definition: Definition) -> Self {
        let (counters, last_run, marks) = Default::default();
        Self { format: FORMAT, commit: 0, counters, last_run, definition, marks }
    }

    /// The old marks are not cloned, since there is one for every file that was ever read.
    pub(crate) fn with_marks(&self, marks: Marks) -> Self {
        Self {
            counters: self.counters.clone(),
            last_run: self.last_run.clone(),
            definition: self.definition.clone(),
            marks,
            ..*self
        }
    }

    pub(super) fn load(root: &Path) -> Result<Option<Self>> {
        read(&root.join(CHECKPOINT_FILE))
    }

    /// A table that has read nothing may still become another.
    pub(super) fn binds(&self, wanted: &Definition) -> bool {
        self.commit > 0 || self.definition == *wanted
    }

    pub(super) fn check_is_of(&self, wanted: &Definition, root: &Path) -> Result<()> {
        self.definition.difference(wanted).map_or(Ok(()), |(made, given)| {
            Err(ExportError::Unlike { path: root.to_owned(), made, given })
        })
    }
}

/// What the table in `root` has, or would have if it were made as `wanted`.
pub fn definition_of(root: &Path, wanted: Option<Definition>) -> Result<Option<Definition>> {
    match (Checkpoint::load(root)?, wanted) {
        (Some(stored), Some(wanted)) if stored.binds(&wanted) => {
            // Only a descriptor set could complete the message's name.
            let wanted = Definition { message: stored.definition.message.clone(), ..wanted };
            stored.check_is_of(&wanted, root).map(|()| Some(wanted))
        }
        (stored, wanted) => Ok(wanted.or(stored.map(|stored| stored.definition))),
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    pub(super) commit: u64,
    committed_at: String,
    counters: Counters,
    pub(crate) files: Vec<NewFile>,
    pub(crate) rejected: Option<NewFile>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NewFile {
    /// From the table's folder.
    pub(super) path: String,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
}

impl Manifest {
    pub(super) fn new(
        commit: u64,
        counters: Counters,
        files: Vec<NewFile>,
        rejected: Option<NewFile>,
    ) -> Self {
        let committed_at = format!("{:.3}", jiff::Timestamp::now());
        Self { format: FORMAT, commit, committed_at, counters, files, rejected }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.iter().chain(&self.rejected).map(|file| file.path.as_str())
    }
}

pub(super) fn write(path: &Path, contents: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Stored<'a, T> {
        #[serde(flatten)]
        contents: &'a T,
        checksum: String,
    }
    let checksum = checksum(&mut serde_json::to_value(contents).writing(path)?);
    let mut file = BufWriter::new(File::create(path).writing(path)?);
    serde_json::to_writer_pretty(&mut file, &Stored { contents, checksum }).writing(path)?;
    writeln!(file).and_then(|()| file.flush()).writing(path)
}

/// `None` if there is no such file.
pub(super) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |reason: String| ExportError::Damaged { path: path.to_owned(), reason };
    let json = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|cause| ExportError::Unreadable { path: path.to_owned(), cause })?,
    };
    let mut value: Value =
        serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
    if let Some(found) = value["format"].as_u64().filter(|found| *found > FORMAT.into()) {
        return Err(ExportError::Newer { path: path.to_owned(), found: found as u32 });
    }
    let stored = value.as_object_mut().and_then(|keys| keys.remove(CHECKSUM_KEY));
    if stored.is_some_and(|stored| stored != checksum(&mut value)) {
        return Err(damaged("it fails its checksum".to_owned()));
    }
    serde_json::from_value(value).map(Some).map_err(|error| damaged(error.to_string()))
}

/// It does not depend on spaces, line ends or the order of keys.
fn checksum(value: &mut Value) -> String {
    value.sort_all_objects();
    format!("{:016x}", XxHash3_64::oneshot(value.to_string().as_bytes()))
}
