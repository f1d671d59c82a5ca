//! The JSON paths of linerate's `--fields`, `--column` and `--partition-by`.
//!
//! [`JsonPath`] is the grammar. [`PathTree`] merges several paths, so that one pass over a document
//! finds them all.

mod lenient;
mod path;
mod tree;

pub use lenient::{parse_lenient, parse_lenient_list};
pub use path::{JsonPath, Step, split_at_commas};
pub use tree::{PathSet, PathTree};
