//! The driver for PostgreSQL.

use std::error::Error as _;
use std::io::{self, Result, Write};
use std::path::Path;

use postgres::config::SslMode;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::Type;
use postgres::{Client, Config, Error, SimpleQueryMessage};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, CONNECT_TIMEOUT, SILENCE_MAX, process_environment};
use super::connection::{Connection, Dialect, Purpose, RowHandler, refused_value};
use super::postgres_defaults::{PORT, address_of};
use super::trust::{TlsMode, Trust};
use crate::error::{outage, refusal, with_sources};

/// Each transaction makes its own settings, since behind a pooler others use the same session. A long
/// wait for a lock becomes an outage, which is reported and has a time limit. The keepalives end the
/// transaction of a host that has died.
const SETTINGS: &str = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3; \
     SET LOCAL bytea_output = 'hex'; SET LOCAL lock_timeout = '10s'; SET LOCAL tcp_keepalives_idle = 30; \
     SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3";
/// The server takes a little under 1 GiB.
const STATEMENT_BYTES_MAX: usize = 512 << 20;

pub(super) struct Postgres(Client);

impl Postgres {
    pub(super) fn connect(url: &Path) -> Result<Self> {
        let address = address_of(url, &process_environment)?;
        let trust = Trust::of(&address)?;
        let mut config = config_of(&address)?;
        config
            .keepalives_idle(SILENCE_MAX / 2)
            .keepalives_interval(SILENCE_MAX / 6)
            .keepalives_retries(3)
            .tcp_user_timeout(SILENCE_MAX);
        config.ssl_mode(match trust.mode {
            TlsMode::Disable => SslMode::Disable,
            TlsMode::Prefer => SslMode::Prefer,
            TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => SslMode::Require,
        });
        let tls = MakeRustlsConnect::new(trust.tls()?.client_config());
        config.connect(tls).map(Self).map_err(explained)
    }
}

fn config_of(address: &Address) -> Result<Config> {
    // The driver reads these as libpq does.
    let names = ["hostaddr", "connect_timeout", "target_session_attrs", "channel_binding"];
    let pairs = names.into_iter().filter_map(|name| {
        Some(format!("{name}='{}' ", address.get(name)?.replace('\\', r"\\").replace('\'', r"\'")))
    });
    let mut config: Config = String::from_iter(pairs)
        .parse()
        .map_err(|error| refusal(with_sources(&error), "correct that parameter or its variable"))?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    for (number, host) in address.host().split(',').enumerate() {
        // TLS needs a name, and a socket's folder is none.
        let ip = config.get_hostaddrs().get(number).filter(|_| host.starts_with('/'));
        let name = ip.map_or_else(|| host.to_owned(), ToString::to_string);
        config.host(&name);
    }
    config.port(address.port(PORT)?);
    config.application_name(address.get("application_name").unwrap_or("linerate"));
    address.get("dbname").map(|database| config.dbname(database));
    address.get("user").map(|user| config.user(user));
    address.get("password").map(|password| config.password(password));
    address.get("options").map(|options| config.options(options));
    Ok(config)
}

fn explained(error: Error) -> io::Error {
    let Some(reported) = error.as_db_error() else {
        let cause = with_sources(&error);
        let is_of_network = error
            .source()
            .and_then(|source| source.downcast_ref::<io::Error>())
            .is_some_and(|source| source.kind() != io::ErrorKind::InvalidData);
        return match cause.as_str() {
            _ if cause.contains("password missing") => {
                refusal("it wants a password", "put it in ~/.pgpass, in PGPASSWORD or in the URL")
            }
            _ if error.is_closed() || is_of_network || cause.contains("timeout") => outage(cause),
            _ => refusal(cause, "check the port, and the URL's sslmode and sslrootcert"),
        };
    };
    let code = reported.code().code();
    let cause = reported.message();
    // By the class of its SQLSTATE.
    match (&code[..2], code) {
        // The connection, a deadlock, a lock, too many clients, a shutdown, a standby, or a session that idled too long.
        ("08" | "40", _)
        | (_, "55P03" | "53300" | "57P01" | "57P02" | "57P03" | "57P05" | "25006" | "25P03") => {
            outage(cause)
        }
        ("28", _) => refusal(cause, "correct the user, the password or sslmode"),
        (_, "3D000" | "3F000") => refusal(cause, "create it, or correct its name"),
        (_, "42501") if reported.routine() == Some("check_enable_rls") => refusal(
            cause,
            "give this user BYPASSRLS, or name a view of the part that is meant, whose owner is exempt from the policy",
        ),
        (_, "42501") => refusal(
            cause,
            "grant this user all of the table, or name a view of the part that is meant",
        ),
        (_, "42P10") => refusal(cause, "give the --latest-by column a unique index"),
        (_, "428C9") => {
            refusal(cause, "make that column GENERATED BY DEFAULT, or give it no --column")
        }
        (_, "53100") => refusal(cause, "make room"),
        // The statement, the transaction, or the server's resources, files or data.
        ("0A" | "25" | "26" | "3B" | "42" | "53" | "55" | "57" | "58" | "72" | "F0" | "HV", _)
        | (_, "XX001" | "XX002") => refusal(cause, "check the table and the server's log"),
        // Bad data and constraints have classes of their own, but a trigger or an extension's type
        // can refuse a value with any code.
        _ => refused_value(cause),
    }
}

impl Connection for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn name(&self, name: &str) -> String {
        escape_identifier(name)
    }

    fn literal(&self, text: &str) -> String {
        escape_literal(text)
    }

    fn statement_bytes_max(&self) -> usize {
        STATEMENT_BYTES_MAX
    }

    fn begin(&mut self, purpose: Purpose) -> Result<()> {
        let begin = match purpose {
            // A deferred constraint would fail the whole commit, and not one record.
            Purpose::Writing => {
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE"
            }
            // By that name, other exports know that they need not wait for it.
            Purpose::Snapshot => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL row_security = off; \
                 SET LOCAL application_name = 'linerate reading'"
            }
        };
        self.0.batch_execute(&format!("{begin}; {SETTINGS}")).map_err(explained)
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        if statement.contains('\0') {
            return Err(refused_value("PostgreSQL takes no NUL character in text"));
        }
        match self.0.simple_query(statement).map_err(explained)?.last() {
            Some(SimpleQueryMessage::CommandComplete(rows)) => Ok(*rows),
            _ => Ok(0),
        }
    }

    fn for_each_row(&mut self, query: &str, each: &mut RowHandler<'_>) -> Result<()> {
        // This prepares no named statement, which a pooler would leave on another session.
        let no_parameters = std::iter::empty::<(i32, Type)>();
        let mut rows = self.0.query_typed_raw(query, no_parameters).map_err(explained)?;
        while let Some(row) = rows.next().map_err(explained)? {
            let values: std::result::Result<Vec<_>, _> =
                (0..row.len()).map(|column| row.try_get(column)).collect();
            if !each(&values.map_err(explained)?) {
                break;
            }
        }
        Ok(())
    }

    fn copy(&mut self, statement: &str, fill: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut writer = self.0.copy_in(statement).map_err(explained)?;
        fill(&mut writer).map_err(|error| error.downcast().map_or_else(outage, explained))?;
        writer.finish().map(drop).map_err(explained)
    }
}
