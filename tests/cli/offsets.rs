//! Each record must be read at the offset that was acknowledged for it.

use linerate_wire::messages::ProduceResponse;
use linerate_wire::{Api, decode_response};

use crate::interceptor::intercept;
use crate::support::*;

const LOAD: &str = "--producers 4 --partitions 2 --records 4000 --batch-size 4KiB";
const COUNTS: [&str; 3] = ["received", "offsets_checked", "misplaced_partitions"];

#[test]
fn every_offset_is_checked_under_either_stamp() {
    for flags in ["--stamp batch", "--stamp record", "--keys uniform --compression lz4"] {
        let result = Sandbox::new().run(&format!("run {LOAD} --retention 64MiB {flags}"), "out", 0);
        assert_eq!(verified(&result, COUNTS), [4000, 4000, 0], "{flags}");
    }
}

#[test]
fn a_broker_that_acknowledges_one_offset_and_serves_another_fails_the_run() {
    for stamp in ["batch", "record"] {
        let sandbox = Sandbox::new();
        let (_server, address) = intercept(&sandbox, None, |call| {
            let reply = call.forward()?;
            if !call.is(Api::Produce) {
                return Some(reply);
            }
            let mut response: ProduceResponse<'_> = decode_response(&reply, call.header()).unwrap();
            for partition in response.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
                if (partition.index, partition.base_offset) == (1, 0) {
                    partition.base_offset = 1;
                }
            }
            call.answer(&response)
        });
        let result =
            sandbox.run(&format!("run --brokers {address} {LOAD} --stamp {stamp}"), "out", 1);
        assert_eq!(verified(&result, COUNTS), [4000, 4000, 1]);
        assert!(conclusion(&result).contains("not at their acknowledged offsets in 1 partition"));
    }
}
