//! The kinds of place that `--to` and `--input` can name, and how their URLs are shown.

use std::path::Path;

use crate::error::{ExportError, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Folder,
    S3,
    Hdfs,
    Postgres,
    Mysql,
}

impl Backend {
    /// Fails for an unknown scheme, and for one whose cargo feature is off.
    pub fn of(location: &Path) -> Result<Self> {
        let Some(backend) = Self::named_by(location) else {
            return Err(ExportError::Definition(format!(
                "{} is a URL of an unknown kind; give a folder, or a URL that starts with s3://, hdfs://, postgres:// or mysql://",
                without_credentials(location)
            )));
        };
        let start =
            location.to_string_lossy().split_once(":/").map(|(start, _)| format!("{start}://"));
        if let Some(start) =
            start.filter(|start| backend != Self::named_by(start.as_ref()).unwrap_or(backend))
        {
            return Err(ExportError::Definition(format!(
                "--to has one slash where a URL has two; start it with {start}, or with ./ for a folder"
            )));
        }
        if backend.is_built() { Ok(backend) } else { Err(backend.not_built()) }
    }

    pub(crate) fn named_by(location: &Path) -> Option<Self> {
        let Some(scheme) = scheme_of(location) else { return Some(Self::Folder) };
        match scheme.to_ascii_lowercase().as_str() {
            "s3" | "s3a" => Some(Self::S3),
            "hdfs" => Some(Self::Hdfs),
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::Mysql),
            _ => None,
        }
    }

    /// For all but a folder, this is also its cargo feature.
    pub fn name(self) -> &'static str {
        ["folder", "s3", "hdfs", "postgres", "mysql"][self as usize]
    }

    pub fn is_database(self) -> bool {
        matches!(self, Self::Postgres | Self::Mysql)
    }

    fn is_built(self) -> bool {
        match self {
            Self::Folder => true,
            Self::S3 => cfg!(feature = "s3"),
            Self::Hdfs => cfg!(feature = "hdfs"),
            Self::Postgres => cfg!(feature = "postgres"),
            Self::Mysql => cfg!(feature = "mysql"),
        }
    }

    pub(crate) fn not_built(self) -> ExportError {
        let feature = self.name();
        ExportError::Definition(format!(
            "this linerate was built without {feature}://; in its source folder, run \
             `cargo install --locked --path . --features {feature}`"
        ))
    }
}

fn scheme_of(location: &Path) -> Option<&str> {
    let (scheme, _) = location.to_str()?.split_once("://")?;
    Some(scheme)
}

pub fn is_url(location: &Path) -> bool {
    scheme_of(location).is_some()
}

/// A path as it is, or a URL without its user, password and parameters. The URL need not be valid,
/// since a password with a stray `/` or `@` must not show either.
pub fn without_credentials(location: &Path) -> String {
    let text = location.to_string_lossy();
    let Some((scheme, rest)) = text.split_once("://") else { return text.into_owned() };
    let has_password = rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    match Backend::named_by(location) {
        // There `@` and `?` are ordinary characters of a path.
        Some(Backend::Hdfs) => return text.into_owned(),
        Some(Backend::S3) if !has_password => return text.into_owned(),
        _ => {}
    }
    let before_password =
        rest.to_ascii_lowercase().find("password=").map_or(rest, |at| &rest[..at]);
    let place = before_password.rsplit('@').next().and_then(|place| place.split('?').next());
    // Without its host, a login looks like a host and a port.
    let has_port_or_none = |place: &&str| {
        let host =
            place.split('/').next().and_then(|host| host.rsplit(']').next()).unwrap_or_default();
        host.split_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok())
    };
    format!("{scheme}://{}", place.filter(has_port_or_none).unwrap_or("..."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_shows_however_it_was_typed() {
        for (typed, shown) in [
            ("postgres://ann:secret@db:5432/logs?sslmode=require", "postgres://db:5432/logs"),
            ("postgres://ann:se/cr?e@t#@db/logs", "postgres://db/logs"),
            ("mysql://db/logs?user=ann&Password=se@cret", "mysql://db/logs"),
            ("jdbc:postgresql://db/logs?password=secret", "jdbc:postgresql://db/logs"),
            ("postgres://ann:secret/logs", "postgres://..."),
            ("postgres://[::1]:5432/logs", "postgres://[::1]:5432/logs"),
            ("s3://key:se/cret@lake/logs", "s3://lake/logs"),
            ("s3://lake/ann@home?", "s3://lake/ann@home?"),
            ("lake/ann:a@b", "lake/ann:a@b"),
        ] {
            assert_eq!(without_credentials(typed.as_ref()), shown);
        }
    }

    #[test]
    fn a_url_with_one_slash_is_not_taken_for_a_folder() {
        assert!(
            Backend::of("hdfs:/lake".as_ref())
                .unwrap_err()
                .to_string()
                .contains("start it with hdfs://")
        );
        assert!(["./hdfs:/lake", "06:/logs"].iter().all(|path| Backend::of(path.as_ref()).is_ok()));
    }

    #[test]
    fn a_build_without_a_backend_names_the_line_that_installs_it() {
        let error = Backend::named_by("PostgreSQL://db".as_ref()).unwrap().not_built().to_string();
        assert!(
            error.ends_with("`cargo install --locked --path . --features postgres`"),
            "{error}"
        );
        assert_eq!(Backend::of("s3://lake".as_ref()).is_ok(), cfg!(feature = "s3"));
    }
}
