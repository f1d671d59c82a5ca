//! The commands, and which keys each takes.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Parser, Subcommand};

use crate::compare::CompareArguments;
use crate::plan::PlanArguments;
use crate::scenario::{
    self, Bound, GeneralKeys, Keys, LoadKeys, ReadKeys, Role, Scenario, ServerKeys,
};
use crate::serve::ServeArguments;

/// Measures how fast logs go through the Kafka protocol, and verifies every record.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 pass; 1 a fault, a missed goal, a regression, or interrupted; 2 it could not run."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Produce, consume, verify and report. Starts its own server unless given --brokers
    #[command(after_help = "Examples:\n  linerate run\n  linerate run line-rate --consumers 0\n  \
        linerate run --payload-file access.log --producers 1000 --rate 100000/s")]
    Run(RunArguments),
    /// Run the log server
    Serve(ServeArguments),
    /// Send stamped records to a topic
    Produce(ProduceArguments),
    /// Read and verify a topic, by default from its start to its current end
    Consume(ConsumeArguments),
    /// Judge whether NEW is slower than BASE, against the noise between their trials
    #[command(after_help = "Example:\n  linerate run latency --repeat 5 --out base\n  \
        linerate run latency --repeat 5 --out new\n  linerate compare base new")]
    Compare(CompareArguments),
    /// Work out the nodes, partitions and consumers for a load, from a run
    #[command(
        after_help = "Example:\n  linerate plan found --ingest 7TB/day --peak 3 --keep 7d --consumer-groups 2"
    )]
    Plan(PlanArguments),
}

const SCENARIO_HELP: &str = "quick, front-ends, line-rate, latency, single-consumer, a TOML file, or an OpenMessaging workload in YAML. Flags override its keys";

#[derive(Args)]
#[command(args_override_self = true)]
pub struct RunArguments {
    #[arg(default_value = scenario::DEFAULT, help = SCENARIO_HELP)]
    scenario: PathBuf,
    #[command(flatten)]
    keys: Keys,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ProduceArguments {
    #[arg(default_value = scenario::DEFAULT, help = SCENARIO_HELP)]
    scenario: PathBuf,
    #[command(flatten)]
    general: GeneralKeys,
    #[command(flatten)]
    load: LoadKeys,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ConsumeArguments {
    #[arg(default_value = scenario::DEFAULT, help = SCENARIO_HELP)]
    scenario: PathBuf,
    /// The folder of the run that produced the records. What it had acknowledged must be there
    #[arg(long, value_name = "RUN")]
    expect: Option<PathBuf>,
    /// In each partition: an offset, or a time like 2026-01-13T06:00:00Z or '1h ago' [default: start]
    #[arg(long, value_name = "OFFSET|TIME")]
    from: Option<Bound>,
    /// The first offset or time that is left out [default: end]
    #[arg(long, value_name = "OFFSET|TIME")]
    until: Option<Bound>,
    #[command(flatten)]
    general: GeneralKeys,
    #[command(flatten)]
    read: ReadKeys,
}

impl RunArguments {
    pub fn scenario(self) -> Result<Scenario> {
        let has_server_flags = self.keys.server != ServerKeys::default();
        let scenario = Scenario::resolve(Role::Run, &self.scenario, self.keys)?;
        ensure!(
            scenario.server.is_some() || !has_server_flags,
            "--shards, --retention, --data-dir and --server-cores set up linerate's own server; \
             leave out either them or --brokers"
        );
        Ok(scenario)
    }
}

impl ProduceArguments {
    pub fn scenario(self) -> Result<Scenario> {
        let keys = Keys { general: self.general, load: self.load, ..Keys::default() };
        Scenario::resolve(Role::Produce, &self.scenario, keys)
    }
}

impl ConsumeArguments {
    pub fn scenario(self) -> Result<Scenario> {
        let keys = Keys { general: self.general, read: self.read, ..Keys::default() };
        ensure!(
            self.expect.is_none() || self.from.or(self.until).is_none(),
            "--expect looks for all of a run's records; leave out either it, or --from and --until"
        );
        Ok(Scenario {
            expect: self.expect,
            from: self.from,
            until: self.until,
            ..Scenario::resolve(Role::Consume, &self.scenario, keys)?
        })
    }
}

/// A usage error as its cause and its cure.
pub fn one_line(error: &clap::Error) -> String {
    let rendered = error.render().to_string();
    let first_paragraph =
        rendered.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let cause = first_paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    let suggestions =
        [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::SuggestedValue];
    match suggestions.into_iter().find_map(|kind| error.get(kind)) {
        Some(suggestion) => format!("{cause}; did you mean {suggestion}?"),
        // The value's parser has said what to write.
        None if error.kind() == ErrorKind::ValueValidation => cause,
        None => format!("{cause}; see --help"),
    }
}
