//! Reads log files as they grow, rotate and are compressed, and gives each record once.
//!
//! A *log* is a sequence of records, whatever files hold it. Its [`LogMark`] has a digest of the
//! records that have been read. A file that starts with all of those continues the log, and only
//! the rest of it is new. A file that is the start of them is a copy, and has nothing new. Any other
//! file is a new log. Names only keep two logs with the same lines apart.
//!
//! | module | its job |
//! |---|---|
//! | `reader` | takes the inputs in turn, and hands on what is new ([`LogReader`]) |
//! | `inputs` | finds the files, and notices which have changed |
//! | `edits` | tells an edited log from a new one |
//! | `logs` | says which log a file holds |
//! | `records` | cuts a file into lines, JSON objects or messages |
//! | `stream` | a file's bytes, unpacked |

mod buffer;
mod edits;
mod framing;
mod inputs;
mod json_scan;
mod logs;
mod mark;
mod reader;
mod records;
mod rotation;
mod stream;

pub use framing::{Framing, Joining, MESSAGE_BYTES_MAX};
pub use inputs::expand;
pub use mark::LogMark;
pub use reader::{Grown, LogReader, Notice, Options, Record};
pub use records::{Directives, Records};
