//! `--out`, for the commands whose answer can also be a page.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use linerate_results::{REPORT_FILE, RESULT_FILE, ResultError, write_whole};

use crate::terminal::tell;

#[derive(Args)]
pub struct PageOut {
    /// Also write a page to send: NAME.html, or a folder for report.html
    #[arg(long, value_name = "FILE|DIR")]
    out: Option<PathBuf>,
}

impl PageOut {
    pub fn write(&self, page: impl FnOnce() -> String) -> Result<()> {
        if let Some(out) = &self.out {
            tell("report", &write_page(out, &page())?.display());
        }
        Ok(())
    }
}

/// Returns the file's path.
pub fn write_page(out: &Path, page: &str) -> Result<PathBuf> {
    let is_file = out.extension().is_some_and(|ending| {
        ending.eq_ignore_ascii_case("html") || ending.eq_ignore_ascii_case("htm")
    });
    anyhow::ensure!(
        is_file || !out.join(RESULT_FILE).exists(),
        "{} is a run's folder, and has its own report; give --out a file like page.html",
        out.display()
    );
    let path = if is_file { out.to_owned() } else { out.join(REPORT_FILE) };
    fs::create_dir_all(path.with_file_name(""))
        .map_err(|cause| ResultError::Write { path: path.clone(), cause })?;
    write_whole(&path, page)?;
    Ok(path)
}
