//! `linerate compare`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use linerate_config::how_compared;
use linerate_config::quantity::percentage;
use linerate_harness::run_folders::{took_turns, trials_in};
use linerate_results::{Comparison, Judgement, ResultFile, Verdict, report};

use super::page::PageOut;
use crate::terminal::tell;

#[derive(Args)]
pub struct CompareArguments {
    /// A run's folder, or a folder of runs that are its trials
    base: PathBuf,
    /// The same, for what is to be judged
    new: PathBuf,
    /// How much worse a metric may get
    #[arg(long, default_value = "5%", value_parser = percentage)]
    threshold: f64,
    /// The least that gives exit status 1
    #[arg(long, default_value = "worse", ignore_case = true)]
    fail_on: FailOn,
    #[arg(long, default_value = "terminal", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    page: PageOut,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FailOn {
    Worse,
    Inconclusive,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Terminal,
    /// For a pull request
    Markdown,
    Junit,
    /// Bencher Metric Format, of the new run
    Bencher,
    /// For github-action-benchmark's customBiggerIsBetter: the new run's throughput
    GithubBigger,
    /// For its customSmallerIsBetter: latency and CPU
    GithubSmaller,
}

pub fn compare(arguments: &CompareArguments) -> Result<Verdict> {
    let (base, new) = (trials_in(&arguments.base)?, trials_in(&arguments.new)?);
    let is_paired = took_turns(&base, &new);
    let [base, new] = [base, new].map(|runs| ResultFile::of_trials(runs).1);
    let comparison = Comparison::by(how_compared, &base, &new, arguments.threshold, is_paired)?
        .noting_io(&base, &new);
    let format = match arguments.format {
        Format::Terminal => linerate_results::Format::Terminal,
        Format::Markdown => linerate_results::Format::Markdown,
        Format::Junit => linerate_results::Format::Junit,
        Format::Bencher => linerate_results::Format::Bencher,
        Format::GithubBigger => linerate_results::Format::Github { is_more_better: true },
        Format::GithubSmaller => linerate_results::Format::Github { is_more_better: false },
    };
    io::stdout().write_all(comparison.render(format).as_bytes())?;
    // The formats for programs have no place for them.
    if !matches!(arguments.format, Format::Terminal | Format::Markdown) {
        comparison.warnings().iter().for_each(|warning| tell("warning", warning));
    }
    arguments.page.write(|| report::of_comparison(&comparison))?;
    Ok(match (comparison.judgement(), arguments.fail_on) {
        (Judgement::Worse, _) | (Judgement::Inconclusive, FailOn::Inconclusive) => Verdict::Fail,
        _ => Verdict::Pass,
    })
}
