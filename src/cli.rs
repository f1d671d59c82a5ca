//! The commands, and which keys each takes.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, Parser, Subcommand};
use linerate_results::RESULT_FILE;

use crate::check::CheckArguments;
use crate::compare::CompareArguments;
use crate::export::ExportArguments;
use crate::harness;
use crate::merge::MergeArguments;
use crate::plan::PlanArguments;
use crate::probe::ProbeArguments;
use crate::report::ReportArguments;
use crate::scenario::{
    self, Bound, GeneralKeys, Keys, LoadKeys, ReadKeys, Role, Scenario, ServerKeys, TableKeys,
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

macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:", $("\n  linerate ", $line),+) };
}

#[derive(Subcommand)]
pub enum Command {
    /// Produce, consume, verify and report. Starts its own server unless given --brokers
    #[command(after_help = examples!(
        "run",
        "run line-rate --consumers 0 --probe",
        "run --payload-file access.log --producers 1000 --rate 100000/s",
        "run --brokers kafka1:9092 --find-max --slo p99=10ms",
        "run --chaos kill --acks all --rate 50000/s",
        "run single-consumer --sweep fetch-size=16KiB,128KiB,1MiB"
    ))]
    Run(Box<RunArguments>),
    /// Run the log server
    #[command(after_help = examples!("serve --data-dir data --retention 100GiB"))]
    Serve(ServeArguments),
    /// Send stamped records to a topic
    #[command(after_help = examples!("produce --brokers kafka1:9092 --topic logs --records 1000000 --out sent"))]
    Produce(ProduceArguments),
    /// Read and verify a topic, by default from its start to its current end
    #[command(after_help = examples!(
        "consume --brokers kafka1:9092 --topic logs --expect sent",
        "consume --brokers kafka1:9092 --topic logs --from '1h ago' --parse fields"
    ))]
    Consume(ConsumeArguments),
    /// Land a topic or files in a Hive-partitioned Parquet table, exactly once
    #[command(after_help = examples!(
        "export --brokers kafka1:9092 --topic logs --to table --partition-by 'ts=date($.TimeStamp)' --follow",
        "export --input access.log* --format apache --to table --partition-by 'day=date($.time)' --column 'status=$.status:int'",
        "export nightly.toml --print-ddl"
    ))]
    Export(ExportArguments),
    /// Read all of a data directory, and find or repair damage
    #[command(after_help = examples!("check data", "check data --repair"))]
    Check(CheckArguments),
    /// Measure the bare disk, link and ingest, and look for what spoils a run
    #[command(after_help = examples!("probe --data-dir /mnt/nvme", "probe --listen", "probe host2 --only link"))]
    Probe(ProbeArguments),
    /// Make a page of one run, of several side by side, or of a folder's history
    #[command(after_help = examples!("report ours kafka --out both.html", "report runs"))]
    Report(ReportArguments),
    /// Judge whether NEW is slower than BASE, against the noise between their trials
    #[command(after_help = examples!(
        "run latency --repeat 5 --out base",
        "run latency --repeat 5 --out new",
        "compare base new"
    ))]
    Compare(CompareArguments),
    /// Work out the nodes, partitions and consumers for a load, from a run
    #[command(after_help = examples!("plan found --ingest 7TB/day --peak 3 --keep 7d --consumer-groups 2"))]
    Plan(PlanArguments),
    /// Make one result from those of a run's workers
    #[command(after_help = examples!(
        "run --brokers kafka1:9092 --topic load --start-at $START --worker 1/2 --out a",
        "run --brokers kafka1:9092 --topic load --start-at $START --worker 2/2 --out b",
        "merge a b"
    ))]
    Merge(MergeArguments),
    /// Print a shell's completions
    #[command(after_help = examples!("completions bash > ~/.local/share/bash-completion/completions/linerate"))]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

const SCENARIO_HELP: &str = "quick, front-ends, line-rate, latency, single-consumer, warehouse, a TOML file, or an OpenMessaging workload in YAML. Flags override its keys";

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
    #[command(flatten)]
    table: TableKeys,
}

impl RunArguments {
    pub fn scenario(self) -> Result<Scenario> {
        withdraw_result(out_folder(&self.keys.general, &self.scenario))?;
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
        withdraw_result(out_folder(&self.general, &self.scenario))?;
        let keys = Keys { general: self.general, load: self.load, ..Keys::default() };
        Scenario::resolve(Role::Produce, &self.scenario, keys)
    }
}

impl ConsumeArguments {
    pub fn scenario(self) -> Result<Scenario> {
        let out = out_folder(&self.general, &self.scenario);
        check_out_is_apart(self.expect.as_deref(), out.as_deref())?;
        withdraw_result(out)?;
        let keys =
            Keys { general: self.general, read: self.read, table: self.table, ..Keys::default() };
        ensure!(
            self.expect.is_none() || self.from.or(self.until).is_none(),
            "--expect looks for all of a run's records; leave out either it, or --from and --until"
        );
        let mut scenario = Scenario::resolve(Role::Consume, &self.scenario, keys)?;
        scenario.change_all(|each| {
            (each.expect, each.from, each.until) = (self.expect.clone(), self.from, self.until)
        });
        Ok(scenario)
    }
}

/// As the flags or else the scenario give it. A scenario that cannot be read is refused later.
fn out_folder(flags: &GeneralKeys, scenario: &Path) -> Option<PathBuf> {
    flags.out.clone().or_else(|| Scenario::out_in(scenario))
}

/// Before anything can be refused.
fn withdraw_result(out: Option<PathBuf>) -> Result<()> {
    Ok(out.as_deref().map_or(Ok(()), harness::withdraw_result)?)
}

fn check_out_is_apart(expected: Option<&Path>, out: Option<&Path>) -> Result<()> {
    let overwritten = out.and_then(|out| out.join(RESULT_FILE).canonicalize().ok());
    let is_same = |path: &Path| overwritten.is_some() && path.canonicalize().ok() == overwritten;
    ensure!(
        !expected.is_some_and(|run| is_same(run) || is_same(&run.join(RESULT_FILE))),
        "--out would overwrite the run in --expect; choose another folder"
    );
    Ok(())
}

pub fn completions(shell: clap_complete::Shell) -> Result<()> {
    // It panics on a failed write, which a closed pipe must not cause.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "linerate", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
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
