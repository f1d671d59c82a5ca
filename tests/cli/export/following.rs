//! `export --input ... --follow`.

use rustix::process::Signal;

use super::*;
use crate::support::eventually;

#[test]
fn files_are_followed_through_rotation_and_a_kill() {
    let sandbox = Sandbox::new();
    let start = || {
        sandbox
            .spawn(&format!("export --to t {KEYS} --input 'a.log*' --follow --commit-every 50ms"))
    };
    let await_events =
        |count| eventually("all have arrived", || sandbox.numbers("t").len() >= count);
    let export = start();
    let all = events(0..20);
    let (early, late) = all.split_at(all.len() - 9);
    sandbox.write("a.log", early);
    await_events(19);
    sandbox.append("a.log", late);
    sandbox.rename("a.log", "a.log.1");
    sandbox.write("a.log", events(20..400));
    await_events(400);
    drop(export);
    sandbox.write("a.log.0", events(20..410));
    sandbox.write("a.log", events(410..420));
    let mut export = start();
    await_events(420);
    export.signal(Signal::TERM);
    assert!(export.finish().status.success() && sandbox.rejected("t").is_empty());
    sandbox.assert_exports("'a.log*'", 420);
}
