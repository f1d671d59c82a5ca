//! `linerate ship`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use linerate_config::{ShipJob, ShipKeys};
use linerate_harness::host_name;
use linerate_results::Verdict;

use crate::terminal::ShipDisplay;

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ShipArguments {
    /// A TOML file with the flags below as its keys. Flags override them
    #[arg(value_name = "JOB")]
    file: Option<PathBuf>,
    #[command(flatten)]
    keys: ShipKeys,
}

pub fn ship(ShipArguments { file, keys }: ShipArguments) -> Result<Verdict> {
    linerate_harness::ship(
        &ShipJob::new(file.as_deref(), keys, host_name())?,
        &mut ShipDisplay::start(),
    )
}
