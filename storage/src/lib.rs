//! Partitioned log segments: append, read, index, retention and recovery.
//!
//! A [`Store`] is one shard's state machine. It is handed batches, disk completions and the time,
//! and it hands out disk requests and events. `docs/storage.md` describes the files.

mod cache;
mod catalog;
mod catalog_file;
mod check;
mod directory;
mod disk;
mod error;
mod file_name;
mod files;
mod folder;
mod format;
mod group_offsets;
mod ids;
mod lane;
mod layout;
mod outbox;
mod read;
mod recovery;
mod spares;
mod store;

pub use catalog::{Catalog, PARTITIONS_MAX, TOPICS_MAX, Topic};
pub use catalog_file::CATALOG_FILE;
pub use check::{Checker, Condition, Totals};
pub use directory::Directory;
pub use disk::{Action, Disk, Reply, Request};
pub use error::StorageError;
pub use file_name::FileName;
pub use files::{BlockingDisk, Files};
pub use folder::Folder;
pub use group_offsets::{Committed, GroupOffsets, JOURNAL_FILE};
pub use ids::PartitionId;
pub use lane::{AppendError, Durability};
pub use layout::Layout;
pub use outbox::{Event, Ticket};
pub use read::{Read, ReadError, ReadLimit, TimeLookup};
pub use recovery::{
    Damage, Inspection, Loss, RecoveredShard, Start, inspect, rebuild_catalog, recover,
};
pub use store::Store;
