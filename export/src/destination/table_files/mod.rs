//! The files of a Parquet table other than its rows, which are the same in a folder and in a store.

pub(super) mod json;
mod layout;
mod manifest;
mod rejected;

pub use layout::{CHECKPOINT_FILE, REJECTED_FOLDER};
pub(super) use layout::{
    LOCK_FILE, Layout, MANIFEST_FOLDER, STAGING_FOLDER, WORKERS_FILE, staged_name,
};
pub(super) use manifest::{Manifest, NewFile};
pub(super) use rejected::rejected_line;
