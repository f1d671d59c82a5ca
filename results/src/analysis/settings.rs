//! Warnings about settings that change what a run's figures mean.

use linerate_metrics::units::count;

use crate::schema::{Notice, RunResult, Settings, WarningCode};

pub(super) fn setting_warnings(run: &RunResult) -> impl Iterator<Item = Notice> + use<> {
    let warnings = [
        (WarningCode::NoAcks, without_acks(run)),
        (WarningCode::ClientsShared, shared_clients(run)),
    ];
    warnings.into_iter().filter_map(|(code, message)| Some(Notice::new(code, message?)))
}

fn without_acks(run: &RunResult) -> Option<String> {
    run.sent_without_acks().map(|_| {
        "With acks=0 nothing was acknowledged. A record counts as produced once its socket has taken it, so there is no ack latency."
            .to_owned()
    })
}

fn shared_clients(run: &RunResult) -> Option<String> {
    let Settings { producers, consumers, clients_max, .. } = run.settings();
    let clients_max = clients_max?;
    let consumers = consumers.map(|each| each.saturating_mul(run.subscriptions() as u64));
    let mut shared = Vec::new();
    for (kind, asked) in [("producers", producers), ("consumers", consumers)] {
        if let Some(asked) = asked.filter(|asked| *asked > clients_max) {
            shared.push(format!("{} {kind}", count(asked)));
        }
    }
    (!shared.is_empty()).then(|| {
        format!(
            "The work of {} was done by at most {} of each kind, so the brokers had fewer connections and fuller requests. --max-clients sets that limit.",
            shared.join(" and "),
            count(clients_max)
        )
    })
}
