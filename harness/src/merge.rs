//! Makes and saves one result from those of a run's workers.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use linerate_config::{Slo, how_compared};
use linerate_results::{
    LATENCY_LOG_FILE, Merged, Notice, ResultError, ResultFile, TransactionFacts, Verdict,
};

use crate::command_line::without_flags;
use crate::listener::Listener;
use crate::out_folder::{default_folder, forget_withdrawn, withdraw_result};
use crate::run_folders::all_runs;

pub fn merge(runs: &[PathBuf], out: Option<PathBuf>, listener: &dyn Listener) -> Result<Verdict> {
    let mut runs = all_runs(runs);
    if let Some(out) = out.as_ref().and_then(|out| out.canonicalize().ok()) {
        ensure!(
            !ResultFile::load(&out).is_ok_and(|earlier| earlier.worker.is_some()),
            "--out would overwrite a worker's result; choose another folder"
        );
        // An earlier merge may lie among the workers.
        runs.retain(|run| !run.canonicalize().is_ok_and(|run| run == out));
        ensure!(!runs.is_empty(), "--out names the only run; give the workers' folders");
        withdraw_result(&out)?;
    }
    let (Merged { result, ending, rate_slack_records, latency_log }, instrument) =
        linerate_results::merge(how_compared, &runs)?;
    let mut result = ResultFile::from(result);
    result.instrument = instrument;
    let have_like_payloads = add_payload_facts(&mut result, &runs)?;
    if let Some(goals) = result.key("slo").and_then(|goals| goals.as_str()) {
        let slo: Slo = goals.parse().map_err(|cure| anyhow!("the workers' --slo: {cure}"))?;
        result.goals = slo.check(&result);
    }
    // `scripts/workers.sh` adds these.
    result.command = without_flags(&result.command, &["--worker", "--start-at"]);
    result.judge(ending, rate_slack_records);
    if !have_like_payloads {
        let message = "The workers' payload files differ, and the result describes only the first. Give all the same file.";
        result.warn(Notice::failing("payloads_differ", message.to_owned()));
    }

    let folder = out.map_or_else(|| default_folder(&result.name), Ok)?;
    let path = folder.join(LATENCY_LOG_FILE);
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(&path, latency_log))
        .map_err(|cause| ResultError::Write { path, cause })?;
    result.save(&folder)?;
    forget_withdrawn(&folder);
    listener.conclude(&result, Some(&folder));
    Ok(result.verdict)
}

/// Takes the first worker's payloads, and the sums of all log sizes and transactions. Returns whether all had those payloads.
fn add_payload_facts(result: &mut ResultFile, runs: &[PathBuf]) -> Result<bool> {
    let mut are_alike = true;
    for run in runs {
        let ResultFile { payloads, log_size, transactions, rate_curve, .. } =
            ResultFile::load(run)?;
        result.rate_curve = rate_curve;
        result.transactions = result
            .transactions
            .take()
            .into_iter()
            .chain(transactions)
            .reduce(TransactionFacts::plus);
        if let Some(own) = payloads {
            let fingerprint = own.fingerprint.clone();
            are_alike &= result.payloads.get_or_insert(own).fingerprint == fingerprint;
        }
        if let Some(own) = log_size {
            let sum = result.log_size.get_or_insert_default();
            sum.records = sum.records.saturating_add(own.records);
            sum.bytes = sum.bytes.saturating_add(own.bytes);
        }
    }
    Ok(are_alike)
}
