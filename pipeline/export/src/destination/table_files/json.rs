//! JSON with a format version and a checksum, as the checkpoint and the manifests are.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use twox_hash::XxHash3_64;

use crate::checkpoint::FORMAT_MAX;
use crate::error::{ExportError, Result};

/// The key is optional, because an early build did not write it.
const CHECKSUM_KEY: &str = "checksum";

pub(crate) fn encode(contents: &impl Serialize) -> String {
    const PLAIN: &str = "it holds only text, numbers and maps with text for keys";
    #[derive(Serialize)]
    struct Stored<'a, T> {
        #[serde(flatten)]
        contents: &'a T,
        checksum: String,
    }
    let checksum = checksum(&mut serde_json::to_value(contents).expect(PLAIN));
    serde_json::to_string_pretty(&Stored { contents, checksum }).expect(PLAIN) + "\n"
}

/// The text is parsed into a `Value` and not straight into `T`, because the checksum also covers
/// keys that a later release has added. `path` is for messages.
pub(crate) fn decode<T: DeserializeOwned>(json: &[u8], path: &Path) -> Result<T> {
    let damaged = |reason: String| ExportError::Damaged { path: path.to_owned(), reason };
    let mut value: Value =
        serde_json::from_slice(json).map_err(|error| damaged(error.to_string()))?;
    if let Some(found) = value["format"].as_u64().filter(|found| *found > FORMAT_MAX.into()) {
        return Err(ExportError::Newer { path: path.to_owned(), found: found as u32 });
    }
    let stored = value.as_object_mut().and_then(|keys| keys.remove(CHECKSUM_KEY));
    if stored.is_some_and(|stored| stored != checksum(&mut value)) {
        return Err(damaged("it fails its checksum".to_owned()));
    }
    serde_json::from_value(value).map_err(|error| damaged(error.to_string()))
}

/// The checksum does not depend on spaces, line ends or the order of keys.
fn checksum(value: &mut Value) -> String {
    value.sort_all_objects();
    format!("{:016x}", XxHash3_64::oneshot(value.to_string().as_bytes()))
}
