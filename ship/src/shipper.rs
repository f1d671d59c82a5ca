//! The rounds of reading, sending and saving.

use std::convert::Infallible;
use std::io::Write;
use std::pin::pin;
use std::time::{Duration, Instant};

use linerate_client::{BackOff, ClientError, block_on, sleep, timeout};
use linerate_logfiles::{Framing, Joining, LogReader, Notice, Options, Record};
use regex::bytes::Regex;

use crate::error::ShipError;
use crate::job::{Counts, Job, Observer, REQUEST_BYTES_MAX};
use crate::outbox::Outbox;
use crate::sender::{Outcome, Sender};
use crate::state::{State, StateFolder};

/// What one round reads over all categories, and one step of one.
const ROUND_BYTES: usize = 2 << 20;
const STEP_BYTES: usize = 256 << 10;
const BATCH_BYTES: usize = 512 << 10;
/// What a request and a batch add to their only record, and its origin, at most.
const OVERHEAD_BYTES: usize = 1024;
/// A round that was not full is followed by this pause, so that the next has fuller batches.
const PAUSE: Duration = Duration::from_millis(100);
const SAVE_EVERY: Duration = Duration::from_secs(1);
/// While each round has to save the state first, the pause grows with that, up to `SAVE_EVERY`.
const PAUSE_PER_FILE: Duration = Duration::from_millis(1);
const PROGRESS_EVERY: Duration = Duration::from_millis(250);
const FORGET_EVERY: Duration = Duration::from_secs(3600);
/// A shorter outage, like a change of leader, is not worth a warning.
const WARN_AFTER: Duration = Duration::from_secs(2);
/// Further oversized records of a category are counted, and named once in so many.
const OVERSIZED_NAMED: u64 = 100;

/// The files, and what has become of them.
struct Shipper<'a> {
    job: &'a Job,
    observer: &'a mut dyn Observer,
    readers: Vec<LogReader>,
    counts: Vec<Counts>,
    folder: StateFolder,
    state: State,
    /// When the saved state became out of date.
    unsaved_since: Option<Instant>,
    progress_at: Instant,
    forget_at: Instant,
    failing_since: Option<Instant>,
    has_warned_of_outage: bool,
    is_stopped: bool,
    /// The category that reads first in the next round.
    turn: usize,
}

/// Returns each category's counts, and whether all that there was has been sent.
pub fn ship(job: &Job, observer: &mut dyn Observer) -> Result<(Vec<Counts>, bool), ShipError> {
    let mut shipper = Shipper::open(job, observer)?;
    let outcome = block_on(async { Ok(shipper.run().await) })?;
    let saved = shipper.save();
    outcome.and(saved)?;
    shipper.report_progress();
    if shipper.failing_since.is_some() || shipper.readers.iter().any(LogReader::has_more) {
        shipper
            .observer
            .warn("Some lines have not been sent. Keep their files until the next start.");
    }
    Ok((shipper.counts, !shipper.is_stopped))
}

impl<'a> Shipper<'a> {
    fn open(job: &'a Job, observer: &'a mut dyn Observer) -> Result<Self, ShipError> {
        let (folder, state) = StateFolder::open(&job.state)?;
        let mut state =
            state.unwrap_or_else(|| State { host: job.host.clone(), logs: Default::default() });
        let mut readers = Vec::new();
        for category in &job.categories {
            let bytes_max = job.request_bytes_max - OVERHEAD_BYTES;
            let joining =
                category.multiline_start.clone().map(|start| Joining { start, bytes_max });
            let options = Options {
                framing: Framing::Shipped(joining),
                // A log's digests must not depend on the job's own limit.
                record_bytes_max: REQUEST_BYTES_MAX,
                follows: job.follows,
                is_shipping: true,
            };
            let reader = LogReader::new(
                category.patterns.clone(),
                state.logs.remove(&category.topic).unwrap_or_default(),
                options,
            );
            if reader.file_count() == 0 && (job.follows || job.categories.len() > 1) {
                observer.warn(&format!(
                    "No file matches the --input of `{}`{}.",
                    category.topic,
                    if job.follows { " yet" } else { "" }
                ));
            }
            if reader.has_other_framings() {
                observer.warn(&format!(
                    "Until they are rotated, the logs of `{}` are joined as they were begun, whatever --multiline-start and --max-request-size say now.",
                    category.topic
                ));
            }
            readers.push(reader);
        }
        if !job.follows && readers.iter().all(|reader| reader.file_count() == 0) {
            return Err(ShipError::NoFiles(job.categories[0].topic.clone()));
        }
        let (counts, now) = (vec![Counts::default(); readers.len()], Instant::now());
        Ok(Self {
            job,
            observer,
            readers,
            counts,
            folder,
            state,
            unsaved_since: None,
            progress_at: now,
            forget_at: now,
            failing_since: None,
            has_warned_of_outage: false,
            is_stopped: false,
            turn: 0,
        })
    }

    async fn run(&mut self) -> Result<(), ShipError> {
        // At the start, a login that fails is a mistake and no outage.
        let is_passing: fn(&ClientError) -> bool = |error| {
            error.is_about_connecting()
                || matches!(error, ClientError::Refused { .. }) && error.is_retriable()
        };
        let job = self.job;
        let Some(mut sender) =
            self.persist(is_passing, async || Sender::connect(job).await).await?
        else {
            return Ok(());
        };
        let mut outbox =
            Outbox::new(job.compression, BATCH_BYTES.min(job.request_bytes_max - OVERHEAD_BYTES));
        while !self.is_stopped {
            self.attend();
            self.read_round(&sender, &mut outbox);
            // After a crash, a log must be recognised and keep its id.
            let mut pause = PAUSE;
            if !outbox.is_empty() && self.readers.iter().any(LogReader::has_young_logs) {
                self.save()?;
                let files = self.readers.iter().map(LogReader::file_count).sum::<usize>();
                pause = (PAUSE_PER_FILE * files as u32).clamp(PAUSE, SAVE_EVERY);
            }
            while !outbox.is_empty() {
                let mut outcomes = Vec::new();
                let sent = self
                    .persist(ClientError::is_retriable, async || {
                        sender
                            .send(&mut outbox, |category, outcome| {
                                outcomes.push((category, outcome))
                            })
                            .await
                    })
                    .await;
                outcomes.into_iter().for_each(|(category, outcome)| self.count(category, outcome));
                let Some(()) = sent? else { return Ok(()) };
                self.unsaved_since.get_or_insert_with(Instant::now);
            }
            self.readers.iter_mut().for_each(LogReader::settle);
            if self.unsaved_since.is_some_and(|since| since.elapsed() >= SAVE_EVERY) {
                self.save()?;
            }
            if self.readers.iter().any(LogReader::has_more) {
                continue;
            } else if !job.follows {
                self.readers.iter_mut().for_each(LogReader::report_removed);
                break;
            }
            sleep(pause).await;
        }
        self.take_notices();
        Ok(())
    }

    /// Tries until it succeeds, or for --timeout unless it follows. Meanwhile it keeps track of the
    /// files. `None` if it is stopped first.
    async fn persist<T>(
        &mut self,
        may_pass: fn(&ClientError) -> bool,
        mut attempt: impl AsyncFnMut() -> Result<T, ClientError>,
    ) -> Result<Option<T>, ShipError> {
        let mut back_off = BackOff::default();
        loop {
            let began = Instant::now();
            let error = match self.meanwhile(attempt()).await {
                None => return Ok(None),
                Some(Ok(value)) => {
                    self.has_warned_of_outage = false;
                    if let Some(since) =
                        self.failing_since.take().filter(|since| since.elapsed() >= WARN_AFTER)
                    {
                        self.observer.warn(&format!(
                            "The brokers are back, after {} s.",
                            since.elapsed().as_secs()
                        ));
                    }
                    return Ok(Some(value));
                }
                Some(Err(error)) => error,
            };
            let failing = self.failing_since.get_or_insert(began).elapsed();
            if !may_pass(&error) || (!self.job.follows && failing >= self.job.timeout) {
                return Err(error.into());
            } else if failing >= WARN_AFTER
                && !std::mem::replace(&mut self.has_warned_of_outage, true)
            {
                self.observer.warn(&format!("The lines wait in their files, because {error}."));
            }
            let Some(()) = self.meanwhile(sleep(back_off.next_wait())).await else {
                return Ok(None);
            };
        }
    }

    /// `None` if it is stopped before `future` ends.
    async fn meanwhile<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let (mut future, began) = (pin!(future), Instant::now());
        loop {
            let outcome = timeout(Instant::now() + PROGRESS_EVERY, &mut future).await;
            if outcome.is_none() && self.failing_since.is_none() && began.elapsed() >= WARN_AFTER {
                self.failing_since = Some(began);
                self.observer.warn("The brokers do not answer, so the lines wait in their files.");
            }
            if outcome.is_none() || self.failing_since.is_some() {
                self.attend();
            }
            if self.failing_since.unwrap_or(began).elapsed() >= WARN_AFTER {
                self.readers.iter_mut().for_each(LogReader::survey);
            }
            if outcome.is_some() || self.is_stopped {
                return outcome;
            }
        }
    }

    fn attend(&mut self) {
        if self.job.follows {
            self.readers.iter_mut().for_each(LogReader::look);
        }
        self.take_notices();
        if Instant::now() >= self.progress_at {
            self.is_stopped |= !self.report_progress();
        }
        if Instant::now() >= self.forget_at && !self.readers.iter().any(LogReader::has_more) {
            self.forget_at = Instant::now() + FORGET_EVERY;
            self.readers.iter_mut().for_each(LogReader::forget_old_logs);
        }
    }

    fn report_progress(&mut self) -> bool {
        for (counts, reader) in self.counts.iter_mut().zip(&self.readers) {
            (counts.files, counts.unsent_bytes) =
                (reader.file_count() as u64, if reader.has_more() { reader.bytes()[1] } else { 0 });
        }
        self.progress_at = Instant::now() + PROGRESS_EVERY;
        self.observer.progress(&self.counts, self.failing_since.is_some())
    }

    fn take_notices(&mut self) {
        for (counts, reader) in self.counts.iter_mut().zip(&mut self.readers) {
            for notice in reader.take_notices() {
                counts.failed_files +=
                    u64::from(!matches!(notice, Notice::Removed { is_sure: false, .. }));
                self.unsaved_since.get_or_insert_with(Instant::now);
                self.observer.warn(&notice.to_string());
            }
        }
    }

    fn read_round(&mut self, sender: &Sender, outbox: &mut Outbox) {
        let (mut bytes, mut origin, limit) =
            (0, Vec::new(), self.job.request_bytes_max - OVERHEAD_BYTES);
        outbox.begin_round();
        while bytes < ROUND_BYTES && self.readers.iter().any(LogReader::has_more) {
            self.turn = (self.turn + 1) % self.readers.len();
            let (category, mut log, mut oversized) = (self.turn, None, Vec::new());
            let (start, mut unmatched) = (&self.job.categories[category].multiline_start, None);
            let Ok(()) = self.readers[category].read::<Infallible>(STEP_BYTES, |record| {
                let (partition, prefix_bytes) = *log.get_or_insert_with(|| {
                    origin = format!("{}/{:016x}/", self.state.host, record.log_id).into_bytes();
                    (sender.partition_of(category, record.log_id), origin.len())
                });
                bytes += record.bytes.len() + origin.len();
                if record.bytes.len() > limit {
                    oversized.push(format!(
                        "{}:{} is longer than {limit} bytes",
                        record.path.display(),
                        record.line
                    ));
                    return Ok(false);
                }
                if record.line == 1
                    && start.as_ref().is_some_and(|start| is_joined_without(start, record.bytes))
                {
                    unmatched = Some(record.path.to_owned());
                }
                let (line, value) = new_part(&record);
                origin.truncate(prefix_bytes);
                write!(origin, "{line}").expect("a Vec takes any write");
                outbox.push((category, partition), value, &origin);
                Ok(true)
            });
            if let Some(path) = unmatched {
                self.observer.warn(&format!("{}:1 does not match --multiline-start, and later lines were joined to it. Check the pattern.", path.display()));
            }
            oversized
                .into_iter()
                .for_each(|cause| self.skip(category, &cause, "--max-request-size"));
        }
        outbox.finish_batches();
    }

    fn count(&mut self, category: usize, outcome: Outcome) {
        match outcome {
            Outcome::Acknowledged(batch) => {
                self.counts[category].records += batch.records;
                self.counts[category].bytes += batch.payload_bytes;
            }
            Outcome::TooLarge(origin) => {
                let mut parts = origin.rsplit('/');
                let (line, id) = (
                    parts.next().unwrap_or_default(),
                    parts.next().and_then(|id| u64::from_str_radix(id, 16).ok()),
                );
                let name = id.and_then(|id| self.readers[category].name_of(id)).unwrap_or_default();
                self.skip(
                    category,
                    &format!("{name}:{line} is too long for its topic"),
                    "the topic's max.message.bytes",
                );
            }
        }
    }

    fn skip(&mut self, category: usize, cause: &str, limit: &str) {
        let count = &mut self.counts[category].oversized;
        *count += 1;
        if *count <= OVERSIZED_NAMED || count.is_multiple_of(OVERSIZED_NAMED) {
            self.observer
                .warn(&format!("{cause}, and was not sent. Raise {limit} for later ones."));
        }
    }

    fn save(&mut self) -> Result<(), ShipError> {
        for (category, reader) in self.job.categories.iter().zip(&mut self.readers) {
            self.state.logs.insert(category.topic.clone(), reader.marks());
        }
        self.unsaved_since = None;
        self.folder.save(&self.state)
    }
}

/// Whether the record has several lines, and the first does not match `start`.
fn is_joined_without(start: &Regex, record: &[u8]) -> bool {
    let first_end = record.iter().position(|byte| *byte == b'\n');
    first_end.is_some_and(|end| {
        !start.is_match(record[..end].strip_suffix(b"\r").unwrap_or(&record[..end]))
    })
}

/// The first line's number, and the lines that have not been sent whole.
#[inline]
fn new_part<'a>(&Record { bytes, line, grown, .. }: &Record<'a>) -> (i64, &'a [u8]) {
    let Some(grown) = grown else { return (line, bytes) };
    let (sent, rest) = bytes.split_at(grown.bytes_before);
    let start = match rest {
        [b'\n', ..] => sent.len() + 1,
        [b'\r', b'\n', ..] => sent.len() + 2,
        _ => sent.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1),
    };
    (line + bytes[..start].iter().filter(|byte| **byte == b'\n').count() as i64, &bytes[start..])
}
