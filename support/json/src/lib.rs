//! The JSON paths of linerate's `--fields`, `--column` and `--partition-by`, and their scanners.
//!
//! [`JsonPath`] is the grammar. [`PathTree`] merges several paths, so that one pass over a document
//! finds them all. [`FieldSearch`] reads only as far as it must, and [`Scan`] validates all of it.

mod lenient;
mod path;
mod replace;
mod scan;
mod search;
mod tree;
mod unescape;

pub use lenient::{parse_lenient, parse_lenient_list};
pub use path::{JsonPath, Step, split_at_commas};
pub use replace::{Durability, replace_file};
pub use scan::{DEPTH_MAX, Scan, WantedPaths};
pub use search::{FieldSearch, Raw};
