//! A record's key, time and headers in a table, and tombstones.

use bytes::{Bytes, BytesMut};
use kafka_protocol::records::{
    Compression, Record, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions,
};
use linerate_wire::{BatchBuilder, ErrorCode, Stamp};
use serde_json::json;

use super::*;
use crate::peer::Peer;
use crate::support::{Process, assert_refusal};

/// 2014-01-13T06:10:59.250Z.
const TIME_MS: i64 = 1_389_593_459_250;

fn record(key: Option<&[u8]>, value: Option<&str>, timestamp: i64) -> Record {
    let mut builder = BatchBuilder::default();
    builder.push(None, b"", Stamp { run: 0, producer: 0, sequence: 0, scheduled_us: 0 });
    let mut batch = Bytes::copy_from_slice(builder.finish(None));
    let plain = RecordBatchDecoder::decode(&mut batch).unwrap().records.remove(0);
    let [key, value] =
        [key, value.map(str::as_bytes)].map(|bytes| bytes.map(Bytes::copy_from_slice));
    Record { key, value, timestamp, headers: Default::default(), ..plain }
}

struct Topic {
    sandbox: Sandbox,
    peer: Peer,
    source: String,
    _server: Process,
}

impl Topic {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
        let mut peer = Peer::connect(address.parse().unwrap());
        assert_eq!(peer.create("logs", 1), ErrorCode::NONE);
        Self { sandbox, peer, source: format!("--brokers {address} --topic logs"), _server }
    }

    fn send(&mut self, records: impl IntoIterator<Item = Record>) {
        for record in records {
            let mut batch = BytesMut::new();
            let options = RecordEncodeOptions { version: 2, compression: Compression::None };
            RecordBatchEncoder::encode(&mut batch, &[record], &options).unwrap();
            self.peer.produce(0, 1, &batch).unwrap();
        }
    }

    fn export(&self, flags: &str) -> String {
        self.sandbox.export(&format!("{} --to t {flags}", self.source), 0)
    }

    /// Each row's folder, and its cells after the record and its origin.
    fn rows(&self) -> Vec<String> {
        let rows = self.sandbox.rows("t").into_iter();
        rows.map(|row| format!("{}|{}", row.folder, row.cells[3..].join("|"))).collect()
    }
}

#[test]
fn attributes_are_paths_in_any_format() {
    for format in ["--column n=n", "--column n=n --pattern '(?<n>[0-9]+)'"] {
        let mut topic = Topic::new();
        let mut traced = record(Some(b"7"), Some(r#"{"n":1,"@key":"no"}"#), TIME_MS);
        traced.headers.insert("trace.id".into(), Some("abc".into()));
        topic.send([
            traced,
            record(Some(b"\xff"), Some(r#"{"n":2}"#), 5),
            record(None, Some(r#"{"n":3}"#), -1),
        ]);
        topic.export(&format!(
            "--max-rejected 34% --partition-by 'day=date(@timestamp)' --column id=@key:int,trace=@header.trace.id \
             {format} --column at=@timestamp,p=@partition:int,o=@offset:int"
        ));
        assert_eq!(
            topic.rows(),
            [
                r"day=1970-01-01|null|null|2|1970-01-01T00:00:00.005Z|0|1|\xFF|1970-01-01 00:00:00.005000 +00:00",
                "day=2014-01-13|7|abc|1|2014-01-13T06:10:59.250Z|0|0|7|2014-01-13 06:10:59.250000 +00:00",
                "day=__HIVE_DEFAULT_PARTITION__|null|null|3|null|0|2|null|null",
            ]
        );
    }
}

#[test]
fn a_record_s_own_timestamp_comes_first_and_a_file_has_no_attributes() {
    let mut topic = Topic::new();
    let line = r#"{"@timestamp":"2020-02-02","@key":"own"}"#;
    let columns =
        "--column a=@timestamp,b=@kafka-timestamp:int,source_key=$.@key,source_timestamp=@key";
    topic.send([record(Some(b""), Some(line), TIME_MS)]);
    topic.export(columns);
    assert_eq!(topic.rows(), [format!("|2020-02-02|{TIME_MS}|own|")]);
    topic.sandbox.write("a.json", line);
    topic.sandbox.export(&format!("--input a.json --to f {columns}"), 0);
    assert_eq!(topic.sandbox.rows("f")[0].cells[3..], ["2020-02-02", "null", "own", "own"]);
}

#[test]
fn a_tombstone_is_no_failure_and_keeps_its_key() {
    let mut topic = Topic::new();
    topic.send([record(Some(b"a"), Some("{}"), TIME_MS), record(Some(b"a"), None, TIME_MS)]);
    let said = topic.export("--max-rejected 0");
    assert!(
        said.contains("2 read, 1 written, 0 rejected, 1 tombstone") && !said.contains("warning"),
        "{said}"
    );
    topic.send([record(Some(b"b"), None, TIME_MS)]);
    topic.export("");
    let expected = json!({
        "reason": "tombstone", "detail": "it deletes its key", "source_partition": 0, "source_offset": 2,
        "source_key": "b", "source_timestamp": "2014-01-13T06:10:59.250Z",
    });
    assert_eq!(topic.sandbox.rejected("t")[1], expected);

    topic.send([record(Some(b"c"), Some(""), TIME_MS), record(Some(b"c"), None, TIME_MS)]);
    assert!(
        topic
            .sandbox
            .export(&format!("{} --to t", topic.source), 1)
            .contains("Every record was rejected")
    );
    assert_eq!(topic.sandbox.counters("t")["rejected"], json!({"empty": 1, "tombstone": 3}));
    let other = topic.sandbox.spawn(&format!("export {} --to t --column id=@key", topic.source));
    let of_file = topic
        .sandbox
        .spawn("export --input data/catalog.json --to f --format text --column id=@key");
    assert_refusal(&of_file.finish(), "no field @key", "need a topic");
    assert_refusal(&other.finish(), "no --column", "--column 'id=@key'");
}
