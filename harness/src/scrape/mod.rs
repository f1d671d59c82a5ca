//! `--scrape`: reads Prometheus endpoints through a run, each on a thread of its own that the run
//! never waits for.

mod names;
mod page;
mod series;
mod target;

use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use linerate_client::Clock;
use linerate_results::{RunResult, ScrapedEndpoint};

use self::names::Names;
use self::page::Page;
use self::series::Series;
use self::target::Target;
use crate::scenario::General;

const ENDPOINTS_MAX: usize = 256;
const GAP_MIN: Duration = Duration::from_secs(1);
/// An exporter works on the broker's own cores, so it gets a rest of several times that work.
const GAP_PER_WORK: u32 = 5;
/// The same for each endpoint, so that many do not take the clients' cores.
const GAP_PER_ENDPOINT: Duration = Duration::from_millis(50);
const NICENESS: i32 = 10;
const POINTS_IN_ALL: usize = 1200;

/// Dropping it ends each thread after its next scrape.
#[derive(Default)]
pub(crate) struct Scrapers {
    names: Arc<Names>,
    endpoints: Vec<Arc<Mutex<Log>>>,
}

struct Log {
    /// Without its series.
    facts: ScrapedEndpoint,
    /// One for each figure of the table of names.
    series: Vec<Series>,
}

/// Fails if a URL or the table of names is wrong. It reaches no endpoint.
pub(crate) fn check(general: &General) -> Result<()> {
    targets(general).and(Names::load(general.scrape_names.as_deref())).map(drop)
}

fn targets(general: &General) -> Result<Vec<Target>> {
    let given = general.scrape.as_deref().unwrap_or_default();
    ensure!(
        given.len() <= ENDPOINTS_MAX,
        "--scrape is given over {ENDPOINTS_MAX} times; name only the brokers that the run uses"
    );
    given.iter().map(|text| Target::parse(text)).collect()
}

impl Scrapers {
    pub(crate) fn start(general: &General, clock: Clock) -> Result<Self> {
        let targets = targets(general)?;
        if targets.is_empty() {
            return Ok(Self::default());
        }
        let names = Arc::new(Names::load(general.scrape_names.as_deref())?);
        let points_max = (POINTS_IN_ALL / targets.len()).clamp(16, 240);
        let gap_min = GAP_MIN.max(GAP_PER_ENDPOINT * targets.len() as u32);
        let mut endpoints = Vec::new();
        for target in targets {
            let facts = ScrapedEndpoint {
                endpoint: target.page.host(),
                broker: target.broker,
                ..ScrapedEndpoint::default()
            };
            let series = vec![Series::new(points_max); names.figures.len()];
            let log = Arc::new(Mutex::new(Log { facts, series }));
            let scraper = Scraper { target, names: Arc::clone(&names), log: Arc::downgrade(&log) };
            thread::Builder::new()
                .name("scrape".to_owned())
                .spawn(move || scraper.run(clock, gap_min))?;
            endpoints.push(log);
        }
        Ok(Self { names, endpoints })
    }

    /// `run` must have its flows and its brokers.
    pub(crate) fn report(&self, run: &RunResult, origin_us: u64) -> Vec<ScrapedEndpoint> {
        let report = |log: &Arc<Mutex<Log>>| {
            let Log { facts, series } = &*log.lock().expect("a panic ends the process");
            let figures = self.names.figures.iter().zip(series);
            ScrapedEndpoint {
                broker: facts.broker.or_else(|| broker_on_host(run, &facts.endpoint)),
                series: figures
                    .filter_map(|(figure, series)| {
                        series.report(figure, run.headline_flow(), origin_us)
                    })
                    .collect(),
                ..facts.clone()
            }
        };
        self.endpoints.iter().map(report).collect()
    }
}

/// The only broker that has the endpoint's host.
fn broker_on_host(run: &RunResult, endpoint: &str) -> Option<i32> {
    let host_of = |address: &str| match address.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host.to_lowercase(),
        _ => address.to_lowercase(),
    };
    let host = Some(host_of(endpoint));
    let mut found = run.brokers.iter().filter(|one| one.address.as_deref().map(host_of) == host);
    found.next().filter(|_| found.next().is_none()).map(|broker| broker.id)
}

struct Scraper {
    target: Target,
    names: Arc<Names>,
    log: Weak<Mutex<Log>>,
}

impl Scraper {
    fn run(self, clock: Clock, gap_min: Duration) {
        _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS);
        let mut previous: Option<Page> = None;
        let mut took_before = Duration::ZERO;
        while self.log.strong_count() > 0 {
            let began = Instant::now();
            let read = Page::read(&self.target.page, &self.names, clock);
            let took = began.elapsed();
            if let Some(log) = self.log.upgrade() {
                let Log { facts, series } = &mut *log.lock().expect("a panic ends the process");
                facts.scrapes += 1;
                match read {
                    Ok(page) => {
                        page.add_to(series, &self.names, previous.as_ref());
                        previous = Some(page);
                    }
                    Err(error) => {
                        facts.failures += 1;
                        facts.first_error.get_or_insert(error);
                    }
                }
            }
            // One scrape may be slow because it is the first, or because the broker paused.
            let usual = took.min(std::mem::replace(&mut took_before, took));
            thread::sleep(gap_min.saturating_sub(took).max(usual * GAP_PER_WORK));
        }
    }
}
