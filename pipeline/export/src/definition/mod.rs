//! What a table holds: its source, format, partition keys and columns.

mod attribute;
mod field;
mod format;
mod table;

pub use attribute::ATTRIBUTE_RULE;
pub(crate) use attribute::Attribute;
pub use field::Fields;
pub(crate) use field::{Field, Kind};
pub use format::Format;
pub(crate) use table::{DEFAULT_PARTITION, KEY_COLUMN, RECORD_COLUMN, TIMESTAMP_COLUMN};
pub use table::{Definition, Source};
