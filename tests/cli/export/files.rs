//! What a table holds.

use serde_json::json;

use super::*;
use crate::support::assert_refusal;

#[test]
fn records_land_unchanged_in_their_partitions_with_typed_columns() {
    let sandbox = Sandbox::new();
    let lines = [
        r#"{"t": "2014-01-13T23:30:00-01:00", "k": "Zürich 1", "n": 7, "x": 1.5, "ok": true, "tags": ["a"]} "#,
        r#"{"t":1389593459250,"k":"../../out","n":"2e2","x":"0.25","ok":"FALSE","tags":null}"#,
        r#"{"t":"","k":null,"n":"many"}"#,
        r#"{"k":""}"#,
    ];
    sandbox.write("in.json", lines.join("\n"));
    let said = sandbox.export(
        "--input in.json --to lake/t --partition-by 'ts=date($.t)' --partition-by 'k=$.k' --parquet-compression zstd \
         --column n=$.n:int,x=$.x:double,ok=$.ok:boolean --column at=$.t:timestamp --column tags=$.tags --column typo=$.T --max-rejected 25%",
        0,
    );
    let nowhere = "ts=__HIVE_DEFAULT_PARTITION__/k=__HIVE_DEFAULT_PARTITION__";
    let expected = [
        (
            "ts=2014-01-13/k=..%2F..%2Fout",
            2,
            "200|0.25|false|2014-01-13 06:10:59.250000 +00:00|null|null",
        ),
        (
            "ts=2014-01-14/k=Zürich 1",
            1,
            "7|1.5|true|2014-01-14 00:30:00.000000 +00:00|[\"a\"]|null",
        ),
        (nowhere, 3, "null|null|null|null|null|null"),
        (nowhere, 4, "null|null|null|null|null|null"),
    ];
    let expected = expected.map(|(folder, line, extras)| {
        format!("{folder}|{}|in.json|{line}|{extras}", lines[line - 1])
    });
    let found = sandbox
        .rows("lake/t")
        .into_iter()
        .map(|row| format!("{}|{}", row.folder, row.cells.join("|")));
    assert_eq!(Vec::from_iter(found), expected);
    assert_eq!(sandbox.counters("lake/t")["mistyped"], json!({"n": 1}));
    assert!(
        said.contains("No record had a value at $.T.") && said.contains("`n` is null for 1 value "),
        "{said}"
    );
    assert_eq!(sandbox.listing("lake"), ["t"]);
    assert!(
        sandbox
            .listing("lake/t")
            .iter()
            .all(|name| name.starts_with('_') != name.starts_with("ts="))
    );
}

#[test]
fn a_file_gives_the_same_table_however_it_was_saved() {
    let clean = events(0..3000).replace("Server1", "Sérveur 一");
    let utf16 = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let (front, back) = clean.split_at(clean.find("\"n\":1500}\n").unwrap() + 10);
    let saved = [
        clean.clone().into_bytes(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        clean.trim_end().into(),
        format!("\u{feff}{front}\u{feff}{back}\n \n").into(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [gzip(format!("\u{feff}{front}")), gzip(back)].concat(),
        format!("\n{}", clean.replace('\n', "\n\n \t\r\n")).into(),
        clean.replace("StackId", r"St\u0061ckId").replace('é', r"\u00e9").into(),
    ];
    let [same @ .., spaced, escaped] = saved.map(|bytes| {
        let sandbox = Sandbox::new();
        sandbox.write("in", bytes);
        sandbox.export(&format!("--input in --to t {KEYS}"), 0);
        assert_eq!(sandbox.counters("t")["read"], 3000);
        sandbox.rows("t")
    });
    assert_eq!(
        same[0].iter().filter(|row| row.folder == "ts=2014-01-14/stackid=Sérveur 一").count(),
        500
    );
    assert_in_source_order(&same[0]);
    assert!(same.iter().all(|rows| *rows == same[0]));
    // A row still names its true line, and keeps its text as it was.
    for ((clean, mut spaced), mut escaped) in same[0].iter().zip(spaced).zip(escaped) {
        spaced.cells[2] = (spaced.cells[2].parse::<u64>().unwrap() / 3 + 1).to_string();
        escaped.cells[0] = escaped.cells[0].replace(r"\u0061", "a").replace(r"\u00e9", "é");
        assert_eq!([&spaced, &escaped], [clean; 2]);
    }
}

#[test]
fn bad_records_are_set_aside_with_their_reason_and_origin() {
    let sandbox = Sandbox::new();
    let bad = [
        (events(0..1).trim_end().trim_end_matches('}').into(), "malformed"),
        (br#"{"TimeStamp":"01/02/2014"}"#.to_vec(), "bad_date"),
        (b"{\"a\":\"caf\xe9\"}".to_vec(), "not_utf8"),
        (format!("{{\"a\":\"{}\"}}", "x".repeat(9 << 20)).into(), "too_large"),
        (format!("{{\"a\":{}", "[".repeat(100_000)).into(), "too_deep"),
        (
            format!("{{\"Properties\":{{\"StackId\":\"{}\"}}}}", "/".repeat(83)).into(),
            "long_partition_value",
        ),
    ];
    for (number, (line, _)) in bad.iter().enumerate() {
        sandbox
            .append("in.json", [line, &b"\n"[..], events(number..number + 1).as_bytes()].concat());
    }
    let said = sandbox.export(&format!("--input in.json --to t {KEYS} --max-rejected 50%"), 0);
    assert!(
        said.starts_with("PASS export: 12 read, 6 written, 6 rejected.")
            && said.contains("in.json:1: EOF"),
        "{said}"
    );
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..6));
    let rejected = sandbox.rejected("t");
    let counters = sandbox.counters("t");
    for ((found, (_, reason)), line) in rejected.iter().zip(&bad).zip((1..).step_by(2)) {
        let seen = json!([
            found["reason"],
            found["source_file"],
            found["source_line"],
            counters["rejected"][reason]
        ]);
        assert_eq!(seen, json!([reason, "in.json", line, 1]));
    }
    assert_eq!(rejected[1]["record"], r#"{"TimeStamp":"01/02/2014"}"#);
    assert_eq!(rejected[2]["record_base64"], "eyJhIjoiY2Fm6SJ9");
}

#[test]
fn too_many_rejections_fail_even_when_it_is_run_again() {
    let sandbox = Sandbox::new();
    sandbox.write("some.json", events(0..993) + &"junk\n".repeat(7));
    for (limit, exit_code) in [("0.69%", 1), ("0", 1), ("0.7%", 0), ("0.007", 0)] {
        sandbox.export(&format!("--input some.json --to t --max-rejected {limit}"), exit_code);
    }
    assert_eq!(sandbox.numbers("t").len(), 993);
    sandbox.write("all.json", "junk\n");
    for _ in 0..2 {
        assert!(sandbox.export("--input all.json --to t", 1).contains("Every record was rejected"));
    }
    sandbox.append("all.json", events(993..994));
    sandbox.export("--input all.json --to t --max-rejected 50%", 0);
    sandbox.write("none.json", "");
    sandbox.export("--input none.json --to empty", 0);
}

#[test]
fn a_job_s_file_has_the_flags_as_keys() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("job[1]")).unwrap();
    let line =
        |day: u8| format!("h - - [{day}/May/2015:23:05:03 -0100] \"GET / HTTP/1.1\" 2{day} 7\n");
    sandbox.write("job[1]/a,1.log", line(17));
    sandbox.write("job[1]/b.log.gz", gzip(line(18)));
    sandbox.write(
        "job[1]/nightly.toml",
        "\u{feff}Input = ['a,1.log', '*.gz']\r\nformat = 'Apache'\r\nto = 't'\r\nmax_rejected = 0.01\r\n\
         partition_by = ['day=date($.time)', 'status=$.status:int']\r\n",
    );
    let ddl = sandbox.export("job[1]/nightly.toml --print-ddl", 0);
    assert!(
        ddl.contains("PARTITIONED BY (`day` DATE, `status` BIGINT)")
            && !sandbox.path("job[1]/t").exists()
    );
    sandbox.export("job[1]/nightly.toml", 0);
    let folders = Vec::from_iter(sandbox.rows("job[1]/t").into_iter().map(|row| row.folder));
    assert_eq!(folders, ["day=2015-05-18/status=217", "day=2015-05-19/status=218"]);
    assert_eq!(sandbox.export("--to job[1]/t --print-ddl", 0), ddl);
    sandbox.export("job[1]/nightly.toml --to other --partition-by host=host", 0);
    assert!(sandbox.path("other/host=h").is_dir());
}

#[test]
fn protobuf_messages_are_framed_by_their_lengths() {
    let sandbox = Sandbox::new();
    // message E { optional string k = 1; }
    sandbox.write(
        "e.desc",
        b"\x0a\x13\x0a\x01e\x22\x0e\x0a\x01E\x12\x09\x0a\x01k\x18\x01\x20\x01\x28\x09",
    );
    let long = [&b"\xcb\x01\x0a\xc8\x01"[..], &[b'x'; 200]].concat();
    sandbox.write("in.pb", [&b"\x03\x0a\x01\n\x02\x10\x01\x01\x0a"[..], &long[..100]].concat());
    let export = "--input in.pb --to t --format protobuf --descriptor-set e.desc --column k=k --max-rejected 50%";
    sandbox.export(export, 0);
    assert_eq!(sandbox.counters("t")["rejected"], json!({"malformed": 2}));
    sandbox.append("in.pb", &long[100..]);
    sandbox.export(export, 0);
    let rows = sandbox.rows("t");
    assert_eq!(rows[0].cells[0], "[10, 1, 10]");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row.cells[2..].join("|"))),
        ["1|\n", "2|null", &format!("4|{}", "x".repeat(200))]
    );
    sandbox.append("in.pb", [&long[..], b"\xff\xff\x7f", &long].concat());
    for _ in 0..2 {
        let output = sandbox.spawn(&format!("export {export}")).finish();
        assert_refusal(&output, "message 6 does not have its length", "a whole file");
        assert_eq!(sandbox.rows("t").len(), 4);
    }
}

#[test]
fn more_partitions_than_open_files_keep_their_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", events(0..400).repeat(2));
    sandbox.export("--input in.json --to t --partition-by n=n:int", 0);
    assert_eq!(sandbox.counters("t")["written"], 800);
    assert!(
        sandbox
            .rows("t")
            .iter()
            .all(|row| row.cells[0].ends_with(&format!(":{}}}", &row.folder[2..])))
    );
}
