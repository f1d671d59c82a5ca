//! The faults that a run injects into its brokers or its group.

use std::time::Duration;

use anyhow::{Result, ensure};
use linerate_settings::quantity::Span;

use super::keys::Load;
use super::values::FaultKind;

const USUAL_GAP: Duration = Duration::from_secs(3);
/// A result has these keys only if its run injected faults.
pub(crate) const CHAOS_KEYS: [&str; 3] = ["chaos", "chaos-command", "chaos-every"];

/// It has either a kind or a command.
#[derive(Debug, Clone)]
pub struct Chaos {
    pub kind: Option<FaultKind>,
    pub command: Option<String>,
    /// The mean time between faults.
    pub gap: Span,
}

impl Chaos {
    /// Also gives `load` the gap that it worked out.
    pub(crate) fn resolve(load: &mut Load, has_own_server: bool) -> Result<Option<Self>> {
        let kind = load.chaos;
        let command = load.chaos_command.clone();
        if kind.is_none() && command.is_none() {
            ensure!(
                load.chaos_every.is_none(),
                "no fault would be injected; add --chaos or --chaos-command"
            );
            return Ok(None);
        }
        if kind == Some(FaultKind::Rebalance) {
            ensure!(
                command.is_none(),
                "a run injects one kind of fault; leave out either --chaos or --chaos-command"
            );
        } else {
            ensure!(
                kind.is_none() || (has_own_server && command.is_none()),
                "--chaos kill and pause act only on a run's own server; for a cluster, give only --chaos-command"
            );
        }
        let third = load.timing().map_or(USUAL_GAP, |timing| timing.duration.0 / 3);
        let usual = Span(Duration::from_millis(third.min(USUAL_GAP).as_millis().max(1) as u64));
        Ok(Some(Self { kind, command, gap: *load.chaos_every.get_or_insert(usual) }))
    }
}
