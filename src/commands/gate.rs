//! The flags, the output and the verdict that `compare` and `ab` share.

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

impl GateArguments {
    pub fn rules(&self) -> GateRules {
        GateRules { criteria: self.metric.clone(), ..GateRules::new(how_compared, self.threshold) }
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

pub fn print(comparison: &Comparison, format: Format) -> Result<()> {
    io::stdout().write_all(comparison.render(format).as_bytes())?;
    // A format for programs is redirected to a file, so the job's log gets the explanation.
    if !matches!(format, Format::Terminal | Format::Markdown) {
        let _ = writeln!(io::stderr(), "{}", comparison.notes().join("\n"));
    }
    Ok(())
}
