//! One export over several threads or topics, and one table from several workers.

use rustix::process::Signal;

use super::topics::{produce, produce_to};
use super::*;
use crate::support::{assert_refusal, eventually};

#[test]
fn any_number_of_threads_writes_the_same_table() {
    let sandbox = Sandbox::new();
    // Enough for several batches, with rejected records among them.
    let parts = (0..8).map(|part| events(part * 10_000..(part + 1) * 10_000) + "junk\n");
    sandbox.write("events", String::from_iter(parts));
    for threads in [1, 3] {
        let flags = format!("--threads {threads} --commit-every 1h --column n=$.n:int");
        sandbox.export(&format!("--input events --to t{threads} {KEYS} {flags}"), 0);
    }
    assert_eq!(sandbox.numbers("t3"), Vec::from_iter(0..80_000));
    assert!(sandbox.rows("t1") == sandbox.rows("t3"));
    assert_eq!(sandbox.rejected("t1"), sandbox.rejected("t3"));
    assert_eq!(sandbox.counters("t1"), sandbox.counters("t3"));
}

#[test]
fn each_topic_lands_in_a_folder_of_its_own() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    for (topic, numbers) in [("app.web", 0..30), ("app.auth", 30..70), ("other.app.x", 70..80)] {
        produce_to(&sandbox, &address, topic, 2, &events(numbers));
    }
    for (to, choice) in [("listed", "app.web,app.auth"), ("matched", r"'app\..*'")] {
        sandbox.export(&format!("--brokers {address} --topic {choice} --to {to} {KEYS}"), 0);
        assert_eq!(sandbox.listing(to), ["app.auth", "app.web"]);
        assert_eq!(sandbox.numbers(&format!("{to}/app.web")), Vec::from_iter(0..30));
        assert_eq!(sandbox.numbers(&format!("{to}/app.auth")), Vec::from_iter(30..70));
    }
    for (flags, cause, cure) in [
        ("--topic 'app*' --to new", "no topic matches", "`.*`"),
        ("--topic 'app.*' --to listed/app.web", "is a table", "choose another"),
    ] {
        let output = sandbox.spawn(&format!("export --brokers {address} {flags} {KEYS}")).finish();
        assert_refusal(&output, cause, cure);
    }
}

#[test]
fn a_followed_pattern_takes_a_new_topic_from_its_start() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    produce_to(&sandbox, &address, "app1", 1, &events(0..10));
    let flags = "--topic 'app.*' --to t --follow --commit-every 20ms";
    let mut export = sandbox.spawn(&format!("export --brokers {address} {flags}"));
    eventually("the first topic is queryable", || sandbox.numbers("t/app1").len() == 10);
    produce_to(&sandbox, &address, "app2", 3, &events(10..40));
    eventually("the second is too", || sandbox.numbers("t/app2") == Vec::from_iter(10..40));
    export.signal(Signal::TERM);
    assert_eq!(export.finish().status.code(), Some(0));
    assert_eq!(sandbox.numbers("t/app1"), Vec::from_iter(0..10));
}

#[test]
fn workers_share_a_topic_and_no_other_share_may_join() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let export = format!("export --brokers {address} --topic logs --to t {KEYS}");
    for end in [500, 1000] {
        produce(&sandbox, &address, 5, &events(end - 500..end));
        for worker in
            [1, 2, 3].map(|number| sandbox.spawn(&format!("{export} --worker {number}/3")))
        {
            let output = worker.finish();
            assert!(output.status.success(), "{output:?}");
        }
        assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..end));
    }
    let before = sandbox.snapshot("t");
    for share in ["", "--worker 1/2", "--worker 4/4"] {
        assert_refusal(
            &sandbox.spawn(&format!("{export} {share}")).finish(),
            "was made with",
            "repeat that",
        );
    }
    assert!(sandbox.snapshot("t") == before);
}
