//! `linerate ship`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_results::Verdict;
use linerate_ship::{Job, ShipFlags};

use crate::terminal::ShipDisplay;

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ShipArguments {
    /// A TOML file with the flags below as its keys. Flags override them
    #[arg(value_name = "JOB")]
    file: Option<PathBuf>,
    #[command(flatten)]
    keys: ShipFlags,
}

pub fn ship(ShipArguments { file, keys }: ShipArguments) -> Result<Verdict> {
    let has_passed =
        linerate_ship::ship(&Job::new(file.as_deref(), keys)?, &mut ShipDisplay::start())?;
    Ok(if has_passed { Verdict::Pass } else { Verdict::Fail })
}
