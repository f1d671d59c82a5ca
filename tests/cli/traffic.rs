//! Ramps, curves, streams and sweeps of two keys.

use serde_json::Value;

use crate::support::*;

/// Whatever the machine's speed, a schedule makes the same records.
fn sent(result: &Value) -> f64 {
    assert_all_arrived(result);
    verified(result, ["acknowledged"])[0] as f64
}

#[test]
fn a_ramp_and_a_curve_send_what_their_schedules_add_up_to() {
    let sandbox = Sandbox::new();
    sandbox.write("day.csv", "\u{feff}\"Time\",\"rate\"\r\n2026-01-13 06:00:00,1.00 K\r\n\r\n2026-01-13 07:00:00,5.00 K\r\n2026-01-13 08:00:00,1.00 K\r\n");
    for (flags, records, first_factor) in [
        ("--rate 0/s..4000/s", 4000.0, 0.125),
        ("--rate-curve day.csv", 6000.0, 0.5),
        ("--rate 1400/s --rate-curve burst", 2800.0, 1.0 / 1.4),
    ] {
        sandbox.write("plain.toml", "producers = 4\nduration = '2s'\nwarmup = '0s'");
        let result = sandbox.run(&format!("run plain.toml {flags}"), "out", 0);
        assert!((sent(&result) - records).abs() <= 4.0, "{flags}: {}", sent(&result));
        assert!(
            (result["rate_curve"][0].as_f64().unwrap() - first_factor).abs() < 0.01,
            "{flags}: {}",
            result["rate_curve"]
        );
    }
}

#[test]
fn each_stream_has_its_own_traffic_and_its_own_result() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "mix.toml",
        "duration = '1s'\nwarmup = '0s'\nproducers = 2\npartitions = 2\n\
         [[stream]]\nname = 'web'\nrate = '3000/s'\ncompression = 'zstd'\nrecord-size = '100B..500B'\n\
         [[stream]]\nname = 'audit'\nrate = '200/s'\nkeys = 'zipf'\nrecord-size = '1KiB'\n",
    );
    // What a dry run prints is the same scenario.
    sandbox.write("printed.toml", sandbox.spawn("run mix.toml --dry-run").finish().stdout);
    let result = sandbox.run("run printed.toml", "out", 0);
    assert_eq!((sent(&result), &result["streams"][1]["name"]), (3200.0, &"audit".into()));
    for (folder, records, bytes) in [("stream-1", 3000.0, 300.0), ("stream-2", 200.0, 1024.0)] {
        let own: Value =
            serde_json::from_str(&sandbox.read(&format!("out/{folder}/result.json"))).unwrap();
        let mean = own["produce"]["payload_bytes"].as_f64().unwrap() / sent(&own);
        assert!(sent(&own) == records && (mean / bytes - 1.0).abs() < 0.05, "{folder}: {mean}");
    }
}

#[test]
fn two_keys_are_swept_as_a_grid_or_together() {
    let sandbox = Sandbox::new();
    let points = |flags: &str| {
        let result = sandbox.run(&format!("run --records 100 --producers 1 --sweep linger=1ms,2ms --sweep partitions=1,3 {flags}"), "out", 0);
        result["sweep"]["points"].as_array().unwrap().len()
    };
    assert_eq!([points(""), points("--sweep-together")], [4, 2]);
}
