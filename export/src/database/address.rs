//! A database's URL, taken apart. No message here quotes it, since it may hold a password.

use std::io::Result;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::refusal;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long without a sign of life from the server's host, the connection has failed.
pub(super) const SILENCE_MAX: Duration = Duration::from_secs(60);
const ESCAPE: &str = "write it like postgres://user:password@host:port/database, with a password's @, /, ?, # and % as %40, %2F, %3F, %23 and %25";

/// As in libpq's `sslmode` and MySQL's `ssl-mode`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TlsMode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// It holds a password, and so is not `Debug`.
#[derive(Default)]
pub(super) struct Address {
    /// With a `/` in front, it is a Unix socket, or for PostgreSQL the socket's folder.
    pub(super) host: String,
    pub(super) port: Option<u16>,
    pub(super) database: Option<String>,
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
    pub(super) tls: TlsMode,
    pub(super) authority: Option<PathBuf>,
    /// The client's certificate and its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

impl Address {
    pub(super) fn parse(url: &Path) -> Result<Self> {
        let not_valid = || refusal("the URL is not valid", ESCAPE);
        let url = Url::parse(&url.to_string_lossy()).map_err(|_| not_valid())?;
        // The start of a password would then have been taken for the host.
        if url.fragment().is_some()
            || url.path().contains('@')
            || url.query().is_some_and(|query| query.contains('@'))
        {
            return Err(not_valid());
        }
        let decode = |text: &str| {
            Some(percent_decode_str(text).decode_utf8_lossy().into_owned())
                .filter(|text| !text.is_empty())
        };
        let mut address = Self {
            host: url
                .host_str()
                .and_then(|host| decode(host.trim_matches(['[', ']'])))
                .unwrap_or("localhost".to_owned()),
            port: url.port(),
            database: decode(url.path().trim_matches('/')),
            user: decode(url.username()),
            password: url.password().and_then(decode),
            ..Self::default()
        };
        let (mut certificate, mut key, mut mode) = (None, None, None);
        for parameter in
            url.query().unwrap_or_default().split('&').filter(|parameter| !parameter.is_empty())
        {
            let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = decode(value);
            match name.to_lowercase().replace(['-', '_'], "").as_str() {
                "host" | "socket" => address.host = value.ok_or_else(not_valid)?,
                "port" => {
                    address.port =
                        Some(value.and_then(|port| port.parse().ok()).ok_or_else(not_valid)?)
                }
                "user" => address.user = value,
                "password" => address.password = value,
                "sslmode" => mode = Some(tls_mode(&value.unwrap_or_default())?),
                "sslrootcert" | "sslca" => address.authority = value.map(PathBuf::from),
                "sslcert" => certificate = value.map(PathBuf::from),
                "sslkey" => key = value.map(PathBuf::from),
                _ => {
                    return Err(refusal(
                        format!(
                            "the URL has the unknown parameter `{}`",
                            name.split(|c: char| !c.is_ascii_alphabetic() && c != '_')
                                .next()
                                .unwrap_or_default()
                        ),
                        "give only host, port, user, password, sslmode, sslrootcert, sslcert and sslkey",
                    ));
                }
            }
        }
        if certificate.is_some() != key.is_some() {
            return Err(refusal(
                "a client's certificate needs its key",
                "give both sslcert and sslkey",
            ));
        }
        address.identity = certificate.zip(key);
        // Whoever names an authority wants it checked.
        let is_system = address.authority.take_if(|path| path == Path::new("system")).is_some();
        address.tls = match mode.unwrap_or_default() {
            TlsMode::Disable => TlsMode::Disable,
            _ if is_system => TlsMode::VerifyFull,
            mode if address.authority.is_some() => mode.max(TlsMode::VerifyCa),
            mode => mode,
        };
        Ok(address)
    }

    /// Takes what the URL leaves out from these environment variables.
    pub(super) fn or_from_environment(self, user: &str, password: &str) -> Self {
        let variable = |name| std::env::var(name).ok();
        Self {
            user: self.user.or(variable(user)),
            password: self.password.or(variable(password)),
            ..self
        }
    }
}

fn tls_mode(typed: &str) -> Result<TlsMode> {
    Ok(match typed.to_lowercase().replace('_', "-").as_str() {
        "disable" | "disabled" => TlsMode::Disable,
        "allow" | "prefer" | "preferred" => TlsMode::Prefer,
        "require" | "required" => TlsMode::Require,
        "verify-ca" => TlsMode::VerifyCa,
        "verify-full" | "verify-identity" => TlsMode::VerifyFull,
        _ => {
            return Err(refusal(
                "the URL's sslmode is unknown",
                "give disable, prefer, require, verify-ca or verify-full",
            ));
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_either_database_s_client_reads_it() {
        let address = Address::parse(
            "mysql://ann:a@b%2F+@[::1]:3307/logs?ssl-mode=REQUIRED&ssl-ca=a+b.pem".as_ref(),
        )
        .unwrap();
        assert_eq!(
            (address.host.as_str(), address.port, address.database.as_deref()),
            ("::1", Some(3307), Some("logs"))
        );
        assert_eq!(
            (address.user.as_deref(), address.password.as_deref()),
            (Some("ann"), Some("a@b/+"))
        );
        assert_eq!((address.tls, address.authority), (TlsMode::VerifyCa, Some("a+b.pem".into())));
        let address = Address::parse("postgres:///logs?host=/run/postgresql".as_ref()).unwrap();
        assert_eq!((address.host.as_str(), address.tls), ("/run/postgresql", TlsMode::Prefer));
    }

    #[test]
    fn a_password_that_breaks_the_url_is_neither_sent_nor_shown() {
        for password in ["12/secret", "12?secret", "12#secret", "se/secret"] {
            let error = Address::parse(format!("postgres://ann:{password}@db/logs").as_ref())
                .err()
                .unwrap();
            assert_eq!(error.to_string(), "the URL is not valid");
        }
    }
}
