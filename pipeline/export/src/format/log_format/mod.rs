//! Lines in the layout of a server's own `LogFormat` or `log_format` string.

mod apache;
mod layout;
mod nginx;
mod reader;

pub(super) use reader::Reader;
