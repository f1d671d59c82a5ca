//! Waiting for `--start-at`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use linerate_client::Clock;
use linerate_settings::quantity::SPAN_MAX;

use crate::listener::Listener;
use crate::scenario::StartAt;

/// Long enough for thousands of handshakes, and short enough that no broker closes them as idle.
const TIME_TO_CONNECT: Duration = Duration::from_secs(60);
/// For making the run's folder and its meters.
const TIME_TO_BEGIN: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(25);

/// Returns when it is time to connect.
pub(crate) fn wait_to_connect(start: StartAt, listener: &dyn Listener) -> Result<()> {
    let wait = time_until(start, Clock::start())?;
    ensure!(wait <= SPAN_MAX, "--start-at {} is over a year away; check the date", start.0);
    listener.tell("waiting", &format_args!("until {}, in {} s", start.0, wait.as_secs()));
    thread::sleep(wait.saturating_sub(TIME_TO_CONNECT));
    Ok(())
}

/// Returns `lead` before the start, with whether the run is still wanted.
pub(crate) fn wait_to_begin(
    start: StartAt,
    clock: Clock,
    lead: Duration,
    is_interrupted: &AtomicBool,
) -> Result<bool> {
    while !is_interrupted.load(Ordering::Relaxed) {
        match time_until(start, clock)?.checked_sub(lead + TIME_TO_BEGIN) {
            Some(wait) => thread::sleep(wait.min(POLL)),
            None => return Ok(true),
        }
    }
    Ok(false)
}

fn time_until(start: StartAt, clock: Clock) -> Result<Duration> {
    let now_us = clock.now_us();
    ensure!(
        now_us < start.epoch_us(),
        "--start-at {} has passed, since it is {:.0} here; give a time that leaves every host room to connect",
        start.0,
        Timestamp::now()
    );
    Ok(Duration::from_micros(start.epoch_us() - now_us))
}
