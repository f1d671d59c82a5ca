//! What a run does to its brokers on purpose.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::Serialize;

use super::{Load, LoadKeys};
use crate::quantity::Span;

const USUAL_GAP: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Blow {
    /// SIGKILL, and start it again on the same data
    Kill,
    /// SIGSTOP, for a third of --chaos-every
    Pause,
}

/// It has either a blow or a command.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Chaos {
    pub chaos: Option<Blow>,
    pub chaos_command: Option<String>,
    pub chaos_every: Span,
}

impl Chaos {
    pub(super) fn resolve(
        keys: &LoadKeys,
        load: &Load,
        has_own_server: bool,
    ) -> Result<Option<Self>> {
        let (chaos, chaos_command) = (keys.chaos, keys.chaos_command.clone());
        if chaos.is_none() && chaos_command.is_none() {
            ensure!(
                keys.chaos_every.is_none(),
                "nothing would strike; add --chaos or --chaos-command"
            );
            return Ok(None);
        }
        ensure!(
            chaos.is_none() || (has_own_server && chaos_command.is_none()),
            "--chaos strikes only a run's own server; for a cluster, give only --chaos-command"
        );
        let third = load.timing.map_or(USUAL_GAP, |timing| timing.duration.0 / 3);
        let usual = Span(Duration::from_millis(third.min(USUAL_GAP).as_millis().max(1) as u64));
        Ok(Some(Self { chaos, chaos_command, chaos_every: keys.chaos_every.unwrap_or(usual) }))
    }
}
