//! The flags and the ending that `compare` and `ab` share.

use std::io::{self, Write};

use anyhow::Result;
use clap::{Args, ValueEnum};
use linerate_harness::scenario::gate::criterion;
use linerate_harness::scenario::how_compared;
use linerate_results::{Comparison, Criterion, Format, GateRules, Judgement, Verdict};
use linerate_settings::quantity::percentage;

#[derive(Args)]
pub struct GateArguments {
    /// How much worse a metric may get
    #[arg(long, default_value = "5%", value_parser = percentage)]
    threshold: f64,
    /// What decides, like consume, server-cpu, p99=20%, lag, group-rate or drain. May be repeated [default: those of a watched group, or else every metric]
    #[arg(long, value_name = "NAME[=THRESHOLD]", value_parser = criterion, value_delimiter = ',')]
    metric: Vec<Criterion>,
    /// The least that gives exit status 1
    #[arg(long, default_value = "worse", ignore_case = true)]
    fail_on: FailOn,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum FailOn {
    Worse,
    Inconclusive,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    Terminal,
    /// For a pull request
    Markdown,
    Junit,
    /// The new run, in version 1 of the Bencher Metric Format
    BencherV1,
    /// The same in version 0
    #[value(alias = "bencher-v0")]
    Bencher,
    /// For github-action-benchmark's customBiggerIsBetter: the new run's throughput
    GithubBigger,
    /// For its customSmallerIsBetter: latency and CPU
    GithubSmaller,
    /// Each metric of each trial
    Csv,
}

impl GateArguments {
    pub fn rules(&self) -> GateRules {
        let mut rules = GateRules::new(how_compared, self.threshold);
        rules.criteria = self.metric.clone();
        rules
    }

    pub fn verdict(&self, comparison: &Comparison) -> Verdict {
        match (comparison.judgement(), self.fail_on) {
            (Judgement::Worse, _) | (Judgement::Inconclusive, FailOn::Inconclusive) => {
                Verdict::Fail
            }
            _ => Verdict::Pass,
        }
    }
}

impl Output {
    pub fn print(self, comparison: &Comparison) -> Result<()> {
        let text = match self {
            Self::Terminal => comparison.render(Format::Terminal),
            Self::Markdown => comparison.render(Format::Markdown),
            Self::Junit => comparison.render(Format::Junit),
            Self::BencherV1 => comparison.to_bencher_v1(),
            Self::Bencher => comparison.render(Format::Bencher),
            Self::GithubBigger => comparison.render(Format::Github { is_more_better: true }),
            Self::GithubSmaller => comparison.render(Format::Github { is_more_better: false }),
            Self::Csv => comparison.to_csv(),
        };
        io::stdout().write_all(text.as_bytes())?;
        // What a program reads goes to a file, so the job's log gets the words.
        if !matches!(self, Self::Terminal | Self::Markdown) {
            let _ = writeln!(io::stderr(), "{}", comparison.notes().join("\n"));
        }
        Ok(())
    }
}
