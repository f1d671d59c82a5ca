//! `linerate check`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_ingest::boot_id;
use linerate_metrics::units::{count, printable};
use linerate_results::Verdict;
use linerate_ring::Ring;
use linerate_storage::{Checker, Condition, Totals};

const CURE: &str = "Restore the files from a backup, or add --repair.";

#[derive(Args)]
pub struct CheckArguments {
    /// The data directory of a server that is stopped
    #[arg(value_name = "DIR")]
    data_dir: PathBuf,
    /// Copy damaged bytes to DIR/damaged, and have readers go past the records that they held
    #[arg(long)]
    repair: bool,
}

pub fn check(CheckArguments { data_dir, repair }: CheckArguments) -> Result<Verdict> {
    let mut checker = Checker::open(&data_dir, Ring::new(None)?, boot_id(), repair)?;
    let outcome = checker.check().map(conclude);
    let conclusion = outcome.as_ref().ok().map(|(_, conclusion)| conclusion);
    // The exit status says it all, so a closed pipe loses little.
    let mut lines = checker.findings().iter().chain(conclusion);
    let _ = lines.try_for_each(|line| writeln!(io::stdout(), "{}", printable(line)));
    Ok(outcome?.0)
}

fn conclude(condition: Condition) -> (Verdict, String) {
    let readable = |Totals { records, segments, .. }| {
        format!("{} records in {} segments can be read", count(records), count(segments))
    };
    match condition {
        Condition::Sound(totals) => (Verdict::Pass, format!("SOUND: {}.", readable(totals))),
        Condition::Repaired(totals) => (
            Verdict::Pass,
            format!("REPAIRED: {}, and {} are written off.", readable(totals), count(totals.lost)),
        ),
        Condition::Damaged(totals) => (
            Verdict::Fail,
            format!("DAMAGED: {}, and {} cannot. {CURE}", readable(totals), count(totals.lost)),
        ),
        Condition::WithoutCatalog => {
            (Verdict::Fail, format!("DAMAGED: no record can be read without the catalog. {CURE}"))
        }
    }
}
