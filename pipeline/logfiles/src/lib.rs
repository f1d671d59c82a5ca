//! Reads log files as they grow, rotate and are compressed, and gives each record once.
//!
//! A *log* is a sequence of records, whatever files hold it. Its [`LogMark`] has a digest of the
//! records that have been read. A file that starts with all of those may continue the log, and one
//! that is the start of them may be a copy. Its inode, name and times must agree. Any other file is
//! a new log.
//!
//! | module | its job |
//! |---|---|
//! | `reader` | takes the inputs in turn, and hands on what is new ([`LogReader`]) |
//! | [`origin`] | the headers that tell a shipped record from a second sending of it |
//! | `edits` | tells an edited log from a new one |
//! | `pieces` | joins a container's message that a rotation has split |
//! | `identify` | finds the logs whose records a file has |
//! | `kinship` | tells a copy from another log with the same lines |
//! | `logs` | the known logs |
//! | `inputs` | finds the files, and notices which have changed |
//! | `records` | cuts a file into lines, JSON objects or messages |
//! | `stream` | a file's bytes, unpacked |

mod buffer;
mod container;
mod edits;
mod framing;
mod identify;
mod input;
mod inputs;
mod json_scan;
mod kept_file;
mod kinship;
mod logs;
mod mark;
mod open_file;
pub mod origin;
mod patterns;
mod pieces;
mod plain_file;
mod reader;
mod records;
mod rotation;
mod stream;
mod streams;
mod utf_16;
mod writers;

pub use container::ContainerLine;
pub use framing::{Framing, Joining, MESSAGE_BYTES_MAX, Style};
pub use mark::LogMark;
pub use patterns::expand;
pub use reader::{Changes, Grown, LogReader, Notice, Options, Record};
pub use records::{Directives, Records};
pub use streams::ByStream;

/// The open files that a follower of logs should ask for.
pub const FOLLOWED_FILES: u64 = 1 << 16;
