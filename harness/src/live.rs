//! `--metrics`: the endpoint that a command serves while it runs.

use std::net::TcpListener;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use linerate_metrics::{LiveFigure, LiveMetrics, serve_plain_metrics};
use linerate_results::Verdict;

use crate::interrupts::catch_interrupts;

/// The longest wait for a last scrape, which is above Prometheus's default interval of a minute.
const LAST_SCRAPE_MAX: Duration = Duration::from_secs(65);
/// Time for a reply to leave before the process ends.
const REPLY_TIME: Duration = Duration::from_millis(100);

/// When it was last scraped, and how long before that.
type Scrapes = Mutex<Option<(Instant, Option<Duration>)>>;

/// Does `work`, with metrics served at `address` if there is one. If they are being scraped at
/// intervals, it then waits for one more scrape, so that the final counts are not lost.
pub(crate) fn with_metrics<T>(
    address: Option<&str>,
    work: impl FnOnce(Option<Arc<LiveMetrics>>) -> Result<T>,
) -> Result<T> {
    let Some(address) = address else { return work(None) };
    let listener = TcpListener::bind(address)
        .map_err(|error| anyhow!("cannot serve metrics on {address}: {error}; give --metrics a free HOST:PORT, like 127.0.0.1:9464"))?;
    let live = LiveMetrics::new();
    let scrapes = Arc::<Scrapes>::default();
    // A counter that first appears above 0 shows no increase.
    [Verdict::Pass, Verdict::Fail]
        .iter()
        .for_each(|verdict| live.add(LiveFigure::Runs, verdict.as_str(), 0));
    let served = Arc::clone(&live);
    let noted = Arc::clone(&scrapes);
    thread::spawn(move || {
        serve_plain_metrics(listener, || {
            let last = &mut *noted.lock().expect("a panic ends the process");
            *last = Some((Instant::now(), last.map(|(before, _)| before.elapsed())));
            served.render()
        })
    });
    let outcome = work(Some(live))?;
    await_last_scrape(&scrapes)?;
    Ok(outcome)
}

fn await_last_scrape(scrapes: &Scrapes) -> Result<()> {
    let last = || *scrapes.lock().expect("a panic ends the process");
    let before = last();
    let is_interrupted = catch_interrupts()?;
    let Some((at, Some(interval))) = before else { return Ok(()) };
    let deadline = at + (2 * interval + Duration::from_secs(1)).min(LAST_SCRAPE_MAX);
    while last() == before && Instant::now() < deadline && !is_interrupted.load(Ordering::Relaxed) {
        thread::sleep(REPLY_TIME);
    }
    thread::sleep(REPLY_TIME);
    Ok(())
}
