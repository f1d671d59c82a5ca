//! An input of the pipeline: a file's name, or a pattern like `logs/*.gz`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::key_value::KeyValue;
use crate::location::is_url;

#[derive(Debug, Clone, PartialEq)]
pub struct FilePattern(pub PathBuf);

impl From<OsString> for FilePattern {
    fn from(text: OsString) -> Self {
        Self(text.into())
    }
}

impl FilePattern {
    /// For a pattern that is listed again and again, where a mistake would only match nothing.
    pub fn check(&self) -> Result<()> {
        let pattern = &self.0;
        ensure!(
            !pattern.is_dir(),
            "{0} is a folder; give its files, like '{0}/*.log'",
            pattern.display()
        );
        match glob::Pattern::new(&pattern.to_string_lossy()) {
            Err(error) if !pattern.exists() => Err(anyhow!(
                "{} is not a pattern: {}; write it like 'logs/*.log'",
                pattern.display(),
                error.msg
            )),
            _ => Ok(()),
        }
    }
}

impl KeyValue for FilePattern {
    fn to_json(&self) -> Value {
        self.0.to_json()
    }

    fn resolve_path(&mut self, file: &Path) {
        if is_url(&self.0) {
            return;
        }
        let literal = file.with_file_name(&self.0);
        // The folder's name is no part of a pattern.
        let escaped = PathBuf::from(glob::Pattern::escape(&file.to_string_lossy()));
        self.0 = if literal.exists() { literal } else { escaped.with_file_name(&self.0) };
    }
}
