//! `linerate profile`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use linerate_settings::quantity::Span;
use linerate_settings::{ClusterKeys, values};

use crate::terminal::print_profile;

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ProfileArguments {
    /// The topic to sample. Nothing is written to the cluster
    #[arg(long, value_name = "NAME", value_parser = values::topics)]
    topic: String,
    /// Where scenario.toml and rate.csv go
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How far back from the topic's last record to look
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = values::duration)]
    period: Span,
    /// Also keep the sampled records, and replay those in place of generated ones
    #[arg(long)]
    keep_samples: bool,
    #[command(flatten)]
    cluster: ClusterKeys,
}

pub fn profile(
    ProfileArguments { topic, out, period, keep_samples, cluster }: ProfileArguments,
) -> Result<()> {
    ensure!(!topic.contains(','), "a profile is of one topic; make one for each");
    let (cluster, ()) = cluster.resolve()?;
    let profile = linerate_harness::profile(&cluster, &topic, period.0, &out, keep_samples)?;
    print_profile(&topic, &profile, keep_samples);
    Ok(())
}
