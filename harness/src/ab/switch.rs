//! Runs the user's commands that switch the system under test between the sides.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Result, anyhow, ensure};
use linerate_client::is_interrupted;

use super::side::{AbSide, BASE};
use crate::listener::Listener;
use crate::out_folder::SIDES;

const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Untouched,
    On(usize),
    /// A command failed.
    Unknown,
    /// A command is still running, and could undo another.
    Switching,
}

pub(super) struct Switch<'a> {
    sides: &'a [AbSide; 2],
    /// The end of the budget. A command may always take `--timeout`.
    deadline: Instant,
    listener: &'a dyn Listener,
    state: State,
}

impl<'a> Switch<'a> {
    pub(super) fn new(
        sides: &'a [AbSide; 2],
        deadline: Instant,
        listener: &'a dyn Listener,
    ) -> Self {
        Self { sides, deadline, listener, state: State::Untouched }
    }

    pub(super) fn select(&mut self, side: usize) -> Result<()> {
        let AbSide { scenario, switch_command, .. } = &self.sides[side];
        let is_there = self.state == State::On(side);
        let Some(command) = switch_command.as_ref().filter(|_| !is_there) else { return Ok(()) };
        let flag = format!("--{}-command", SIDES[side]);
        let deadline = self.deadline.max(Instant::now() + scenario.cluster.timeout.0);
        let mut child = Command::new("sh")
            .args(["-c", command])
            .stdin(Stdio::null())
            .stdout(io::stderr())
            // Ctrl-C must not stop it halfway through a switch.
            .process_group(0)
            .spawn()
            .map_err(|error| anyhow!("cannot start sh for {flag}: {error}"))?;
        self.state = State::Switching;
        let mut has_told = false;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            ensure!(
                Instant::now() < deadline,
                "{flag} outlasted --budget and --timeout, and is left running with nothing switched back; make it end once the system has switched"
            );
            if !has_told && is_interrupted()? {
                let message =
                    format!("waiting for {flag}; another Ctrl-C leaves the system as it is");
                self.listener.tell("interrupted", &message);
                has_told = true;
            }
            thread::sleep(POLL);
        };
        self.state = if status.success() { State::On(side) } else { State::Unknown };
        ensure!(
            status.success(),
            "{flag} failed ({status}); check the state that it left the system in"
        );
        Ok(())
    }

    /// Switches back to the base, unless a command hangs.
    pub(super) fn restore(mut self) -> Result<()> {
        match self.state {
            State::Untouched | State::Switching => Ok(()),
            State::On(_) | State::Unknown => self.select(BASE),
        }
    }
}
