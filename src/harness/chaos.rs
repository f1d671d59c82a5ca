//! `--chaos` and `--chaos-command`: strikes at seeded moments, while the producers run.

use std::io;
use std::process::{Child, Command, Stdio};

use anyhow::{Result, anyhow, ensure};
use linerate_results::Strike;
use rustix::process::Signal;

use super::own_server::ChildServer;
use crate::scenario::{Blow, Chaos};

/// Of the mean gap.
const PAUSE_SHARE: f64 = 1.0 / 3.0;

enum Phase {
    Calm { until: f64 },
    Paused { until: f64 },
    Commanding(Child),
}

/// Times are in seconds since the run's start.
pub(super) struct Striker {
    chaos: Chaos,
    random: fastrand::Rng,
    phase: Phase,
    pub(super) strikes: Vec<Strike>,
}

impl Striker {
    pub(super) fn new(chaos: Chaos, seed: u64, from: f64) -> Self {
        let (random, phase) = (fastrand::Rng::with_seed(seed), Phase::Calm { until: 0.0 });
        let mut striker = Self { chaos, random, phase, strikes: Vec::new() };
        striker.rest(from);
        striker
    }

    fn rest(&mut self, now: f64) {
        let gap = self.chaos.chaos_every.0.as_secs_f64() * (0.5 + self.random.f64());
        self.phase = Phase::Calm { until: now + gap };
        if let Some(strike) = self.strikes.last_mut() {
            strike.down_seconds = now - strike.seconds;
        }
    }

    /// An interrupted run leaves its command to finish alone.
    pub(super) fn is_awaited(&self, is_interrupted: bool) -> bool {
        match self.phase {
            Phase::Calm { .. } => false,
            Phase::Paused { .. } => true,
            Phase::Commanding(_) => !is_interrupted,
        }
    }

    pub(super) fn is_commanding(&self) -> bool {
        matches!(self.phase, Phase::Commanding(_))
    }

    /// Ends a strike that is due to end, and begins one if `may_strike`.
    pub(super) fn advance(
        &mut self,
        now: impl Fn() -> f64,
        may_strike: bool,
        server: Option<&mut ChildServer>,
    ) -> Result<()> {
        match (&mut self.phase, server) {
            (&mut Phase::Calm { until }, server) if may_strike && now() >= until => {
                self.strikes.push(Strike { seconds: now(), ..Strike::default() });
                self.strike(now, server)?
            }
            (&mut Phase::Paused { until }, Some(server)) if now() >= until => {
                self.rest(now());
                server.signal(Signal::CONT)?
            }
            (Phase::Commanding(command), _) => {
                if let Some(status) = command.try_wait()? {
                    self.rest(now());
                    ensure!(status.success(), "--chaos-command failed ({status})");
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn strike(&mut self, now: impl Fn() -> f64, server: Option<&mut ChildServer>) -> Result<()> {
        match (&self.chaos.chaos_command, self.chaos.chaos, server) {
            (Some(command), ..) => {
                let child = Command::new("sh")
                    .args(["-c", command])
                    .env("LINERATE_STRIKE", self.strikes.len().to_string())
                    .stdin(Stdio::null())
                    .stdout(io::stderr())
                    .spawn();
                self.phase =
                    Phase::Commanding(child.map_err(|error| anyhow!("cannot start sh: {error}"))?);
            }
            (None, Some(Blow::Pause), Some(server)) => {
                server.signal(Signal::STOP)?;
                let until = now() + PAUSE_SHARE * self.chaos.chaos_every.0.as_secs_f64();
                self.phase = Phase::Paused { until };
            }
            (None, Some(Blow::Kill), Some(server)) => {
                let restarted = server.kill_and_restart();
                self.rest(now());
                restarted.map_err(|error| anyhow!("the server did not come back: {error}"))?;
            }
            _ => unreachable!("a scenario's chaos has a command, or a blow and a server"),
        }
        Ok(())
    }
}
