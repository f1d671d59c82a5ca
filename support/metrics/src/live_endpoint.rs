//! `--metrics`: the endpoint that a command serves while it runs.

use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::endpoint::serve_plain_metrics;
use crate::live::LiveMetrics;

/// The longest wait for a last scrape, which is above Prometheus's default interval of a minute.
const LAST_SCRAPE_MAX: Duration = Duration::from_secs(65);
/// Time for a reply to leave before the process ends.
const REPLY_TIME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
struct Scrape {
    at: Instant,
    since_previous: Option<Duration>,
}

#[derive(Default)]
pub struct LiveEndpoint {
    metrics: Option<Arc<LiveMetrics>>,
    last_scrape: Arc<Mutex<Option<Scrape>>>,
}

impl LiveEndpoint {
    /// Without an address it serves nothing, and has no metrics.
    pub fn start(address: Option<&str>) -> io::Result<Self> {
        let Some(address) = address else { return Ok(Self::default()) };
        let listener = TcpListener::bind(address).map_err(|error| {
            io::Error::other(format!("cannot serve metrics on {address}: {error}; give --metrics a free HOST:PORT, like 127.0.0.1:9464"))
        })?;
        let metrics = LiveMetrics::new();
        let endpoint = Self { metrics: Some(Arc::clone(&metrics)), ..Self::default() };
        let last_scrape = Arc::clone(&endpoint.last_scrape);
        thread::spawn(move || {
            serve_plain_metrics(listener, || {
                let last = &mut *last_scrape.lock().expect("a panic ends the process");
                let since_previous = last.map(|previous| previous.at.elapsed());
                *last = Some(Scrape { at: Instant::now(), since_previous });
                metrics.render()
            })
        });
        Ok(endpoint)
    }

    pub fn metrics(&self) -> Option<Arc<LiveMetrics>> {
        self.metrics.clone()
    }

    /// If it is being scraped at intervals, waits for one more scrape, so that the final counts
    /// are not lost.
    pub fn await_last_scrape(&self, is_interrupted: &AtomicBool) {
        let last = || *self.last_scrape.lock().expect("a panic ends the process");
        let before = last();
        let Some(Scrape { at, since_previous: Some(interval) }) = before else { return };
        let deadline = at + (2 * interval + Duration::from_secs(1)).min(LAST_SCRAPE_MAX);
        while last() == before
            && Instant::now() < deadline
            && !is_interrupted.load(Ordering::Relaxed)
        {
            thread::sleep(REPLY_TIME);
        }
        thread::sleep(REPLY_TIME);
    }
}
