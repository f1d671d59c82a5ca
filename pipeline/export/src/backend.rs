//! The kinds of place that `--to` and `--input` can name.

use std::path::Path;

use linerate_settings::{scheme_of, without_credentials};

use crate::error::{ExportError, Result};

// A branch behind one of these is left out of a build that could never take it, which saves time.
pub(crate) const HAS_STORES: bool = cfg!(any(feature = "s3", feature = "hdfs"));
pub(crate) const HAS_DATABASES: bool = cfg!(feature = "sql");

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
        match self {
            Self::Folder => "folder",
            Self::S3 => "s3",
            Self::Hdfs => "hdfs",
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
        }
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

#[cfg(test)]
mod tests {
    use super::*;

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
