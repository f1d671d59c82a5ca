//! `--chaos` and `--chaos-command`: faults at seeded moments, while the producers run.

use std::io;
use std::process::{Child, Command, Stdio};

use anyhow::{Result, anyhow, ensure};
use linerate_consume::GroupControl;
use linerate_results::Fault;
use rustix::process::Signal;

use crate::own_server::ChildServer;
use crate::scenario::{Chaos, FaultKind};

/// How long a pause lasts, as a share of the mean gap between faults.
const PAUSE_SHARE: f64 = 1.0 / 3.0;

enum Phase {
    Waiting { until: f64 },
    Paused { until: f64 },
    RunningCommand(Child),
    Rebalancing,
}

/// Times are in seconds since the run's start.
pub(crate) struct FaultInjector {
    chaos: Chaos,
    random: fastrand::Rng,
    phase: Phase,
    group: Option<GroupControl>,
    pub(crate) faults: Vec<Fault>,
}

impl FaultInjector {
    pub(crate) fn new(chaos: Chaos, seed: u64, from: f64, group: Option<GroupControl>) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        let phase = Phase::Waiting { until: 0.0 };
        let mut injector = Self { chaos, random, phase, group, faults: Vec::new() };
        injector.wait_for_next(from);
        injector
    }

    fn wait_for_next(&mut self, now: f64) {
        let gap = self.chaos.gap.0.as_secs_f64() * (0.5 + self.random.f64());
        self.phase = Phase::Waiting { until: now + gap };
        if let Some(fault) = self.faults.last_mut() {
            fault.down_seconds = now - fault.seconds;
        }
    }

    /// Whether the run must wait for the current fault to end. An interrupted run leaves its command to finish alone.
    pub(crate) fn is_awaited(&self, is_interrupted: bool) -> bool {
        match self.phase {
            Phase::Waiting { .. } => false,
            Phase::Paused { .. } => true,
            Phase::RunningCommand(_) | Phase::Rebalancing => !is_interrupted,
        }
    }

    /// What to say if the current fault does not end. `None` if it is sure to.
    pub(crate) fn overdue_reason(&self) -> Option<&'static str> {
        match self.phase {
            Phase::RunningCommand(_) => {
                Some("--chaos-command did not end within --timeout, and is left running")
            }
            Phase::Rebalancing => Some("the group's last rebalance did not end within --timeout"),
            Phase::Waiting { .. } | Phase::Paused { .. } => None,
        }
    }

    /// Ends a fault that is due to end, and begins one if `may_inject`.
    pub(crate) fn advance(
        &mut self,
        now: impl Fn() -> f64,
        may_inject: bool,
        server: Option<&mut ChildServer>,
    ) -> Result<()> {
        match (&mut self.phase, server) {
            (&mut Phase::Waiting { until }, server) if may_inject && now() >= until => {
                self.faults.push(Fault { seconds: now(), ..Fault::default() });
                self.inject(now, server)?
            }
            (&mut Phase::Paused { until }, Some(server)) if now() >= until => {
                self.wait_for_next(now());
                server.signal(Signal::CONT)?
            }
            (Phase::RunningCommand(command), _) => {
                if let Some(status) = command.try_wait()? {
                    self.wait_for_next(now());
                    ensure!(status.success(), "--chaos-command failed ({status})");
                }
            }
            (Phase::Rebalancing, _) => {
                let group = self.group.clone().expect("only a group rebalances");
                if group.is_settled() {
                    self.wait_for_next(now());
                }
                self.faults.last_mut().expect("it is under way").down_seconds =
                    group.longest_pause().as_secs_f64();
            }
            _ => {}
        }
        Ok(())
    }

    fn inject(&mut self, now: impl Fn() -> f64, server: Option<&mut ChildServer>) -> Result<()> {
        match (&self.chaos.command, self.chaos.kind, server) {
            (Some(command), ..) => {
                let child = Command::new("sh")
                    .args(["-c", command])
                    .env("LINERATE_STRIKE", self.faults.len().to_string())
                    .stdin(Stdio::null())
                    .stdout(io::stderr())
                    .spawn();
                self.phase = Phase::RunningCommand(
                    child.map_err(|error| anyhow!("cannot start sh: {error}"))?,
                );
            }
            (None, Some(FaultKind::Pause), Some(server)) => {
                server.signal(Signal::STOP)?;
                let until = now() + PAUSE_SHARE * self.chaos.gap.0.as_secs_f64();
                self.phase = Phase::Paused { until };
            }
            (None, Some(FaultKind::Kill), Some(server)) => {
                let restarted = server.kill_and_restart();
                self.wait_for_next(now());
                restarted.map_err(|error| anyhow!("the server did not come back: {error}"))?;
            }
            (None, Some(FaultKind::Rebalance), _) => {
                if let Some(group) = &self.group {
                    group.strike(self.faults.len() - 1);
                }
                self.phase = Phase::Rebalancing;
            }
            _ => unreachable!("a scenario's chaos has a command, or a kind and a server"),
        }
        Ok(())
    }
}
