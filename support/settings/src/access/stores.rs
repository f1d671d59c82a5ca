//! Reads the files and folders that hold certificates and keys.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use linerate_client::Store;

const STORE_BYTES_MAX: u64 = 8 << 20;

#[derive(Clone)]
pub(super) struct Contents {
    name: String,
    bytes: Vec<u8>,
}

impl Contents {
    pub(super) fn open_with(self, password: &Option<String>) -> Store {
        Store { name: self.name, bytes: self.bytes, password: password.clone().unwrap_or_default() }
    }
}

/// By the value of `ssl.endpoint.identification.algorithm`.
pub(super) fn checks_name(algorithm: Option<String>) -> bool {
    algorithm.is_none_or(|name| !matches!(name.to_lowercase().as_str(), "" | "none"))
}

/// The first of `keys` that is given: a file, a folder, or PEM in the setting itself.
pub(super) fn first(
    mut setting: impl FnMut(&str) -> Option<String>,
    keys: &[&str],
) -> Result<Option<Contents>> {
    let Some((key, value)) = keys.iter().find_map(|key| Some((*key, setting(key)?))) else {
        return Ok(None);
    };
    if !key.ends_with(".location") {
        return Ok(Some(Contents { name: key.to_owned(), bytes: value.into_bytes() }));
    }
    let is_librdkafka_trust = key.ends_with(".ca.location");
    // This is librdkafka's word for the system's authorities.
    if is_librdkafka_trust && value == "probe" {
        return Ok(None);
    }
    ensure!(
        !value.contains("-----"),
        "{key} holds PEM and not a path; save that in a file, and name the file"
    );
    let path = Path::new(&value);
    let read = if is_librdkafka_trust && path.is_dir() { read_folder } else { read_file };
    let bytes = read(path).map_err(|error| {
        anyhow!(
            "cannot read {value}: {error}; correct {key}, which counts from the current directory"
        )
    })?;
    ensure!(
        bytes.len() as u64 <= STORE_BYTES_MAX,
        "{value} is larger than 8 MiB, so it is no key store; correct {key}"
    );
    Ok(Some(Contents { name: value, bytes }))
}

/// It stops just past the limit.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(STORE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The folder's PEM certificates, joined. Such folders also hold other files, and dead links.
fn read_folder(folder: &Path) -> io::Result<Vec<u8>> {
    let mut joined = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let bytes = if path.is_file() { read_file(&path).unwrap_or_default() } else { continue };
        if String::from_utf8_lossy(&bytes).contains("-----BEGIN CERTIFICATE-----") {
            joined.extend(bytes.into_iter().chain([b'\n']));
        }
        if joined.len() as u64 > STORE_BYTES_MAX {
            break;
        }
    }
    if joined.is_empty() {
        Err(io::Error::other("no file in it has a PEM certificate"))
    } else {
        Ok(joined)
    }
}
