//! A table's checkpoint and manifests, spoilt in every way.

use super::*;
use crate::spoil::{Spoilt, spoilings};
use crate::support::assert_refusal;

const EXPORT: &str = "export --input a.log --to t --partition-by 'ts=date($.TimeStamp)'";

#[test]
fn any_damage_to_a_small_file_is_harmless_or_reported_and_the_right_file_undoes_it() {
    let sandbox = Sandbox::new();
    let history = [10, 20, 30].map(|count| {
        sandbox.write("a.log", events(0..count));
        assert!(sandbox.spawn(EXPORT).finish().status.success());
        sandbox.snapshot("t")
    });
    sandbox.write("a.log", events(0..31));
    let is_small = |name: &&String| !name.ends_with(".parquet");
    let published = &history[2];
    // As a kill leaves it, between the last commit's checkpoint and its renames.
    let cut_short = published.iter().map(|(name, bytes)| match name.rsplit_once('/') {
        Some((_, file)) if file.contains("0000000003") => {
            (format!("_staging/{file}.staged"), bytes.clone())
        }
        _ => (name.clone(), bytes.clone()),
    });
    let cut_short = cut_short.collect();
    let mut refusals = 0;
    let mut cases = 0;
    let staged = ["_staging/0000000003.json.staged".to_owned()];
    for (sound, names) in [
        (published, Vec::from_iter(published.keys().filter(is_small))),
        (&cut_short, vec![&staged[0]]),
    ] {
        for name in names {
            let older = Vec::from_iter(history.iter().filter_map(|older| older.get(name).cloned()));
            for Spoilt { how, contents, .. } in spoilings(&sound[name], older, usize::MAX) {
                sandbox.restore("t", sound);
                sandbox.put(&format!("t/{name}"), contents.as_deref());
                let output = sandbox.spawn(EXPORT).finish();
                if !output.status.success() {
                    let said = String::from_utf8_lossy(&output.stderr);
                    let cure = if said.contains("newer") { "upgrade" } else { "restore" };
                    assert_refusal(&output, "error: t", cure);
                    sandbox.put(&format!("t/{name}"), Some(&sound[name]));
                    assert!(sandbox.spawn(EXPORT).finish().status.success(), "{name}, {how}");
                    refusals += 1;
                }
                assert_eq!(sandbox.numbers("t"), Vec::from_iter(0..31), "{name}, {how}");
                let now = sandbox.snapshot("t");
                let mut data = published.iter().filter(|(name, _)| !is_small(name));
                assert!(data.all(|(name, bytes)| now[name] == *bytes), "{name}, {how}");
                cases += 1;
            }
        }
    }
    println!("{refusals} of {cases} were refused");
    assert!(0 < refusals && refusals < cases);
}

#[test]
fn an_older_checkpoint_shows_even_when_the_manifests_have_been_taken() {
    let sandbox = Sandbox::new();
    let checkpoints = [2, 3].map(|count| {
        sandbox.write("a.log", events(0..count));
        assert!(sandbox.spawn(EXPORT).finish().status.success());
        sandbox.read("t/_checkpoint.json")
    });
    std::fs::remove_dir_all(sandbox.path("t/_manifests")).unwrap();
    sandbox.write("t/_checkpoint.json", &checkpoints[0]);
    assert_refusal(&sandbox.spawn(EXPORT).finish(), "is of a later one", "restore it");
    // As an editor may save it.
    sandbox.write("t/_checkpoint.json", checkpoints[1].replace('\n', "\r\n").replace("  ", "\t"));
    assert!(sandbox.spawn(EXPORT).finish().status.success());
    assert_eq!(sandbox.numbers("t"), [0, 1, 2]);
}
