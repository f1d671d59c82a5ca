//! JSON files with a format version and a checksum, as the checkpoint and the manifests are.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use twox_hash::XxHash3_64;

use crate::checkpoint::FORMAT;
use crate::error::{ExportError, IoContext, Result};

/// The key is optional, because the first release did not write it.
const CHECKSUM_KEY: &str = "checksum";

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

/// `None` if there is no such file. The text is parsed into a `Value` and not straight into `T`,
/// because the checksum also covers keys that a later release has added.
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

/// The checksum does not depend on spaces, line ends or the order of keys.
fn checksum(value: &mut Value) -> String {
    value.sort_all_objects();
    format!("{:016x}", XxHash3_64::oneshot(value.to_string().as_bytes()))
}
