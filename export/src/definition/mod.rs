//! What a table holds: its source, format, partition keys and columns.

mod field;
mod format;
mod line_layout;
mod table;

pub use field::Fields;
pub(crate) use field::{Field, Kind};
pub use format::Format;
pub use line_layout::LineLayout;
pub(crate) use table::{DEFAULT_PARTITION, RECORD_COLUMN};
pub use table::{Definition, Source};
