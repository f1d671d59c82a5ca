//! Where a database is, and how to log in to it. No message here quotes a value, which may be a password.

use std::collections::BTreeMap;
use std::io::Result;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::refusal;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long without a sign of life from the server's host, the connection has failed.
pub(super) const SILENCE_MAX: Duration = Duration::from_secs(60);
const ESCAPE: &str = "write it like postgres://user:password@host:port/database, with a password's @, /, ?, # and % as %40, %2F, %3F, %23 and %25";

/// Looks up an environment variable.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A service often has no `HOME` or `USER`, so those fall back to the password file.
pub(super) fn process_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).or_else(|| match name {
        "HOME" => std::env::home_dir()?.into_os_string().into_string().ok(),
        #[cfg(feature = "postgres")]
        "USER" => whoami::username().ok(),
        _ => None,
    })
}

/// Parameters by libpq's names. It holds a password, and so is not `Debug`.
#[derive(Default)]
pub(super) struct Address(BTreeMap<String, String>);

impl Address {
    /// `known` are the parameters that the URL may have.
    pub(super) fn parse(url: &Path, known: &[&str]) -> Result<Self> {
        let not_valid = || refusal("the URL is not valid", ESCAPE);
        let url = Url::parse(&url.to_string_lossy()).map_err(|_| not_valid())?;
        // The start of a password would then have been taken for the host.
        if url.fragment().is_some()
            || url.path().contains('@')
            || url.query().is_some_and(|query| query.contains('@'))
        {
            return Err(not_valid());
        }
        let mut address = Self::default();
        let mut set = |name: &str, text: &str| {
            address.or(name, Some(percent_decode_str(text).decode_utf8_lossy().into_owned()))
        };
        let parameters = url.query().unwrap_or_default().rsplit('&');
        for parameter in parameters.filter(|parameter| !parameter.is_empty()) {
            let (typed, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let name = known_name(typed, known).ok_or_else(|| {
                let start = typed.split(|c: char| !c.is_ascii_alphabetic() && c != '_').next();
                refusal(
                    format!("the URL has the unknown parameter `{}`", start.unwrap_or_default()),
                    "give only those in docs/pipeline/databases.md, such as sslmode and sslrootcert",
                )
            })?;
            set(name, value);
        }
        set("host", url.host_str().unwrap_or_default().trim_matches(['[', ']']));
        set("port", &url.port().map(|port| port.to_string()).unwrap_or_default());
        set("dbname", url.path().trim_matches('/'));
        set("user", url.username());
        set("password", url.password().unwrap_or_default());
        Ok(address)
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Gives a parameter a value, unless it has one. An empty value is none.
    pub(super) fn or(&mut self, name: &str, value: Option<String>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.0.entry(name.to_owned()).or_insert(value);
        }
    }

    /// With a `/` in front, it is a Unix socket, or for PostgreSQL the socket's folder.
    pub(super) fn host(&self) -> &str {
        self.get("host").unwrap_or("localhost")
    }

    /// Whether the connection cannot leave this machine. PostgreSQL takes a list of hosts, and goes to
    /// `hostaddr` whatever the host is.
    pub(super) fn is_socket(&self) -> bool {
        self.get("hostaddr").is_none() && self.host().split(',').all(|host| host.starts_with('/'))
    }

    pub(super) fn port(&self, default: u16) -> Result<u16> {
        let port = self.get("port").map_or(Ok(default), str::parse);
        port.map_err(|_| refusal("the port is not valid", "give one number up to 65535"))
    }
}

/// Either database's spelling of a parameter is taken.
pub(super) fn known_name<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    let bare = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let wanted = match bare(typed).as_str() {
        "socket" => "host".to_owned(),
        "sslca" => "sslrootcert".to_owned(),
        "database" => "dbname".to_owned(),
        other => other.to_owned(),
    };
    known.iter().copied().find(|name| bare(name) == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [&str; 3] = ["host", "sslmode", "sslrootcert"];

    #[test]
    fn a_url_is_read_as_either_database_s_client_reads_it() {
        let url = "mysql://ann:a@b%2F+@[::1]:3307/logs?ssl-mode=REQUIRED&ssl-ca=a+b.pem";
        let address = Address::parse(url.as_ref(), &KNOWN).unwrap();
        let names = ["host", "port", "dbname", "user", "password", "sslmode", "sslrootcert"];
        assert_eq!(
            names.map(|name| address.get(name).unwrap()),
            ["::1", "3307", "logs", "ann", "a@b/+", "REQUIRED", "a+b.pem"]
        );
        let address = Address::parse("postgres://db/logs?host=/run/pg".as_ref(), &KNOWN).unwrap();
        assert_eq!(address.host(), "/run/pg");
        assert_eq!(address.get("user"), None);
    }

    #[test]
    fn a_password_that_breaks_the_url_is_neither_sent_nor_shown() {
        for password in ["12/secret", "12?secret", "12#secret", "se/secret"] {
            let url = format!("postgres://ann:{password}@db/logs");
            let error = Address::parse(url.as_ref(), &KNOWN).err().unwrap();
            assert_eq!(error.to_string(), "the URL is not valid");
        }
    }
}
