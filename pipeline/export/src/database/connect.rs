//! Chooses the driver for a database's URL.

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use super::connection::Connection;
use crate::backend::Backend;
use crate::error::{during_login, outage, refusal};

/// Neither driver limits its wait for a server that takes the connection and says nothing.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(15);

/// The session's text is in UTF-8.
pub(crate) fn connect(url: &Path) -> io::Result<Box<dyn Connection>> {
    let (done, outcome) = crossbeam_channel::bounded(1);
    let url = url.to_owned();
    thread::spawn(move || _ = done.send(log_in(&url).map_err(during_login)));
    outcome
        .recv_timeout(LOGIN_TIMEOUT)
        .map_err(|_| outage(format!("no database has answered there in {LOGIN_TIMEOUT:?}")))?
}

fn log_in(url: &Path) -> io::Result<Box<dyn Connection>> {
    match Backend::named_by(url) {
        #[cfg(feature = "postgres")]
        Some(Backend::Postgres) => Ok(Box::new(super::postgres::Postgres::connect(url)?)),
        #[cfg(feature = "mysql")]
        Some(Backend::Mysql) => Ok(Box::new(super::mysql::Mysql::connect(url)?)),
        _ => Err(refusal("it is no database's URL", "give one like postgres://user@host/database")),
    }
}
