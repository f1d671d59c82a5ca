//! The folder in which a shipper keeps its position.
//!
//! The serialized keys are a contract: keys may be added, but never changed.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use linerate_logfiles::LogMark;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twox_hash::XxHash3_64;

use crate::error::ShipError;

const FORMAT: u32 = 1;
const STATE_FILE: &str = "state.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    /// It stays when the host is renamed, or what is sent twice would not be recognised.
    pub(crate) host: String,
    /// By topic.
    pub(crate) logs: BTreeMap<String, Vec<LogMark>>,
}

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    format: u32,
    /// Of the text of `state`.
    checksum: String,
    #[serde(borrow)]
    state: &'a RawValue,
}

fn checksum(state: &RawValue) -> String {
    format!("{:016x}", XxHash3_64::oneshot(state.get().as_bytes()))
}

pub(crate) struct StateFolder {
    path: PathBuf,
    /// Locked, which shuts other shippers out.
    folder: File,
}

impl StateFolder {
    /// Also returns the state, if one has been saved.
    pub(crate) fn open(root: &Path) -> Result<(Self, Option<State>), ShipError> {
        let unusable = |cause| ShipError::State { path: root.to_owned(), cause };
        let (folder, path) = (
            fs::create_dir_all(root).and_then(|()| File::open(root)).map_err(unusable)?,
            root.join(STATE_FILE),
        );
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => ShipError::Locked(root.to_owned()),
            TryLockError::Error(cause) => unusable(cause),
        })?;
        let state = match fs::read(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
            read => Some(parse(&read.map_err(unusable)?, &path)?),
        };
        Ok((Self { path, folder }, state))
    }

    /// It is on the disk when this returns.
    pub(crate) fn save(&self, state: &State) -> Result<(), ShipError> {
        let (state, staged) = (
            serde_json::value::to_raw_value(state).expect("it has only string keys"),
            self.path.with_extension("new"),
        );
        let write = || {
            let mut file = File::create(&staged)?;
            file.write_all(&serde_json::to_vec(&Stored {
                format: FORMAT,
                checksum: checksum(&state),
                state: &state,
            })?)?;
            file.sync_data()?;
            fs::rename(&staged, &self.path)?;
            self.folder.sync_all()
        };
        write().map_err(|cause| ShipError::State { path: self.path.clone(), cause })
    }
}

fn parse(json: &[u8], path: &Path) -> Result<State, ShipError> {
    let damaged = |reason: String| ShipError::Damaged { path: path.to_owned(), reason };
    match serde_json::from_slice::<Stored<'_>>(json).map_err(|error| damaged(error.to_string()))? {
        Stored { format: found, .. } if found > FORMAT => {
            Err(ShipError::Newer { path: path.to_owned(), found })
        }
        stored if stored.checksum != checksum(stored.state) => {
            Err(damaged("it fails its checksum".to_owned()))
        }
        stored => {
            serde_json::from_str(stored.state.get()).map_err(|error| damaged(error.to_string()))
        }
    }
}
