//! `linerate compare`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use linerate_harness::run_folders::{took_turns, trials_in};
use linerate_harness::scenario::gate::{varied_key, with_followers};
use linerate_results::{
    Comparison, Format, Method, NamedResult, RunResult, Verdict, combine_trials, report,
};

use super::gate::{GateArguments, print};
use super::page::PageOut;

#[derive(Args)]
pub struct CompareArguments {
    /// A run's folder, or a folder of runs that are its trials
    base: PathBuf,
    /// The same, for what is to be judged
    new: PathBuf,
    /// The keys that are meant to differ, like linger,topic-config. `payloads` allows other records
    #[arg(long, value_name = "KEY,...", value_parser = varied_key, value_delimiter = ',')]
    vary: Vec<String>,
    #[command(flatten)]
    gate: GateArguments,
    #[arg(long, default_value = "terminal", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    page: PageOut,
}

pub fn compare(arguments: &CompareArguments) -> Result<Verdict> {
    let base = trials_in(&arguments.base)?;
    let new = trials_in(&arguments.new)?;
    ensure!(
        !base.iter().chain(&new).any(RunResult::is_only_watched),
        "a watch has no figures to compare; gate the application with `watch --slo lag=5s`"
    );
    let mut rules = arguments.gate.rules();
    rules.varied = with_followers(&arguments.vary);
    rules.method = if took_turns(&base, &new) { Method::Paired } else { Method::Independent };
    let named = |path: &Path, trials| {
        NamedResult::new(path.display().to_string(), combine_trials(trials).result)
    };
    let base = named(&arguments.base, base);
    let new = named(&arguments.new, new);
    let comparison = Comparison::new(&rules, &base, &new)?;
    print(&comparison, arguments.format)?;
    arguments.page.write(|| report::of_comparison(&comparison))?;
    Ok(arguments.gate.verdict(&comparison))
}
