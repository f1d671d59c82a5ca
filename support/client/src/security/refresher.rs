//! Keeps a token or a set of keys fresh, for all connections.
//!
//! Fetching blocks, so it has a thread of its own. The first login starts that thread, and it ends
//! when the `Refresher` is dropped. Other threads only take a lock, which no fetch holds.

use std::convert::Infallible;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::fetch::{FetchError, Fetched};
use crate::timers::sleep;

const RETRY_FIRST: Duration = Duration::from_millis(100);
/// As Java's `sasl.login.retry.backoff.max.ms`.
const RETRY_LONGEST: Duration = Duration::from_secs(10);
/// How long a login waits for a source that keeps failing.
const FAILING_MAX: Duration = Duration::from_secs(8);
/// A source may return the same value until that expires, so the halves of its life get ever shorter.
const REFRESH_GAP_MIN: Duration = Duration::from_millis(500);
const LIFETIME_MAX: Duration = Duration::from_secs(365 * 24 * 3600);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) trait Source: Send + Sync + 'static {
    type Value: Send + Sync;
    /// What it gives, as in "the broker needs a token".
    const NOUN: &'static str;

    /// It may block, for a limited time.
    fn fetch(&self) -> Result<Fetched<Self::Value>, FetchError>;

    /// How long to keep a value that has this much time left.
    fn refresh_after(&self, lifetime: Option<Duration>) -> Duration {
        half_of(lifetime)
    }
}

/// A broker ends a session when its token expires, and the session is renewed after 70% of that
/// time. A refresh at half the lifetime therefore always comes first.
pub(super) fn half_of(lifetime: Option<Duration>) -> Duration {
    match lifetime {
        None => Duration::from_secs(60),
        Some(Duration::ZERO) => RETRY_LONGEST,
        Some(lifetime) => (lifetime / 2).max(REFRESH_GAP_MIN),
    }
}

pub(super) struct Refresher<S: Source> {
    shared: Arc<Shared<S>>,
    /// Dropping it ends the thread.
    running: OnceLock<SyncSender<Infallible>>,
}

struct Shared<S: Source> {
    source: S,
    state: Mutex<State<S::Value>>,
}

struct State<T> {
    value: Option<Arc<T>>,
    expires_at: Option<Instant>,
    /// The latest error, and when the errors began. A success clears it.
    failure: Option<(FetchError, Instant)>,
}

impl<T> State<T> {
    fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= Instant::now())
    }

    /// If the source has nothing newer, an expired value is still offered: our clock may be wrong.
    fn usable(&self) -> Option<Arc<T>> {
        self.value.clone().filter(|_| !self.has_expired() || self.failure.is_none())
    }
}

impl<S: Source> Refresher<S> {
    /// It fetches nothing yet.
    pub(super) fn new(source: S) -> Self {
        let state = Mutex::new(State { value: None, expires_at: None, failure: None });
        Self { shared: Arc::new(Shared { source, state }), running: OnceLock::new() }
    }

    /// Waits until [`Self::current`] has a value.
    pub(super) async fn wait(&self, deadline: Instant) -> Result<(), String> {
        self.running.get_or_init(|| self.start());
        while self.is_worth_waiting() && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
        }
        self.current().map(drop)
    }

    pub(super) fn current(&self) -> Result<Arc<S::Value>, String> {
        let state = self.shared.state();
        state.usable().ok_or_else(|| match &state.failure {
            Some((error, _)) => format!("needs {}, but {}", S::NOUN, error.reason),
            None => format!(
                "needs {}, but the source did not answer in time; check the source, or raise --timeout",
                S::NOUN
            ),
        })
    }

    pub(super) fn has_expired(&self) -> bool {
        self.shared.state().has_expired()
    }

    fn is_worth_waiting(&self) -> bool {
        let state = self.shared.state();
        let may_pass = |(error, since): &(FetchError, Instant)| {
            error.is_temporary && since.elapsed() < FAILING_MAX
        };
        state.usable().is_none() && state.failure.as_ref().is_none_or(may_pass)
    }

    fn start(&self) -> SyncSender<Infallible> {
        let (running, dropped) = mpsc::sync_channel(0);
        let shared = Arc::clone(&self.shared);
        let builder = thread::Builder::new().name("credentials".to_owned());
        if let Err(error) = builder.spawn(move || shared.keep_fresh(&dropped)) {
            let reason = format!("a thread could not be started: {error}; check `ulimit -u`");
            self.shared.note_failure(FetchError::lasting(reason));
        }
        running
    }
}

impl<S: Source> Shared<S> {
    fn state(&self) -> MutexGuard<'_, State<S::Value>> {
        self.state.lock().expect("nothing panics while it holds the lock")
    }

    fn keep_fresh(&self, dropped: &Receiver<Infallible>) {
        let mut back_off = Duration::ZERO;
        loop {
            let wait = match self.source.fetch() {
                Ok(Fetched { value, lifetime }) => {
                    let lifetime = lifetime.map(|lifetime| lifetime.min(LIFETIME_MAX));
                    let expires_at = lifetime.map(|lifetime| Instant::now() + lifetime);
                    *self.state() =
                        State { value: Some(Arc::new(value)), expires_at, failure: None };
                    back_off = Duration::ZERO;
                    self.source.refresh_after(lifetime)
                }
                Err(error) => {
                    self.note_failure(error);
                    back_off = (2 * back_off).clamp(RETRY_FIRST, RETRY_LONGEST);
                    back_off
                }
            };
            if let Err(RecvTimeoutError::Disconnected) = dropped.recv_timeout(wait) {
                return;
            }
        }
    }

    /// The old value stays.
    fn note_failure(&self, error: FetchError) {
        let mut state = self.state();
        let since = state.failure.take().map_or_else(Instant::now, |(_, since)| since);
        state.failure = Some((error, since));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each fetch waits for the test to supply its outcome.
    struct Scripted(Mutex<Receiver<Result<Fetched<u32>, FetchError>>>);

    impl Source for Scripted {
        type Value = u32;
        const NOUN: &'static str = "a number";

        fn fetch(&self) -> Result<Fetched<u32>, FetchError> {
            self.0.lock().unwrap().recv().unwrap_or(Err(FetchError::lasting("the test is over")))
        }

        fn refresh_after(&self, _: Option<Duration>) -> Duration {
            Duration::ZERO
        }
    }

    #[test]
    fn a_failed_refresh_keeps_the_old_value_until_that_expires() {
        let (script, outcomes) = mpsc::sync_channel(0);
        let refresher = Refresher::new(Scripted(Mutex::new(outcomes)));
        refresher.running.get_or_init(|| refresher.start());
        let after_failures = |value, lifetime| {
            script.send(Ok(Fetched { value, lifetime: Some(lifetime) })).unwrap();
            // The second is taken only once the first has been noted.
            (0..2).for_each(|_| script.send(Err(FetchError::temporary("it is down"))).unwrap());
            refresher.current().map(|value| *value)
        };
        assert_eq!(after_failures(1, Duration::MAX), Ok(1));
        assert_eq!(
            after_failures(2, Duration::ZERO).unwrap_err(),
            "needs a number, but it is down"
        );
        assert_eq!(after_failures(3, Duration::MAX), Ok(3));
    }
}
