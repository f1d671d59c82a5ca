//! Where rows are stored. The pipeline sees only the [`Destination`] trait and the types in its
//! signatures. `folder`, `store` and `sql` implement it. `parquet`, `hive` and `table_files` are
//! what the first two share.

mod codec;
mod folder;
mod hive;
mod interface;
mod open;
mod pages;
mod parquet;
mod rows;
mod sql;
mod store;
mod table_files;

pub use codec::Codec;
pub use folder::completed_definition;
pub use hive::{Dialect, ddl};
pub(crate) use interface::{
    Claim, Destination, PartitionNaming, PartitionRows, Progress, Refusals, RejectedBatch,
    RejectedRecord, RowForm,
};
pub use open::definition_of;
pub(crate) use open::{open, places_of, stored_checkpoint};
pub(crate) use pages::PageEncoder;
pub(crate) use rows::{Origin, Rows};
pub(crate) use table_files::StoredRejection;
