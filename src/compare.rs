//! `linerate compare`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use linerate_results::{Comparison, Judgement, ResultFile, Verdict, report, unlike_keys};

use crate::page::PageOut;
use crate::quantity::percentage;
use crate::run_folders::runs_in;
use crate::tell;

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
    let compare = if took_turns(&base, &new) { Comparison::of_pairs } else { Comparison::new };
    let [base, new] = [base, new].map(|runs| ResultFile::of_trials(runs).1);
    let comparison = compare(&base, &new, arguments.threshold)?.noting_io(&base, &new);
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

/// Whether both runs of each pair began before either of the next.
fn took_turns(base: &[ResultFile], new: &[ResultFile]) -> bool {
    let pairs = Vec::from_iter(base.iter().zip(new).map(|(a, b)| [&a.started_at, &b.started_at]));
    base.len() == new.len()
        && base.iter().chain(new).all(|run| run.trials.is_empty())
        && pairs.windows(2).all(|two| two[0].iter().max() < two[1].iter().min())
}

/// Oldest first.
fn trials_in(folder: &Path) -> Result<Vec<ResultFile>> {
    let Some(inside) = runs_in(folder) else { return Ok(vec![ResultFile::load(folder)?]) };
    let mut runs = inside.iter().map(|run| ResultFile::load(run)).collect::<Result<Vec<_>, _>>()?;
    for (run, path) in runs.iter().zip(&inside) {
        let keys = unlike_keys(&runs[0], run).join(", ");
        ensure!(
            keys.is_empty(),
            "{} differs from the runs beside it in {keys}; keep one scenario's trials in a folder",
            path.display()
        );
    }
    runs.sort_by(|a, b| a.started_at.cmp(&b.started_at));
    Ok(runs)
}
