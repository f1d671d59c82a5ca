//! The table that a run's consumer exports to.

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use linerate_client::Clock;
use linerate_consume::Consumers;
use linerate_export::{Backend, Export, Log, Source, TableSink, TopicExport, definition_of};
use linerate_results::{Ending, ExportFacts};
use linerate_settings::quantity::Size;

use crate::listener::Listener;
use crate::machine::file_system_of;
use crate::scenario::Scenario;
use crate::scratch::Scratch;
use crate::session::Session;
use crate::timed_sink::TimedSink;
use crate::topics::Topics;

pub(crate) struct Warehouse {
    sink: Arc<Mutex<TimedSink>>,
    /// Unless the table is to be kept.
    _scratch: Option<Scratch>,
    listener: &'static dyn Listener,
}

impl Warehouse {
    /// `None` if the scenario has no table. Unless it is to be kept, it goes into `location`.
    pub(crate) fn open(
        scenario: &Scenario,
        location: Option<&Path>,
        topics: &Topics,
        starts: &[i64],
        clock: Clock,
        listener: &'static dyn Listener,
    ) -> Result<Option<Self>> {
        let Some(table) = &scenario.table else { return Ok(None) };
        let scratch =
            table.to.is_none().then(|| Scratch::make(location, Size(0), listener)).transpose()?;
        let root = table
            .to
            .as_deref()
            .or(scratch.as_ref().map(Scratch::path))
            .expect("it has one or the other");
        let name = &topics.route.topics[0].name;
        let target = table.target(root).for_topic(name, false)?;
        let reader = table.reader(Source::Topic(name.clone()))?;
        // Opening it would stop an export that is writing there.
        ensure!(
            definition_of(&target, None)?.is_none(),
            "{} is not empty, and a run measures a new table; choose another",
            target.shown().display()
        );
        let mut topic = TopicExport::open(&target, reader, table.settings(false))?;
        let logs = Vec::from_iter(
            starts.iter().map(|&start| Log { offsets: start..start, wanted_start: None }),
        );
        topic.identify(topics.route.topic_id(0))?;
        topic.resume(topics.route.cluster_id.as_deref(), &logs)?;
        let mut sink = TableSink::default();
        sink.topics.push(topic);
        sink.route(&topics.route);
        Ok(Some(Self {
            sink: Arc::new(Mutex::new(TimedSink::new(sink, clock))),
            _scratch: scratch,
            listener,
        }))
    }

    pub(crate) fn attach(&self, consumers: &Consumers) {
        consumers.set_sink(self.sink.clone());
    }

    /// Once the consumer has ended.
    pub(crate) fn close(self, session: &mut Session<'_>) {
        let mut sink = self.sink.lock().expect("a panic ends the process");
        let facts = facts(sink.export());
        if let Some(first) = &sink.export().summary().first_rejection {
            self.listener.tell("rejected", first);
        }
        let all_rejected = facts.first_rejection.as_ref().filter(|_| facts.written == 0);
        let all_rejected =
            all_rejected.map(|first| format!("the export rejected every record, first at {first}"));
        if let Some(reason) =
            sink.table.take_failure().map(|failure| failure.to_string()).or(all_rejected)
        {
            session.cut_short(Ending::Broken(reason));
        }
        session.result.export = Some(facts);
    }
}

fn facts(export: &Export) -> ExportFacts {
    let summary = export.summary();
    let counters = summary.counters.without_tombstones();
    ExportFacts {
        read: counters.read,
        written: counters.written,
        rejected: counters.rejected,
        // Its detail may quote the record, and a result is made to be passed on.
        first_rejection: summary.first_rejection.as_ref().map(|first| first.place.clone()),
        never_found: export.never_found(),
        commits: summary.commits,
        files: summary.files,
        stored_bytes: summary.stored_bytes,
        file_system: match export.target().backend() {
            Ok(Backend::Folder) | Err(_) => file_system_of(export.root()),
            Ok(other) => other.name().to_owned(),
        },
    }
}
