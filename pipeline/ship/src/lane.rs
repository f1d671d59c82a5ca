//! One topic's rounds of reading, sending and saving.

use std::convert::Infallible;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures_lite::future::yield_now;
use linerate_client::{BackOff, ClientError, sleep, timeout};
use linerate_logfiles::{Framing, Joining, LogReader, Notice, Options, Style};

use crate::error::ShipError;
use crate::job::{Category, Counts, REQUEST_BYTES_MAX};
use crate::outbox::Outbox;
use crate::packer::Packer;
use crate::sender::{Outcome, Sender};
use crate::shared::{PROGRESS_EVERY, Shared};

/// What the rounds of all topics read together, and one step of one file.
const ROUND_BYTES: usize = 2 << 20;
const STEP_BYTES: usize = 256 << 10;
/// A round that meets many files with little in them ends after this time.
const ROUND_TIME_MAX: Duration = Duration::from_millis(200);
const BATCH_BYTES: usize = 512 << 10;
/// What a request and a batch add to their only record, and its origin.
const OVERHEAD_BYTES: usize = 1024;
/// A round that was not full is followed by this pause, so that the next has fuller batches.
const PAUSE: Duration = Duration::from_millis(100);
const SAVE_EVERY: Duration = Duration::from_secs(1);
const FORGET_EVERY: Duration = Duration::from_secs(3600);
/// A shorter outage, like a change of leader, is not worth a warning.
const WARN_AFTER: Duration = Duration::from_secs(2);
/// Further oversized records are counted, and named once in so many.
const OVERSIZED_NAMED: u64 = 100;

pub(crate) struct Lane<'s, 'a> {
    shared: &'s Shared<'a>,
    /// Its category's number.
    number: usize,
    category: &'a Category,
    reader: LogReader,
    packer: Packer<'s>,
    counts: Counts,
    /// When the saved state became out of date.
    unsaved_since: Option<Instant>,
    update_at: Instant,
    forget_at: Instant,
    failing_since: Option<Instant>,
}

impl<'s, 'a> Lane<'s, 'a> {
    pub(crate) fn new(shared: &'s Shared<'a>, number: usize) -> Self {
        let job = shared.job;
        let category = &job.categories[number];
        let topic = &category.topic;
        let bytes_max = job.request_bytes_max - OVERHEAD_BYTES;
        let joining = category.multiline_start.clone().map(|start| Joining { start, bytes_max });
        let options = Options {
            framing: Framing::Shipped(Style::Plain, joining),
            // A log's digests must not depend on the job's own limit.
            record_bytes_max: REQUEST_BYTES_MAX,
            follows: job.follows,
            is_shipping: true,
            is_oldest_first: true,
            excluded: Some(job.state.clone()),
        };
        let state = shared.state.borrow();
        let reader = LogReader::new(category.patterns.clone(), state.marks_of(topic), options);
        if reader.file_count() == 0 && (job.follows || job.categories.len() > 1) {
            let yet = if job.follows { " yet" } else { "" };
            shared.warn(&format!("No file matches the --input of `{topic}`{yet}."));
        }
        if reader.has_other_joinings() {
            shared.warn(&format!(
                "Until they are rotated, the logs of `{topic}` are joined as they were begun, whatever --multiline-start and --max-request-size say now."
            ));
        }
        let now = Instant::now();
        let mut lane = Self {
            shared,
            number,
            category,
            reader,
            packer: Packer::new(&shared.host, category, bytes_max, state.partitions_of(topic)),
            counts: Counts::default(),
            unsaved_since: None,
            update_at: now,
            forget_at: now,
            failing_since: None,
        };
        lane.take_notices();
        lane
    }

    pub(crate) fn has_no_input(&self) -> bool {
        self.reader.file_count() == 0 && self.counts.failed_files == 0
    }

    pub(crate) fn has_unsent(&self) -> bool {
        self.failing_since.is_some() || self.reader.has_more()
    }

    /// An error stops the other topics too, unless it is the cluster's and they will end by themselves.
    pub(crate) async fn run(&mut self) -> Result<(), ShipError> {
        let outcome = self.run_rounds().await;
        let is_own = matches!(outcome, Err(ShipError::Cluster(_))) && !self.shared.job.follows;
        if outcome.is_err() && !is_own {
            self.shared.is_stopped.set(true);
        }
        outcome
    }

    pub(crate) fn finish(&mut self) -> Result<(), ShipError> {
        self.take_notices();
        self.update_counts();
        self.save()
    }

    async fn run_rounds(&mut self) -> Result<(), ShipError> {
        // At the start, a login that fails is a mistake and no outage.
        let is_passing: fn(&ClientError) -> bool = |error| {
            error.is_about_connecting()
                || matches!(error, ClientError::Refused { .. }) && error.is_retriable()
        };
        let shared = self.shared;
        let job = shared.job;
        let topic = &self.category.topic;
        let connect = async || Sender::connect(job, topic).await;
        let Some(mut sender) = self.persist(is_passing, connect).await? else { return Ok(()) };
        if self.is_other_topic(&sender) {
            shared.warn(&format!(
                "`{topic}` is not the topic that had the earlier lines, so every file is sent again."
            ));
            self.reader.start_over();
        }
        self.save_topic_id(&sender)?;
        let batch_bytes = BATCH_BYTES.min(job.request_bytes_max - OVERHEAD_BYTES);
        let mut outbox = Outbox::new(job.compression, batch_bytes);
        while !shared.is_stopped.get() {
            self.look_and_report();
            self.read_round(sender.partition_count(), &mut outbox);
            // After a crash, a log must be recognised, and keep its id and its partition.
            if !outbox.is_empty() && self.reader.has_young_logs() {
                self.save()?;
            }
            while !outbox.is_empty() {
                let mut outcomes = Vec::new();
                let send = async || sender.send(&shared.links, &mut outbox, &mut outcomes).await;
                let sent = self.persist(ClientError::is_retriable, send).await;
                outcomes.into_iter().for_each(|outcome| self.count(outcome));
                let Some(()) = sent? else { return Ok(()) };
                self.unsaved_since.get_or_insert_with(Instant::now);
            }
            self.reader.settle();
            if self.is_other_topic(&sender) {
                shared
                    .warn(&format!("`{topic}` has been made again, and has only the lines since."));
                self.save_topic_id(&sender)?;
            }
            if self.unsaved_since.is_some_and(|since| since.elapsed() >= SAVE_EVERY) {
                self.save()?;
            }
            if self.can_read() {
                yield_now().await;
            } else if job.follows || self.reader.has_more() {
                sleep(PAUSE).await;
            } else {
                self.reader.report_removed();
                break;
            }
        }
        Ok(())
    }

    fn can_read(&self) -> bool {
        self.reader.has_more() && self.reader.idle_for().is_zero()
    }

    /// Whether the topic has been deleted and made again since the state was saved.
    fn is_other_topic(&self, sender: &Sender<'_>) -> bool {
        let state = self.shared.state.borrow();
        let known = state.topic_id(&self.category.topic);
        known.zip(sender.topic_id()).is_some_and(|(known, found)| known != found)
    }

    fn save_topic_id(&mut self, sender: &Sender<'_>) -> Result<(), ShipError> {
        let topic = &self.category.topic;
        let is_new = |id: &String| self.shared.state.borrow().topic_id(topic) != Some(id);
        let Some(id) = sender.topic_id().filter(is_new) else { return Ok(()) };
        self.shared.state.borrow_mut().set_topic_id(topic, id);
        self.save()
    }

    /// Tries until it succeeds, or for --timeout unless it follows. Meanwhile it keeps track of the
    /// files. `None` if it is stopped first.
    async fn persist<T>(
        &mut self,
        may_pass: fn(&ClientError) -> bool,
        mut attempt: impl AsyncFnMut() -> Result<T, ClientError>,
    ) -> Result<Option<T>, ShipError> {
        let job = self.shared.job;
        let mut back_off = BackOff::default();
        let mut has_warned = false;
        let mut refusal = None;
        loop {
            let began = Instant::now();
            let error = match self.meanwhile(attempt()).await {
                None => break,
                Some(Err(error)) => error,
                Some(Ok(value)) => {
                    if let Some(since) = self.failing_since.take() {
                        self.shared.end_outage(self.number, since.elapsed());
                    }
                    return Ok(Some(value));
                }
            };
            let failing = self.failing_since.get_or_insert(began).elapsed();
            // While other topics keep the shipper running, this one's refusal may be mended.
            let is_outlived = job.follows
                && job.categories.len() > 1
                && matches!(error, ClientError::Refused { .. });
            if !(may_pass(&error) || is_outlived)
                || (!job.follows && failing >= job.cluster.timeout())
            {
                return Err(error.into());
            } else if failing >= WARN_AFTER && !std::mem::replace(&mut has_warned, true) {
                self.shared
                    .warn_of_outage(format!("The lines wait in their files, because {error}."));
            }
            refusal = Some(error).filter(|error| !may_pass(error));
            let Some(()) = self.meanwhile(sleep(back_off.next_wait())).await else { break };
        }
        refusal.map_or(Ok(None), |error| Err(error.into()))
    }

    /// `None` if it is stopped before `future` ends.
    async fn meanwhile<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        let began = Instant::now();
        loop {
            let outcome = timeout(Instant::now() + PROGRESS_EVERY, &mut future).await;
            if outcome.is_none() && self.failing_since.is_none() && began.elapsed() >= WARN_AFTER {
                self.failing_since = Some(began);
                let message = "The brokers do not answer, so the lines wait in their files.";
                self.shared.warn_of_outage(message.to_owned());
            }
            if outcome.is_none() || self.failing_since.is_some() {
                self.look_and_report();
            }
            if self.failing_since.unwrap_or(began).elapsed() >= WARN_AFTER {
                self.reader.survey();
            }
            if outcome.is_some() || self.shared.is_stopped.get() {
                return outcome;
            }
        }
    }

    fn look_and_report(&mut self) {
        if self.shared.job.follows {
            self.reader.look();
        }
        self.take_notices();
        if Instant::now() >= self.update_at {
            self.update_counts();
        }
        self.shared.report_if_due();
        if Instant::now() >= self.forget_at && !self.reader.has_more() {
            self.forget_at = Instant::now() + FORGET_EVERY;
            self.reader.forget_old_logs();
        }
    }

    fn update_counts(&mut self) {
        self.counts.files = self.reader.file_count() as u64;
        self.counts.unsent_bytes =
            if self.reader.has_more() { self.reader.bytes_left() } else { 0 };
        self.update_at = Instant::now() + PROGRESS_EVERY;
        self.shared.update(self.number, self.counts, self.failing_since.is_some());
    }

    fn take_notices(&mut self) {
        for notice in self.reader.take_notices() {
            let is_failure = !matches!(
                notice,
                Notice::Removed { is_sure: false, .. }
                    | Notice::Waiting { .. }
                    | Notice::NoFile { .. }
            );
            self.counts.failed_files += u64::from(is_failure);
            self.unsaved_since.get_or_insert_with(Instant::now);
            self.shared.warn(&notice.to_string());
        }
    }

    fn read_round(&mut self, partition_count: usize, outbox: &mut Outbox) {
        let round_bytes = ROUND_BYTES / self.shared.job.categories.len();
        let end = Instant::now() + ROUND_TIME_MAX;
        outbox.begin_round();
        self.packer.begin_round(partition_count);
        while self.can_read() {
            let Ok(()) = self
                .reader
                .read::<Infallible>(STEP_BYTES, |record| Ok(self.packer.pack(&record, outbox)));
            if self.packer.round_bytes >= round_bytes || Instant::now() >= end {
                break;
            }
        }
        outbox.finish_batches();
        for path in std::mem::take(&mut self.packer.unmatched) {
            self.shared.warn(&format!("{}:1 does not match --multiline-start, and later lines were joined to it. Check the pattern.", path.display()));
        }
        for cause in std::mem::take(&mut self.packer.oversized) {
            self.skip(&cause, "--max-request-size");
        }
    }

    fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Acknowledged { records, payload_bytes } => {
                self.counts.records += records;
                self.counts.bytes += payload_bytes;
            }
            Outcome::TooLarge(origin) => {
                let mut parts = origin.rsplit('/');
                let line = parts.next().unwrap_or_default();
                let id = parts.next().and_then(|id| u64::from_str_radix(id, 16).ok());
                let name = id.and_then(|id| self.reader.name_of(id)).unwrap_or_default();
                let cause = format!("{name}:{line} is too long for its topic");
                self.skip(&cause, "the topic's max.message.bytes");
            }
        }
    }

    fn skip(&mut self, cause: &str, limit: &str) {
        self.counts.oversized += 1;
        let count = self.counts.oversized;
        if count <= OVERSIZED_NAMED || count.is_multiple_of(OVERSIZED_NAMED) {
            self.shared.warn(&format!("{cause}, and was not sent. Raise {limit} for later ones."));
        }
    }

    fn save(&mut self) -> Result<(), ShipError> {
        self.unsaved_since = None;
        let changes = self.reader.take_changes();
        let partitions = &mut self.packer.partitions;
        changes.forgotten.iter().for_each(|id| _ = partitions.remove(id));
        self.shared.state.borrow_mut().save(&self.category.topic, changes, partitions)
    }
}
