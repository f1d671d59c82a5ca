//! The driver for PostgreSQL.

use std::error::Error as _;
use std::io::{self, Result, Write};
use std::path::Path;

use linerate_client::{Identity, Store, Tls};
use postgres::config::SslMode;
use postgres::fallible_iterator::FallibleIterator;
use postgres::{Client, Config, Error, SimpleQueryMessage};
use postgres_protocol::escape::{escape_identifier, escape_literal};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, CONNECT_TIMEOUT, SILENCE_MAX, TlsMode};
use super::connection::{Connection, Dialect, RowHandler, refused_value};
use crate::error::{outage, refusal, with_sources};

/// A long wait for a lock becomes an outage, which is reported and has a time limit. The keepalives
/// end the transaction of a host that has died.
const SESSION: &str = "SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3; \
                       SET default_transaction_isolation = 'read committed'; SET lock_timeout = '10s'; \
                       SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";

pub(super) struct Postgres(Client);

impl Postgres {
    pub(super) fn connect(address: Address) -> Result<Self> {
        let address = address.or_from_environment("PGUSER", "PGPASSWORD");
        let mut config = Config::new();
        config.host(&address.host).application_name("linerate").connect_timeout(CONNECT_TIMEOUT);
        config
            .keepalives_idle(SILENCE_MAX / 2)
            .keepalives_interval(SILENCE_MAX / 6)
            .keepalives_retries(3)
            .tcp_user_timeout(SILENCE_MAX);
        address.port.map(|port| config.port(port));
        address.database.as_ref().map(|database| config.dbname(database));
        address.user.as_ref().map(|user| config.user(user));
        address.password.as_ref().map(|password| config.password(password));
        config.ssl_mode(match address.tls {
            _ if address.host.starts_with('/') => SslMode::Disable,
            TlsMode::Disable => SslMode::Disable,
            TlsMode::Prefer => SslMode::Prefer,
            TlsMode::Require | TlsMode::VerifyCa | TlsMode::VerifyFull => SslMode::Require,
        });
        let mut client = config
            .connect(MakeRustlsConnect::new(tls(&address)?.client_config()))
            .map_err(explained)?;
        client.batch_execute(SESSION).map_err(explained)?;
        Ok(Self(client))
    }
}

fn tls(address: &Address) -> Result<Tls> {
    const CURE: &str = "give sslrootcert, sslcert and sslkey as PEM files";
    let load = |path: &Path| {
        let bytes = std::fs::read(path)
            .map_err(|cause| refusal(format!("{}: {cause}", path.display()), CURE))?;
        Result::Ok(Store { name: path.display().to_string(), bytes, password: String::new() })
    };
    let identity = address.identity.as_ref().map(|(certificates, key)| {
        Result::Ok(Identity { certificates: load(certificates)?, key: load(key)? })
    });
    match address.tls {
        TlsMode::VerifyCa | TlsMode::VerifyFull => Tls::new(
            address.authority.as_deref().map(load).transpose()?,
            identity.transpose()?,
            address.tls == TlsMode::VerifyFull,
        ),
        _ => Tls::trusting_anyone(identity.transpose()?),
    }
    .map_err(|error| refusal(error.to_string().split("; ").next().unwrap_or_default(), CURE))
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
                refusal("it wants a password", "put it in PGPASSWORD or in the URL")
            }
            _ if error.is_closed() || is_of_network || cause.contains("timeout") => outage(cause),
            _ => refusal(cause, "check the port, and the URL's sslmode and sslrootcert"),
        };
    };
    let (code, cause) = (reported.code().code(), reported.message());
    // By the class of its SQLSTATE.
    match (&code[..2], code) {
        // Two rows with one key, bad data, a constraint, a value too large for an index, or a trigger's `raise`.
        ("21" | "22" | "23" | "54", _) | (_, "P0001") => refused_value(cause),
        // The connection, a deadlock, a lock, too many clients, a shutdown, a standby, or a session that idled too long.
        ("08" | "40", _)
        | (_, "55P03" | "53300" | "57P01" | "57P02" | "57P03" | "57P05" | "25006" | "25P03") => {
            outage(cause)
        }
        ("28", _) => refusal(cause, "correct the user, the password or sslmode"),
        (_, "3D000" | "3F000") => refusal(cause, "create it, or correct its name"),
        (_, "42501") => refusal(cause, "grant the right to this user"),
        (_, "42P10") => refusal(cause, "give the --latest-by column a unique index"),
        (_, "428C9") => {
            refusal(cause, "make that column GENERATED BY DEFAULT, or give it no --column")
        }
        (_, "53100") => refusal(cause, "make room"),
        _ => refusal(cause, "check the table and the server's log"),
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
        let mut rows = self.0.query_raw(query, [0; 0]).map_err(explained)?;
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
