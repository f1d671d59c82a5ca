use super::*;
use crate::support::assert_refusal;

#[test]
fn a_mistake_is_refused_before_any_table_is_made() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", events(0..3));
    sandbox.write("job.toml", "partition_bye = 'a=a'");
    for (arguments, cause, cure) in [
        ("export --to t --input in.json 'gone*'", "gone*: no file matches", "--follow"),
        ("export --to t --input .", "folder or a pipe", "the files themselves"),
        ("export --to t", "nothing to read", "--input"),
        ("export --input in.json", "folder", "--to"),
        ("export --to gs://lake/t --input in.json", "unknown kind", "s3://"),
        ("export --to t --input in.json --table t", "in a database", "postgres://"),
        ("export --to t --input in.json --latest-by id", "in a database", "postgres://"),
        ("export --to t --input in.json --since-column id", "for a database", "leave it out"),
        ("export --to t --input in.json --since-overlap 5", "for a database", "leave it out"),
        ("export --to t --input postgres://db --timezone UTC", "as they are", "in a view"),
        ("export --to t --input in.json --to-table t", "into another", "leave it out"),
        ("export --to t --input in.json --worker 1/2", "for a topic", "leave out"),
        (
            "export postgres://ann:secret@127.0.0.1:1/db",
            "read postgres://127.0.0.1:1/db:",
            "give a text file",
        ),
        ("run warehouse --latest-by id", "in a database", "postgres://"),
        ("export --to t --input in.json --from 5", "for a topic", "leave out"),
        ("export --to t --input . --follow", "is a folder", "give its files"),
        (
            "export --to t --input in.json --format json --pattern .",
            "is for --format text",
            "leave --pattern out",
        ),
        ("export --to t --topic logs", "needs a cluster", "--brokers"),
        ("export --to t --brokers 127.0.0.1:1 --topic *", "--topic", "regular expression"),
        ("export --to t --brokers 127.0.0.1:1 --topic a --follow --until 5", "no end", "leave out"),
        (
            "export --to t --brokers 127.0.0.1:1 --topic a --from 2100-01-01",
            "to come",
            "run it then",
        ),
        ("export --to t --input in.json --partition-by ../x=a", "cannot name", "a letter"),
        (
            "export --to t --input in.json --partition-by x=a:double",
            "nearly every record",
            "date()",
        ),
        (
            "export --to t --input in.json --partition-by x=a --column X=b",
            "already has",
            "another name",
        ),
        ("export --to t --input in.json --max-rejected 5", "--max-rejected", "0.5%"),
        (
            "export --to t --input in.json --format protobuf --descriptor-set in.json",
            "descriptor set",
            "protoc",
        ),
        ("export --input in.json job.toml", "read as records", "put it first"),
        ("export job.toml", "no key `partition-bye`", "partition-by"),
        ("export --to . --input in.json", "no checkpoint", "empty folder"),
        ("run warehouse --consumers 2", "one consumer", "leave out"),
        ("run warehouse --to .", "not empty", "another --to"),
        ("run warehouse --to t --repeat 2", "one run", "leave out"),
    ] {
        assert_refusal(&sandbox.spawn(arguments).finish(), cause, cure);
        assert_eq!(sandbox.listing(".").len(), 2, "{arguments}");
    }
}

#[test]
fn a_table_takes_only_what_it_was_made_with() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", events(0..3));
    sandbox.export("--input in.json --to t --partition-by n=n", 0);
    sandbox.export("--input in.json --to t --partition-by \"n = $['n']:STRING\"", 0);
    let refusal =
        |flags: &str| sandbox.spawn(&format!("export --input in.json --to t {flags}")).finish();
    for flags in ["", "--print-ddl"] {
        assert_refusal(&refusal(flags), "made with --partition-by 'n=$.n'", "repeat that");
    }
    for flags in ["", "--input in.json --partition-by n=n"] {
        let ddl = sandbox.export(&format!("--to t --print-ddl {flags}"), 0);
        assert!(ddl.contains("PARTITIONED BY (`n` STRING)"), "{ddl}");
    }
    assert_refusal(
        &refusal("--partition-by n=n --column a=a"),
        "made with no --column",
        "repeat that",
    );

    let lock = File::open(sandbox.path("t/_lock")).unwrap();
    lock.lock().unwrap();
    assert_refusal(&refusal("--partition-by n=n"), "another export", "let it end");
    lock.unlock().unwrap();
    sandbox.write("t/_checkpoint.json", "{\"format\": 99}");
    assert_refusal(&refusal("--partition-by n=n"), "format 99", "upgrade");
    sandbox.write("t/_checkpoint.json", "{\"format\": 1");
    assert_refusal(&refusal("--partition-by n=n"), "damaged", "restore it");
    std::fs::remove_file(sandbox.path("t/_checkpoint.json")).unwrap();
    assert_refusal(&refusal("--partition-by n=n"), "no checkpoint", "empty folder");
    assert_eq!(sandbox.numbers("t"), [0, 1, 2]);
}

#[test]
fn a_staging_folder_that_is_not_ours_is_left_alone() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("t/_staging")).unwrap();
    sandbox.write("t/_staging/in.json", events(0..3));
    assert_refusal(
        &sandbox.spawn("export --input t/_staging/in.json --to t").finish(),
        "`_staging`",
        "empty folder",
    );
    assert_eq!(sandbox.listing("t/_staging"), ["in.json"]);
}

#[test]
fn too_many_partitions_are_refused_and_another_key_may_then_be_tried() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", events(0..20_001));
    let output = sandbox
        .spawn("export --input in.json --to t --partition-by n=n --commit-every 1h")
        .finish();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.code() == Some(2)
            && message.contains("more than 20000 partitions, such as n=20000"),
        "{message}"
    );
    sandbox.export(&format!("--input in.json --to t {KEYS}"), 0);
    assert_eq!(sandbox.counters("t")["written"], 20_001);
}
