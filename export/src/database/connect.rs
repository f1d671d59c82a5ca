//! Chooses the driver for a database's URL.

use std::io;
use std::path::Path;

use super::connection::Connection;
use crate::backend::Backend;

/// The session's times are in UTC, and its text in UTF-8.
pub(crate) fn connect(url: &Path) -> io::Result<Box<dyn Connection>> {
    match Backend::named_by(url) {
        #[cfg(feature = "postgres")]
        Some(Backend::Postgres) => {
            Ok(Box::new(super::postgres::Postgres::connect(super::address::Address::parse(url)?)?))
        }
        #[cfg(feature = "mysql")]
        Some(Backend::Mysql) => {
            Ok(Box::new(super::mysql::Mysql::connect(super::address::Address::parse(url)?)?))
        }
        _ => Err(crate::error::refusal(
            "it is no database's URL",
            "give one like postgres://user@host/database",
        )),
    }
}
