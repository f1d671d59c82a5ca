//! The same failures for a table of each key's latest row, which tombstones empty on the way.

use super::*;

/// Each is a key, and whether it is a tombstone. A record's value is its offset.
const COMMITS: [&[(&str, bool)]; 4] = [
    &[("a", false), ("b", false), ("a", false)],
    &[("a", true), ("b", true)],
    &[("c", false), ("c", true), ("b", false), ("d", false), ("e", false)],
    &[("b", true), ("b", false), ("d", true)],
];

fn open(
    database: &Database,
    step: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static,
) -> Result<Export> {
    let definition = Definition {
        columns: "id=@key,n=$.n:int".parse().unwrap(),
        ..Definition::new(Source::Topic("logs".to_owned()), Format::Json)
    };
    let mut target = target();
    target.latest_by = Some("id".to_owned());
    database.open_table(definition, &target, step)
}

/// Exports the commits that the checkpoint does not count.
fn feed(export: &mut Export) -> Result<()> {
    for records in &COMMITS[commits_with(export.totals().read)..] {
        for (position, (key, is_tombstone)) in (export.totals().read as i64..).zip(*records) {
            let text = format!(r#"{{"n":{position}}}"#);
            let mut envelope = Envelope::default();
            envelope.key = Some(key.as_bytes());
            envelope.is_tombstone = *is_tombstone;
            export.add(&Record {
                origin: Origin { part: 0, position },
                value: if *is_tombstone { b"" } else { text.as_bytes() },
                envelope: &envelope,
                heading: &W3cHeader::default(),
                written_by: None,
            })?;
        }
        export.commit(export.marks().clone())?;
    }
    Ok(())
}

fn commits_with(records: u64) -> usize {
    let is_count = |count: &usize| COMMITS[..*count].concat().len() as u64 == records;
    (0..=COMMITS.len()).find(is_count).expect("a commit is whole or not there")
}

#[test]
fn a_failure_at_any_request_leaves_each_key_s_latest_row() {
    for dialect in DIALECTS {
        for step in 0.. {
            let database = Database::new(dialect);
            let outcome =
                open(&database, failing_at(step)).and_then(|mut export| feed(&mut export));
            let mut export = open(&database, |_| Ok(())).unwrap();
            feed(&mut export).unwrap();

            let mut rows = database.server.lock().unwrap().committed.rows.clone();
            rows.sort();
            assert_eq!(rows, ["'b',11", "'e',9"], "{dialect:?} at step {step}");
            let totals = export.totals();
            assert_eq!([totals.read, totals.written, totals.tombstones()], [13, 8, 5]);
            match outcome {
                Err(error) => assert!(error.is_outage(), "{error}"),
                Ok(()) => {
                    assert!(step > 60, "{step}");
                    break;
                }
            }
        }
    }
}
