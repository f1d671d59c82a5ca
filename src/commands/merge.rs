//! `linerate merge`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_results::Verdict;

use crate::terminal::Terminal;

#[derive(Args)]
pub struct MergeArguments {
    /// Every worker's folder, or one folder that holds them
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// Where result.json, report.html and latency.hlog go [default: runs/TIME-NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn merge(MergeArguments { runs, out }: MergeArguments) -> Result<Verdict> {
    linerate_harness::merge(&runs, out, &Terminal)
}
