//! `linerate export`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use linerate_export::{Backend, Dialect, ExportFlags, ExportJob, Target, ddl, definition_of};
use linerate_results::Verdict;

use crate::terminal::{ExportDisplay, tell};

#[derive(Args)]
#[command(args_override_self = true)]
pub struct ExportArguments {
    /// A TOML file with the flags below as its keys. Flags override them
    #[arg(value_name = "JOB")]
    file: Option<PathBuf>,
    /// Print the CREATE TABLE statements for Hive and Spark, and export nothing
    #[arg(long, value_name = "DIALECT", ignore_case = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "both")]
    print_ddl: Option<Dialects>,
    #[command(flatten)]
    keys: ExportFlags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Dialects {
    Both,
    Hive,
    Spark,
}

pub fn export(
    ExportArguments { file, print_ddl: dialects, keys }: ExportArguments,
) -> Result<Verdict> {
    let job = ExportJob::new(file.as_deref(), keys)?;
    match dialects {
        Some(dialects) => print_ddl(&job, dialects).map(|()| Verdict::Pass),
        None => {
            let has_passed = linerate_export::export(&job, &mut ExportDisplay::start(), tell)?;
            Ok(if has_passed { Verdict::Pass } else { Verdict::Fail })
        }
    }
}

/// Without a source, it describes the table that is there.
fn print_ddl(job: &ExportJob, dialects: Dialects) -> Result<()> {
    ensure!(
        !Backend::of(&job.to)?.is_database(),
        "--print-ddl describes a Parquet table; leave it out, since the export creates a database's table itself"
    );
    // A database's own columns are known only from the table.
    let wanted = job
        .source()?
        .filter(|_| !job.is_from_database())
        .map(|source| job.table.definition(source));
    let definition = definition_of(&Target::new(&job.to), wanted)?.ok_or_else(|| {
        anyhow!("the source decides the origin's columns, and there is no table yet; add --input FILE or --topic, or export first")
    })?;
    let dialects: &[Dialect] = match dialects {
        Dialects::Both => &[Dialect::Hive, Dialect::Spark],
        Dialects::Hive => &[Dialect::Hive],
        Dialects::Spark => &[Dialect::Spark],
    };
    let statements = dialects.iter().map(|dialect| ddl(&definition, &job.to, *dialect));
    let statements = statements.collect::<Result<Vec<_>, _>>()?;
    Ok(std::io::stdout().write_all(statements.join("\n").as_bytes())?)
}
