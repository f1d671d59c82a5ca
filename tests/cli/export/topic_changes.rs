//! Topics that are deleted, made again or given more partitions under a shipper.

use super::pipeline::Pipeline;
use super::*;

#[test]
fn a_deleted_topic_holds_up_no_other_and_goes_on_once_it_is_made_again() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    // With so many logs, some are in a partition that the new topic lacks.
    let append_to_all = |first: usize| {
        (0..20).for_each(|log| {
            sandbox.append(&format!("a.log-{log}"), events(first + log..first + log + 1))
        });
    };
    append_to_all(0);
    sandbox.write("b.log", events(0..1));
    let shipper =
        pipeline.shipper("--input 'web=a.log*' --input other=b.log --follow --timeout 1h");
    pipeline.await_events(20);
    pipeline.delete_topic("web");
    append_to_all(20);
    for count in 2..5 {
        sandbox.append("b.log", events(count - 1..count));
        pipeline.await_events_in("other", "of-other", 0..count);
    }
    pipeline.produce("web", |_| ());
    append_to_all(40);
    pipeline.await_events_in("web", "of-new", 20..60);
    shipper.terminate();
}

#[test]
fn a_topic_that_stays_deleted_is_created_again() {
    let pipeline = Pipeline::new();
    pipeline.sandbox.write("a.log", events(0..5));
    let shipper = pipeline.shipper("--follow --timeout 1s");
    pipeline.await_events(5);
    pipeline.delete_topic("web");
    pipeline.sandbox.append("a.log", events(5..9));
    pipeline.await_events_in("web", "of-new", 5..9);
    shipper.terminate();
}

#[test]
fn a_log_stays_in_its_partition_when_there_are_more() {
    let pipeline = Pipeline::new();
    let sandbox = &pipeline.sandbox;
    pipeline.produce("web", |_| ());
    for first in [0, 20] {
        (0..20).for_each(|log| {
            sandbox.append(&format!("a.log-{log}"), events(first + log..first + log + 1))
        });
        pipeline.ship("", 0);
        if first == 0 {
            pipeline.delete_topic("web");
        }
    }
    pipeline.export("");
    assert_eq!(sandbox.column("t", 1), ["0"; 40]);
}

#[test]
fn a_topic_that_is_deleted_between_two_runs_gets_every_file_again() {
    for is_made_again in [false, true] {
        let pipeline = Pipeline::new();
        let sandbox = &pipeline.sandbox;
        sandbox.write("a.log.1.gz", gzip(events(0..300)));
        sandbox.write("a.log", events(300..305));
        pipeline.ship("", 0);
        pipeline.delete_topic("web");
        if is_made_again {
            pipeline.produce("web", |_| ());
        }
        sandbox.append("a.log", events(305..310));
        assert!(pipeline.ship("", 0).contains("every file is sent again"));
        assert!(pipeline.ship("", 0).contains("ship: 0 records sent"));
        pipeline.await_events(310);
    }
}
