//! The `linerate` command: flags, scenarios, wiring and terminal output.

mod check;
mod cli;
mod compare;
mod cores;
mod export;
mod harness;
mod limits;
mod merge;
mod page;
mod plan;
mod probe;
mod quantity;
mod report;
mod run_folders;
mod scenario;
mod scrape;
mod serve;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;
use cli::{Cli, Command};
use linerate_results::Verdict;
use linerate_results::units::printable;

/// It ran, and the verdict is not a pass.
const EXIT_BAD_VERDICT: u8 = 1;
const EXIT_COULD_NOT_RUN: u8 = 2;

fn main() -> ExitCode {
    // As in a release build. Setting that for tests too would compile every crate twice.
    if cfg!(panic = "unwind") {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            std::process::abort()
        }));
    }
    limits::survive_file_size_limit();
    let outcome = match Cli::try_parse() {
        Ok(Cli { command }) => execute(command),
        Err(help)
            if !help.use_stderr()
                || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(error) => Err(anyhow::Error::msg(cli::one_line(&error))),
    };
    match outcome {
        Ok(Verdict::Pass) => ExitCode::SUCCESS,
        Ok(Verdict::Fail | Verdict::Interrupted) => ExitCode::from(EXIT_BAD_VERDICT),
        Err(error) => {
            tell("error", &error);
            ExitCode::from(EXIT_COULD_NOT_RUN)
        }
    }
}

fn execute(command: Command) -> anyhow::Result<Verdict> {
    match command {
        Command::Run(arguments) => harness::conduct(arguments.scenario()?, harness::run),
        Command::Produce(arguments) => harness::conduct(arguments.scenario()?, harness::run),
        Command::Consume(arguments) => harness::conduct(arguments.scenario()?, harness::consume),
        Command::Export(arguments) => export::export(arguments),
        Command::Compare(arguments) => compare::compare(&arguments),
        Command::Plan(arguments) => plan::plan(&arguments).map(|()| Verdict::Pass),
        Command::Probe(arguments) => probe::probe(&arguments).map(|()| Verdict::Pass),
        Command::Report(arguments) => report::report(arguments).map(|()| Verdict::Pass),
        Command::Check(arguments) => check::check(arguments),
        Command::Merge(arguments) => merge::merge(arguments),
        Command::Completions { shell } => cli::completions(shell).map(|()| Verdict::Pass),
        Command::Serve(arguments) => serve::serve(arguments).map(|()| Verdict::Pass),
    }
}

/// One line on standard error. Unlike `eprintln!`, it survives a closed pipe.
fn tell(label: &str, message: &dyn std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{label}: {}", printable(&message.to_string()));
}
