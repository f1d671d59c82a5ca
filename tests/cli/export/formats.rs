//! Tables that earlier builds wrote. Every later build must go on from them.

use std::path::Path;
use std::process::Command;

use super::topics::produce;
use super::*;

/// Each has the first 40 events and a rejected line. `cut` was killed between its checkpoint and
/// moving its files into place.
#[test]
fn every_version_is_resumed() {
    let sandbox = Sandbox::new();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/tables.tar.gz");
    let mut tar = Command::new("tar");
    assert!(tar.arg("-xzf").arg(kept).current_dir(sandbox.path(".")).status().unwrap().success());
    let lines = events(0..40) + "junk\n" + &events(40..50);
    sandbox.write("app.log", &lines);
    let (_server, address) = sandbox.serve("--data-dir data --retention 64MiB");
    produce(&sandbox, &address, 1, &lines);
    let topic = format!("--brokers {address} --topic logs");
    for (table, source) in
        [("of-file", "--input app.log"), ("cut", "--input app.log"), ("of-topic", &topic)]
    {
        let said = sandbox.export(&format!("{source} --to {table} {KEYS} --column n=$.n:int"), 0);
        assert!(said.contains("export: 10 read"), "{said}");
        assert_eq!(sandbox.numbers(table), Vec::from_iter(0..50));
        assert_eq!(sandbox.counters(table)["read"], 51);
    }
}
