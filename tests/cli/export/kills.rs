//! `kill -9` at seeded moments, with new input before each.

use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use rustix::process::Signal;

use super::topics::produce;
use super::*;

const KILLS: usize = 50;
const EACH: usize = 200;

/// `feed` adds lines to the source.
fn kill_often(sandbox: &Sandbox, source: &str, feed: impl Fn(&str)) {
    let export = format!("{source} --to t {KEYS} --commit-every 1ms");
    let mut random = fastrand::Rng::with_seed(7);
    let mut rounds = 0;
    let mut kills = 0;
    let mut feed = || {
        feed(&(events(rounds * EACH..(rounds + 1) * EACH) + "junk\n"));
        rounds += 1;
        rounds
    };
    feed();
    let began = Instant::now();
    sandbox.export(&export, 0);
    // It follows how long a run takes, so that kills land all over one on any machine.
    let mut reach = began.elapsed();
    while kills < KILLS {
        feed();
        let mut process = sandbox.spawn(&format!("export {export}"));
        std::thread::sleep(reach.mul_f64(random.f64()));
        process.signal(Signal::KILL);
        let output = process.finish();
        let was_killed = output.status.signal().is_some();
        assert!(was_killed || output.status.success(), "{output:?}");
        kills += usize::from(was_killed);
        reach = reach.mul_f64(if was_killed { 1.05 } else { 0.8 });
    }
    let rounds = feed();
    sandbox.export(&export, 0);
    assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..rounds * EACH));
    assert_in_source_order(&sandbox.rows("t"));
    assert_eq!(sandbox.counters("t")["rejected"]["malformed"], rounds);
}

#[test]
fn kills_leave_every_line_of_a_file_once() {
    let sandbox = Sandbox::new();
    kill_often(&sandbox, "--input in.json", |lines| sandbox.append("in.json", lines));
}

#[test]
fn kills_leave_every_record_of_a_topic_once() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB --shards 2");
    let source = format!("--brokers {address} --topic logs");
    kill_often(&sandbox, &source, |lines| produce(&sandbox, &address, 3, lines));
}
