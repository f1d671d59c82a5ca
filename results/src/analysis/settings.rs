//! Warnings about settings that change what a run's figures mean.

use linerate_metrics::units::count;

use crate::schema::{Notice, RunResult};

pub(super) fn setting_warnings(run: &RunResult) -> impl Iterator<Item = Notice> + use<> {
    let warnings = [("no_acks", without_acks(run)), ("clients_shared", shared_clients(run))];
    warnings.into_iter().filter_map(|(code, message)| Some(Notice::new(code, message?)))
}

fn without_acks(run: &RunResult) -> Option<String> {
    run.sent_without_acks().map(|_| {
        "With acks=0 nothing was acknowledged. A record counts as produced once its socket has taken it, so there is no ack latency."
            .to_owned()
    })
}

fn shared_clients(run: &RunResult) -> Option<String> {
    let clients_max = run.clients_max()?;
    let each = |key, sets: u64| Some(run.key(key)?.as_u64()?.saturating_mul(sets));
    let kinds = [("producers", 1), ("consumers", run.subscriptions() as u64)].into_iter();
    let shared = Vec::from_iter(kinds.filter_map(|(kind, sets)| {
        each(kind, sets)
            .filter(|asked| *asked > clients_max)
            .map(|asked| format!("{} {kind}", count(asked)))
    }));
    (!shared.is_empty()).then(|| {
        format!(
            "The work of {} was done by at most {} of each kind, so the brokers had fewer connections and fuller requests. --max-clients sets that limit.",
            shared.join(" and "),
            count(clients_max)
        )
    })
}
