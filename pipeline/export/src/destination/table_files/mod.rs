//! The files of a Parquet table other than its rows, which are the same in a folder and in a store.

pub(super) mod json;
mod layout;
mod manifest;
mod rejected;

pub use layout::{CHECKPOINT_FILE, REJECTED_FOLDER};
pub(super) use layout::{
    LOCK_FILE, Layout, MANIFEST_FOLDER, STAGING_FOLDER, WORKERS_FILE, is_row_file, staged_name,
};
pub(super) use manifest::{Manifest, NewFile};
pub(crate) use rejected::StoredRejection;
pub(super) use rejected::{key_bytes, rejected_line};
