//! Where rows are stored. The pipeline sees only the [`Destination`] trait and the types in its
//! signatures. `folder` implements it, and `parquet` and `hive` serve any destination of files.

mod codec;
mod folder;
mod hive;
mod interface;
mod open;
mod pages;
mod parquet;
mod rows;

pub use codec::Codec;
pub use folder::{CHECKPOINT_FILE, REJECTED_FOLDER, completed_definition, definition_of};
pub use hive::{Dialect, ddl};
pub(crate) use interface::{Destination, RejectedRecord};
pub(crate) use open::open;
pub(crate) use pages::PageEncoder;
pub(crate) use rows::{Origin, Rows};
