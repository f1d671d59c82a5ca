//! The commit protocol, on a connection that fails, or lets another export in, at each request in turn.

mod latest;
mod memory;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use linerate_wire::Envelope;
use memory::{REFUSED, Session, Shared};

use super::SqlTable;
use crate::database::Dialect;
use crate::definition::{Definition, Format, Source};
use crate::destination::{Codec, Origin};
use crate::error::{ExportError, Result, outage};
use crate::format::{Reader, W3cHeader};
use crate::pipeline::{Export, Record, Settings};
use crate::target::Target;

const DIALECTS: [Dialect; 2] = [Dialect::Postgres, Dialect::Mysql];
const RECORDS: u64 = 8;
const RECORDS_PER_COMMIT: u64 = 3;
/// This record's number is written as a word.
const MISTYPED: u64 = 4;

#[derive(Clone)]
struct Database {
    server: Shared,
    dialect: Dialect,
}

impl Database {
    fn new(dialect: Dialect) -> Self {
        let server = Shared::default();
        server.lock().unwrap().has_constraint = true;
        Self { server, dialect }
    }

    /// `step` is given the number of each step, which counts on over the export's connections.
    fn open(
        &self,
        retries_rejected: bool,
        step: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<Export> {
        let definition = Definition {
            columns: "n=$.n:int".parse().unwrap(),
            ..Definition::new(Source::Files, Format::Json)
        };
        let mut target = target();
        target.retries_rejected = retries_rejected;
        self.open_table(definition, &target, step)
    }

    fn open_table(
        &self,
        definition: Definition,
        target: &Target,
        step: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<Export> {
        let settings =
            Settings { codec: Codec::Snappy, commit_every: Duration::MAX, is_endless: false };
        let steps = AtomicUsize::new(0);
        let step = Arc::new(move || step(steps.fetch_add(1, Ordering::Relaxed)));
        let Self { server, dialect } = self.clone();
        Export::open_with(
            Box::new(move |target, wanted, _, claim| {
                let step = Arc::clone(&step);
                let session = Session::new(&server, dialect, move || step());
                Ok(Box::new(SqlTable::open(session, target, wanted, claim)?))
            }),
            target,
            Reader::new(definition, None).unwrap(),
            settings,
            None,
        )
    }

    fn export_all(&self) -> Export {
        let mut export = self.open(false, |_| Ok(())).unwrap();
        feed(&mut export, RECORDS).unwrap();
        export
    }

    /// The table has the rows `numbers`, and each other record is rejected once.
    #[track_caller]
    fn assert_has(&self, numbers: &[u64], step: usize) {
        let totals = self.export_all().totals().clone();
        let contents = self.server.lock().unwrap().committed.clone();
        let mut rows = Vec::from_iter(contents.rows.iter().map(|row| row.parse::<u64>().unwrap()));
        rows.sort_unstable();
        assert_eq!(rows, numbers, "{:?} at step {step}", self.dialect);
        rows.extend(contents.rejected.values().map(|line| {
            serde_json::from_str::<serde_json::Value>(line).unwrap()["source_line"]
                .as_u64()
                .unwrap()
        }));
        rows.sort_unstable();
        assert_eq!(rows, Vec::from_iter(0..RECORDS), "{:?} at step {step}", self.dialect);
        assert_eq!([totals.read, totals.written], [RECORDS, numbers.len() as u64]);
    }
}

fn target() -> Target {
    let mut target = Target::new("postgres://db".as_ref());
    target.table = Some("t".to_owned());
    target
}

const TAKEN: [u64; 6] = [0, 1, 2, 5, 6, 7];

/// Exports the numbers from the checkpoint's up to `end`.
fn feed(export: &mut Export, end: u64) -> Result<()> {
    let part = export.add_file_name("in".to_owned());
    for number in export.totals().read..end {
        let text = match number {
            MISTYPED => r#"{"n":"four"}"#.to_owned(),
            _ => format!(r#"{{"n":{number}}}"#),
        };
        export.add(&Record {
            origin: Origin { part, position: number as i64 },
            value: text.as_bytes(),
            envelope: &Envelope::default(),
            heading: &W3cHeader::default(),
            written_by: None,
        })?;
        if (number + 1) % RECORDS_PER_COMMIT == 0 || number + 1 == end {
            export.commit(export.marks().clone())?;
        }
    }
    Ok(())
}

fn failing_at(wanted: usize) -> impl Fn(usize) -> io::Result<()> {
    move |step| if step == wanted { Err(outage("down")) } else { Ok(()) }
}

#[test]
fn a_crash_at_any_request_leaves_each_record_once() {
    for dialect in DIALECTS {
        for step in 0.. {
            let database = Database::new(dialect);
            let outcome = database
                .open(false, failing_at(step))
                .and_then(|mut export| feed(&mut export, RECORDS));
            database.assert_has(&TAKEN, step);
            match outcome {
                Err(error) => assert!(error.is_outage(), "{error}"),
                Ok(()) => {
                    assert!(step > 80, "{step}");
                    break;
                }
            }
        }
    }
}

#[test]
fn an_export_that_reconnects_after_any_request_counts_each_record_once() {
    for dialect in DIALECTS {
        let mut reconnections = 0;
        for step in 0.. {
            let database = Database::new(dialect);
            let Ok(mut export) = database.open(false, failing_at(step)) else { continue };
            if feed(&mut export, RECORDS).is_ok() {
                break;
            }
            export
                .reconnect()
                .unwrap_or_else(|error| panic!("{dialect:?} at step {step}: {error}"));
            feed(&mut export, RECORDS).unwrap();
            assert_eq!(export.summary().counters, *export.totals(), "{dialect:?} at step {step}");
            assert_eq!(export.standing().faults, 2);
            database.assert_has(&TAKEN, step);
            reconnections += 1;
        }
        assert!(reconnections > 50, "{reconnections}");
    }
}

#[test]
fn a_second_export_at_any_request_leaves_each_record_once() {
    // It only claims, or commits some records, or all of them.
    for (dialect, rival_end) in
        DIALECTS.into_iter().flat_map(|dialect| [0, 2, RECORDS].map(|end| (dialect, end)))
    {
        let mut fenced = 0;
        for step in 0..140 {
            let database = Database::new(dialect);
            let shared = database.clone();
            let letting_in = move |number| {
                if number == step {
                    let rival = shared
                        .open(false, |_| Ok(()))
                        .and_then(|mut rival| feed(&mut rival, rival_end));
                    // It may find a lock taken.
                    assert!(rival.err().is_none_or(|error| error.is_outage()));
                }
                Ok(())
            };
            match database.open(false, letting_in).and_then(|mut export| feed(&mut export, RECORDS))
            {
                Err(ExportError::Locked(_)) => fenced += 1,
                outcome => outcome.unwrap(),
            }
            database.assert_has(&TAKEN, step);
        }
        assert!(fenced > 40, "{fenced}");
    }
}

#[test]
fn a_retry_that_fails_at_any_request_doubles_and_loses_nothing() {
    for dialect in DIALECTS {
        for step in 0.. {
            let database = Database::new(dialect);
            database.export_all();
            database.server.lock().unwrap().has_constraint = false;
            let is_done = database.open(true, failing_at(step)).is_ok();
            let standing = database.open(true, |_| Ok(())).unwrap().standing();
            assert_eq!([standing.faults, standing.read], [1, RECORDS]);
            database.assert_has(&[0, 1, 2, REFUSED.parse().unwrap(), 5, 6, 7], step);
            if is_done {
                assert!(step > 40, "{step}");
                break;
            }
        }
    }
}

#[test]
fn a_mended_record_that_was_accepted_does_not_excuse_a_later_one_of_its_batch() {
    let database = Database::new(Dialect::Postgres);
    let mut export = database.open(false, |_| Ok(())).unwrap();
    feed(&mut export, MISTYPED).unwrap();
    let mut lenient = target();
    lenient.max_rejected = Some(1.0);
    let definition = export.definition().clone();
    let mut export = database.open_table(definition, &lenient, |_| Ok(())).unwrap();
    export.commit(export.marks().clone()).unwrap();
    database.export_all();

    database.server.lock().unwrap().has_constraint = false;
    let standing = database.open(true, |_| Ok(())).unwrap().standing();
    assert_eq!([standing.faults, standing.read], [1, RECORDS - MISTYPED]);
    database.assert_has(&[0, 1, 2, 3, 5, 6, 7], 0);
}

#[test]
fn rejections_from_before_a_table_was_filled_again_are_not_retried() {
    for dialect in DIALECTS {
        let database = Database::new(dialect);
        database.export_all();
        {
            let server = &mut *database.server.lock().unwrap();
            let rejected = &mut server.committed.rejected;
            let stale = rejected.values().find(|line| line.contains("refused")).unwrap().clone();
            rejected.insert(0, stale);
            server.has_constraint = false;
        }
        let error = database.open(true, |_| Ok(())).err().unwrap();
        assert!(matches!(error, ExportError::StaleRejections { stored: 2, counted: 1, .. }));
        database.server.lock().unwrap().committed.rejected.remove(&0);
        database.open(true, |_| Ok(())).unwrap();
        database.assert_has(&[0, 1, 2, 3, 5, 6, 7], 0);
    }
}

#[test]
fn a_table_that_is_emptied_under_an_export_stops_it_and_the_next() {
    let database = Database::new(Dialect::Postgres);
    let mut export = database.open(false, |_| Ok(())).unwrap();
    feed(&mut export, 2).unwrap();
    database.server.lock().unwrap().committed.rows.clear();
    assert!(matches!(feed(&mut export, RECORDS), Err(ExportError::MissingRows { .. })));
    drop(export);
    assert!(matches!(database.open(false, |_| Ok(())), Err(ExportError::MissingRows { .. })));
    database.server.lock().unwrap().committed.checkpoint = None;
    database.assert_has(&TAKEN, 0);
}

/// It has read the numbers up to 3, and its table of rejected records has no ids.
#[test]
fn a_checkpoint_of_format_1_goes_on() {
    let database = Database::new(Dialect::Postgres);
    drop(database.open(false, |_| Ok(())).unwrap());
    {
        let server = &mut *database.server.lock().unwrap();
        let checkpoint = include_str!("../../../../../../tests/formats/1/sql-checkpoint.json");
        let rejected = include_str!("../../../../../../tests/formats/1/sql-rejected.json");
        server.has_constraint = false;
        server.committed.checkpoint = Some(("1".to_owned(), checkpoint.to_owned()));
        server.committed.rows = ["0", "1", "2"].map(str::to_owned).into();
        server.committed.rejected.insert(1000, rejected.to_owned());
        server.committed.tables.get_mut("linerate_rejected").unwrap().retain(|name| name != "id");
    }
    let mut export = database.open(true, |_| Ok(())).unwrap();
    feed(&mut export, RECORDS).unwrap();
    database.assert_has(&[0, 1, 2, 3, 5, 6, 7], 0);
}
