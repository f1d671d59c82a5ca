//! One bad topic or table among several never stops the rest.

use linerate_client::{Cluster, block_on};
use rustix::process::Signal;

use super::*;
use crate::support::eventually;

fn delete(address: &str, topic: &str) {
    block_on(async {
        Cluster::connect(address, &Default::default(), Default::default())
            .await?
            .delete(&[topic.to_owned()])
            .await
    })
    .unwrap();
}

#[test]
fn a_run_exports_the_good_topics_and_names_the_others() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let names = ["deleted", "remade", "sound", "emptied"];
    let topics = format!("--brokers {address} --topic {} --to t", names.join(","));
    names.iter().for_each(|topic| send(&sandbox, &address, topic, &records(0..2)));
    export(&sandbox, &topics, 0);
    delete(&address, "deleted");
    delete(&address, "remade");
    std::fs::remove_file(sandbox.path("t/emptied/part-0000000001-000000.parquet")).unwrap();
    names[1..].iter().for_each(|topic| send(&sandbox, &address, topic, &records(2..5)));
    let said = export(&sandbox, &topics, 2);
    assert!(said.contains("it had to leave out `deleted`, `emptied`, `remade`"), "{said}");
    assert_eq!(integers(&sandbox, "t/sound", "n"), [0, 1, 2, 3, 4]);
    assert_eq!(integers(&sandbox, "t/remade", "n"), [0, 1]);
}

#[test]
fn a_follower_goes_on_when_topics_are_deleted_or_made_again() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    let names = ["app.deleted", "app.remade", "app.sound"];
    let has = |topic: &str, count| {
        integers(&sandbox, &format!("t/{topic}"), "n") == Vec::from_iter(0..count)
    };
    names.iter().for_each(|topic| send(&sandbox, &address, topic, &records(0..2)));
    let flags =
        "--topic 'app.*' --to t --column n=$.n:int --follow --commit-every 10ms --timeout 2s";
    let mut follower = sandbox.spawn(&format!("export --brokers {address} {flags}"));
    eventually("all are exported", || names.iter().all(|topic| has(topic, 2)));
    delete(&address, "app.deleted");
    delete(&address, "app.remade");
    names[1..].iter().for_each(|topic| send(&sandbox, &address, topic, &records(2..5)));
    eventually("the sound one goes on", || has("app.sound", 5));
    follower.signal(Signal::TERM);
    let output = follower.finish();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains("`app.deleted`, `app.remade`"),
        "{output:?}"
    );
    assert!(has("app.remade", 2));
}
