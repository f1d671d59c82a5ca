//! Whether a connection must use TLS, and whom it then trusts.

use std::io::Result;
use std::path::{Path, PathBuf};

use linerate_client::{Identity, Store, Tls};

use super::address::Address;
use crate::error::refusal;

/// As in libpq's `sslmode` and MySQL's `ssl-mode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TlsMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl TlsMode {
    pub(super) fn of(address: &Address) -> Result<Self> {
        let typed = address.get("sslmode").unwrap_or("prefer");
        Ok(match typed.to_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" => Self::Disable,
            "allow" | "prefer" | "preferred" => Self::Prefer,
            "require" | "required" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" | "verify-identity" => Self::VerifyFull,
            _ => {
                return Err(refusal(
                    "its sslmode is unknown",
                    "give disable, prefer, require, verify-ca or verify-full",
                ));
            }
        })
    }

    pub(super) fn can_apply_to(address: &Address) -> Result<bool> {
        Ok(Self::of(address)? != Self::Disable && !address.is_socket())
    }
}

#[derive(Debug)]
pub(super) struct Trust {
    pub(super) mode: TlsMode,
    /// The only one that is trusted. Without it, `VerifyFull` trusts the system's.
    authority: Option<PathBuf>,
    /// The client's certificate and its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

impl Trust {
    pub(super) fn of(address: &Address) -> Result<Self> {
        let path = |name| address.get(name).map(PathBuf::from);
        if path("sslcert").is_some() != path("sslkey").is_some() {
            return Err(refusal(
                "a client's certificate needs its key",
                "give both sslcert and sslkey",
            ));
        }
        let mut authority = path("sslrootcert");
        let is_system = authority.take_if(|path| path == Path::new("system")).is_some();
        // Whoever names an authority wants it checked.
        let mode = match TlsMode::of(address)? {
            _ if address.is_socket() => TlsMode::Disable,
            TlsMode::Disable => TlsMode::Disable,
            _ if is_system => TlsMode::VerifyFull,
            mode if authority.is_some() => mode.max(TlsMode::VerifyCa),
            // Anyone can get a certificate for some name from one of the system's authorities.
            TlsMode::VerifyCa => {
                return Err(refusal(
                    "verify-ca has no authority to check against",
                    "name its file in sslrootcert, or use verify-full",
                ));
            }
            mode => mode,
        };
        Ok(Self { mode, authority, identity: path("sslcert").zip(path("sslkey")) })
    }

    pub(super) fn tls(&self) -> Result<Tls> {
        const CURE: &str = "give sslrootcert, sslcert and sslkey as PEM files";
        let load = |path: &Path| {
            let bytes = std::fs::read(path)
                .map_err(|cause| refusal(format!("{}: {cause}", path.display()), CURE))?;
            Result::Ok(Store { name: path.display().to_string(), bytes, password: String::new() })
        };
        let identity = self.identity.as_ref().filter(|_| self.mode != TlsMode::Disable);
        let identity = identity.map(|(certificates, key)| {
            Result::Ok(Identity { certificates: load(certificates)?, key: load(key)? })
        });
        match self.mode {
            TlsMode::VerifyCa | TlsMode::VerifyFull => Tls::new(
                self.authority.as_deref().map(load).transpose()?,
                identity.transpose()?,
                self.mode == TlsMode::VerifyFull,
            ),
            _ => Tls::trusting_anyone(identity.transpose()?),
        }
        .map_err(|error| refusal(error.to_string().split("; ").next().unwrap_or_default(), CURE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_s_authorities_count_only_with_a_check_of_the_name() {
        let mode = |query: &str| {
            let url = format!("postgres://db/logs?{query}");
            let address = Address::parse(url.as_ref(), &["sslmode", "sslrootcert"]).unwrap();
            Trust::of(&address).ok().map(|trust| trust.mode)
        };
        assert_eq!(mode(""), Some(TlsMode::Prefer));
        assert_eq!(mode("sslmode=require&sslrootcert=ca.pem"), Some(TlsMode::VerifyCa));
        assert_eq!(mode("sslmode=verify-ca&sslrootcert=system"), Some(TlsMode::VerifyFull));
        assert_eq!(mode("sslmode=verify-ca"), None);
    }

    #[test]
    fn tls_is_left_out_only_if_no_connection_can_use_the_network() {
        let mode = |query: &str| {
            let url = format!("postgres:///logs?sslmode=verify-full&{query}");
            let address = Address::parse(url.as_ref(), &["sslmode", "host", "hostaddr"]).unwrap();
            Trust::of(&address).unwrap().mode
        };
        assert_eq!(mode("host=/run/postgresql,/tmp"), TlsMode::Disable);
        assert_eq!(mode("host=/run/postgresql,db"), TlsMode::VerifyFull);
        assert_eq!(mode("host=/run/postgresql&hostaddr=127.0.0.1"), TlsMode::VerifyFull);
    }
}
