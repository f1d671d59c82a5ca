//! The driver for MySQL and MariaDB.

use std::io::{self, Result};
use std::path::Path;

use mysql::prelude::Queryable;
use mysql::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts, Value};

use super::address::{Address, CONNECT_TIMEOUT, SILENCE_MAX, process_environment};
use super::connection::{Connection, Dialect, Purpose, RowHandler, refused_value};
use super::mysql_defaults::{CLEARTEXT, PORT, address_of, is_on, option_files};
use super::mysql_tunnel::through_tunnel;
use super::trust::{TlsMode, Trust};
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
/// MySQL sorts whole rows, and fails unless 15 of the longest fit into its buffer. It allocates only
/// what it uses. MariaDB allocates all of it, does not need it, and passes over this comment.
const ROOM_TO_SORT: &str = "/*!80012 SET SESSION sort_buffer_size = 268435456 */";
/// What a packet needs beside its statement, and some more.
const PACKET_MARGIN: usize = 64;

pub(super) struct Mysql {
    connection: Conn,
    statement_bytes_max: usize,
}

impl Mysql {
    pub(super) fn connect(url: &Path) -> Result<Self> {
        let address = address_of(url, &option_files(&process_environment), &process_environment)?;
        let trust = Trust::of(&address)?;
        let port = address.port(PORT)?;
        let options = login_options(&address);
        let at_socket = |path: &Path| {
            Conn::new(options.clone().socket(Some(path.to_string_lossy()))).map_err(explained)
        };
        let mut connection = match trust.mode {
            _ if address.is_socket() => at_socket(address.host().as_ref())?,
            TlsMode::VerifyCa | TlsMode::VerifyFull => {
                through_tunnel(address.host(), port, &trust.tls()?, at_socket)?
            }
            _ => connect_unverified(
                options.ip_or_hostname(Some(address.host())).tcp_port(port),
                trust,
            )?,
        };
        let packet_bytes: Option<usize> =
            connection.query_first("SELECT @@max_allowed_packet").map_err(explained)?;
        Ok(Self {
            connection,
            statement_bytes_max: packet_bytes.unwrap_or(usize::MAX) - PACKET_MARGIN,
        })
    }
}

fn login_options(address: &Address) -> OptsBuilder {
    OptsBuilder::new()
        .prefer_socket(false)
        .db_name(address.get("dbname"))
        .user(address.get("user"))
        .pass(address.get("password"))
        .enable_cleartext_plugin(address.get(CLEARTEXT).is_some_and(is_on))
        .init(SESSION.to_vec())
}

fn connect_unverified(options: OptsBuilder, trust: Trust) -> Result<Conn> {
    let options = options
        .tcp_connect_timeout(Some(CONNECT_TIMEOUT))
        .tcp_keepalive_time_ms(Some(SILENCE_MAX.as_millis() as u32 / 2))
        .tcp_keepalive_probe_interval_secs(Some(SILENCE_MAX.as_secs() as u32 / 6))
        .tcp_keepalive_probe_count(Some(3))
        .tcp_user_timeout_ms(Some(SILENCE_MAX.as_millis() as u32));
    let identity = trust.identity.map(|(certificate, key)| ClientIdentity::new(certificate, key));
    let tls =
        SslOpts::default().with_client_identity(identity).with_danger_accept_invalid_certs(true);
    match Conn::new(options.clone().ssl_opts((trust.mode != TlsMode::Disable).then_some(tls))) {
        Err(Error::DriverError(DriverError::TlsNotSupported)) if trust.mode == TlsMode::Prefer => {
            Conn::new(options)
        }
        outcome => outcome,
    }
    .map_err(explained)
}

/// For an error that the server did not report.
fn explained_by_driver(error: Error) -> io::Error {
    const TLS_CURE: &str = "check the URL's sslmode, sslrootcert, sslcert and sslkey";
    // Without the name of its variant, which the driver puts around it.
    let text = error.to_string();
    let cause = text.split_once(" { ").map_or(&*text, |(_, inner)| inner.trim_end_matches(" }"));
    let cure = match &error {
        Error::DriverError(DriverError::CleartextPluginDisabled) => {
            "add enable-cleartext-plugin=1 to the URL, with sslmode=verify-full"
        }
        Error::DriverError(DriverError::UnknownAuthPlugin(name))
            if name == "mysql_clear_password" =>
        {
            "add enable-cleartext-plugin=1 to the URL, with sslmode=verify-full"
        }
        Error::DriverError(
            DriverError::UnknownAuthPlugin(_) | DriverError::OldMysqlPasswordDisabled,
        ) => "use an account with caching_sha2_password or mysql_native_password",
        Error::DriverError(DriverError::UnsupportedProtocol(_) | DriverError::Protocol41NotSet) => {
            "check the port"
        }
        Error::DriverError(DriverError::PacketTooLarge) => "raise the server's max_allowed_packet",
        Error::TlsError(_) | Error::DriverError(DriverError::TlsNotSupported) => TLS_CURE,
        Error::IoError(error) if error.kind() == io::ErrorKind::NotFound => TLS_CURE,
        _ if error.is_connectivity_error() && !cause.to_lowercase().contains("certificate") => {
            return outage(cause);
        }
        _ => TLS_CURE,
    };
    refusal(cause, cure)
}

fn explained(error: Error) -> io::Error {
    let Error::MySqlError(reported) = error else { return explained_by_driver(error) };
    let cause = reported.message;
    match (reported.state.get(..2).unwrap_or_default(), reported.code) {
        // Bad data, a constraint or a trigger's `signal`; then a value cut short, of another type, or against a check.
        ("22" | "23" | "45", _) | (_, 1265 | 1366 | 3819) => refused_value(cause),
        // The connection or a deadlock; then too many clients, a lock's timeout, a replica, or a session that was ended.
        ("08" | "40" | "70", _) | (_, 1040 | 1205 | 1290 | 1836 | 4031) => outage(cause),
        ("28", _) | (_, 3159) => refusal(cause, "correct the user, the password or sslmode"),
        (_, 1049) => refusal(cause, "create it, or correct its name"),
        (_, 1044 | 1142 | 1143) => {
            refusal(cause, "check the name, and grant the right to this user")
        }
        (_, 1227) => {
            refusal_of_kind(io::ErrorKind::PermissionDenied, cause, "grant that right to this user")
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

    fn statement_bytes_max(&self) -> usize {
        self.statement_bytes_max
    }

    fn begin(&mut self, purpose: Purpose) -> Result<()> {
        let statements: &[&str] = match purpose {
            Purpose::Writing => &["BEGIN"],
            Purpose::Snapshot => &[
                ROOM_TO_SORT,
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
                "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
            ],
        };
        statements.iter().try_for_each(|statement| self.execute(statement).map(drop))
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
