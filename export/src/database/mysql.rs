//! The driver for MySQL and MariaDB.

use std::io::{self, Result};

use mysql::prelude::Queryable;
use mysql::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts, Value};

use super::address::{Address, CONNECT_TIMEOUT, SILENCE_MAX, TlsMode};
use super::connection::{Connection, Dialect, RowHandler, refused_value};
use crate::error::{outage, refusal, refusal_of_kind};

/// Strictness refuses a value that would be cut short. The mode also keeps backslashes as escapes,
/// which `literal` needs. A reader may pause while its destination commits. A long wait for a lock
/// becomes an outage, which is reported and has a time limit.
const SESSION: [&str; 4] = [
    "SET NAMES utf8mb4",
    "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00'",
    "SET SESSION net_write_timeout = 3600, lock_wait_timeout = 10, innodb_lock_wait_timeout = 10",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
];
/// What a packet needs beside its statement, and some more.
const PACKET_MARGIN: usize = 64;

pub(super) struct Mysql {
    connection: Conn,
    statement_bytes_max: usize,
}

impl Mysql {
    pub(super) fn connect(address: Address) -> Result<Self> {
        let address = address.or_from_environment("USER", "MYSQL_PWD");
        let tls = SslOpts::default()
            .with_root_cert_path(address.authority)
            .with_client_identity(
                address.identity.map(|(certificate, key)| ClientIdentity::new(certificate, key)),
            )
            .with_danger_accept_invalid_certs(address.tls < TlsMode::VerifyCa)
            .with_danger_skip_domain_validation(address.tls < TlsMode::VerifyFull);
        let is_socket = address.host.starts_with('/');
        let options = OptsBuilder::new()
            .socket(is_socket.then_some(&address.host))
            .ip_or_hostname((!is_socket).then_some(&address.host))
            .tcp_port(address.port.unwrap_or(3306))
            .prefer_socket(false)
            .db_name(address.database)
            .user(address.user)
            .pass(address.password)
            .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
            .tcp_keepalive_time_ms(Some(SILENCE_MAX.as_millis() as u32 / 2))
            .tcp_keepalive_probe_interval_secs(Some(SILENCE_MAX.as_secs() as u32 / 6))
            .tcp_keepalive_probe_count(Some(3))
            .tcp_user_timeout_ms(Some(SILENCE_MAX.as_millis() as u32))
            .init(SESSION.to_vec());
        let connected = match Conn::new(
            options.clone().ssl_opts((address.tls != TlsMode::Disable).then_some(tls)),
        ) {
            Err(Error::DriverError(DriverError::TlsNotSupported))
                if address.tls == TlsMode::Prefer =>
            {
                Conn::new(options)
            }
            outcome => outcome,
        };
        let mut connection = connected.map_err(explained)?;
        let packet_bytes: Option<usize> =
            connection.query_first("SELECT @@max_allowed_packet").map_err(explained)?;
        Ok(Self {
            connection,
            statement_bytes_max: packet_bytes.unwrap_or(usize::MAX) - PACKET_MARGIN,
        })
    }
}

fn explained(error: Error) -> io::Error {
    let reported = match error {
        Error::MySqlError(reported) => reported,
        other => {
            // Without the name of its variant, which the driver puts around it.
            let text = other.to_string();
            let cause =
                text.split_once(" { ").map_or(&*text, |(_, inner)| inner.trim_end_matches(" }"));
            let is_of_tls = cause.contains("certificate")
                || matches!(
                    other,
                    Error::TlsError(_) | Error::DriverError(DriverError::TlsNotSupported)
                );
            let is_of_file =
                matches!(&other, Error::IoError(error) if error.kind() == io::ErrorKind::NotFound);
            return match other.is_connectivity_error() && !is_of_tls && !is_of_file {
                true => outage(cause),
                false => refusal(cause, "check the URL's sslmode, sslrootcert, sslcert and sslkey"),
            };
        }
    };
    let cause = reported.message;
    match (reported.state.get(..2).unwrap_or_default(), reported.code) {
        // Bad data, a constraint or a trigger's `signal`; then a value cut short, of another type, or against a check.
        ("22" | "23" | "45", _) | (_, 1265 | 1366 | 3819) => refused_value(cause),
        // The connection or a deadlock; then too many clients, a lock's timeout, a replica, or a session that was ended.
        ("08" | "40" | "70", _) | (_, 1040 | 1205 | 1290 | 4031) => outage(cause),
        ("28", _) | (_, 3159) => refusal(cause, "correct the user, the password or sslmode"),
        (_, 1049) => refusal(cause, "create it, or correct its name"),
        (_, 1044 | 1142 | 1143) => {
            refusal(cause, "check the name, and grant the right to this user")
        }
        (_, 1146) => refusal_of_kind(io::ErrorKind::NotFound, cause, "check its name"),
        (_, 1021 | 1114) => refusal(cause, "make room"),
        _ => refusal(cause, "check the table and the server's log"),
    }
}

impl Connection for Mysql {
    fn dialect(&self) -> Dialect {
        Dialect::Mysql
    }

    fn name(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn literal(&self, text: &str) -> String {
        Value::from(text).as_sql(false)
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        // The server would close the connection.
        if statement.len() > self.statement_bytes_max {
            return Err(refused_value("it is larger than the server's max_allowed_packet"));
        }
        self.connection.query_drop(statement).map_err(explained)?;
        Ok(self.connection.affected_rows())
    }

    fn for_each_row(&mut self, query: &str, each: &mut RowHandler<'_>) -> Result<()> {
        for row in self.connection.query_iter(query).map_err(explained)? {
            let row = row.map_err(explained)?.unwrap();
            let texts = Vec::from_iter(row.iter().map(|value| match value {
                Value::Bytes(bytes) => Some(String::from_utf8_lossy(bytes)),
                _ => None,
            }));
            if !each(&Vec::from_iter(texts.iter().map(Option::as_deref))) {
                break;
            }
        }
        Ok(())
    }
}
