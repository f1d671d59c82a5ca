//! A broker's ordinary policies are no failure, and Kafka's settings reach the wire.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use linerate_wire::messages::*;
use linerate_wire::{Api, ErrorCode, decode_response};
use serde_json::{Value, json};

use crate::interceptor::{Call, intercept};
use crate::support::{Sandbox, assert_all_arrived, has_warning, verified};

/// Something for a handler to write to, and for the test to read.
fn shared<T: Default>() -> [Arc<Mutex<T>>; 2] {
    let one = Arc::<Mutex<T>>::default();
    [Arc::clone(&one), one]
}

#[test]
fn a_connection_that_is_closed_while_idle_costs_nothing() {
    let sandbox = Sandbox::new();
    let [connections, seen] = shared::<BTreeSet<usize>>();
    let (_server, address) = intercept(&sandbox, Some(Duration::from_secs(1)), move |call| {
        connections.lock().unwrap().extend(call.is(Api::Produce).then_some(call.connection));
        call.forward()
    });
    let result = sandbox.run(
        &format!("run --brokers {address} --topic logs --producers 1 --rate 0.4/s --records 3"),
        "out",
        0,
    );
    assert_eq!(verified(&result, ["acknowledged", "received"]), [3, 3]);
    assert_eq!(
        (&result["generator"]["first_error"], seen.lock().unwrap().len()),
        (&Value::Null, 3)
    );
}

#[test]
fn connections_that_fail_at_the_start_are_tried_again() {
    let sandbox = Sandbox::new();
    let (_server, address) =
        intercept(&sandbox, None, |call| (call.connection % 2 == 1).then(|| call.forward())?);
    assert_all_arrived(&sandbox.run(
        &format!("run --brokers {address} --topic logs --producers 1 --records 10 --acks all"),
        "out",
        0,
    ));
}

#[test]
fn topics_are_created_in_chunks_and_a_controller_s_refusals_are_waited_out() {
    let sandbox = Sandbox::new();
    let [sizes, seen] = shared::<Vec<usize>>();
    let (_server, address) = intercept(&sandbox, None, move |call| {
        if !call.is(Api::CreateTopics) {
            return call.forward();
        }
        let asked = call.body::<CreateTopicsRequest>().topics;
        let mut sizes = sizes.lock().unwrap();
        sizes.push(asked.len());
        let error = match sizes.len() {
            1 => ErrorCode::NOT_CONTROLLER,
            3 => ErrorCode::THROTTLING_QUOTA_EXCEEDED,
            _ => return call.forward(),
        };
        let topics =
            asked.iter().map(|topic| CreatedTopic { name: topic.name, error, error_message: None });
        call.answer(&CreateTopicsResponse { throttle_time_ms: 100, topics: topics.collect() })
    });
    // The harness would know the server by its cluster id, and send it one large request.
    let plan =
        linerate_client::TopicPlan { partitions: 16, replicas: None, settings: Default::default() };
    let names = Vec::from_iter((0..600).map(|number| format!("logs-{number}")));
    let mut created = Vec::new();
    let route = linerate_client::block_on(async {
        let mut cluster =
            linerate_client::Cluster::connect(&address, &Arc::default(), Default::default())
                .await?;
        cluster.route_or_create(&names, &plan, &mut created).await
    });
    assert_eq!((route.unwrap().partition_count(), created), (9600, names));
    assert_eq!(*seen.lock().unwrap(), [294, 294, 294, 294, 12]);
}

/// Makes the server look like two brokers, of which the second leads partition 1.
fn as_two_brokers(call: &Call<'_>) -> Option<Vec<u8>> {
    let reply = call.forward()?;
    if !call.is(Api::Metadata) {
        return Some(reply);
    }
    let mut metadata: IdentifiedMetadata = decode_response(&reply, call.header()).unwrap();
    metadata.brokers.push(BrokerMetadata { node_id: 1, ..metadata.brokers[0].clone() });
    let partitions = metadata.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
    partitions.for_each(|partition| partition.leader_id = partition.index);
    call.answer(&metadata)
}

#[test]
fn a_throttle_holds_up_only_its_own_broker_and_batches_grow_meanwhile() {
    let sandbox = Sandbox::new();
    let [requests, seen] = shared::<[usize; 2]>();
    let (_server, address) = intercept(&sandbox, None, move |call| {
        if !call.is(Api::Produce) {
            return as_two_brokers(call);
        }
        let reply = call.forward()?;
        let partition = call.body::<ProduceRequest>().topics[0].partitions[0].index;
        requests.lock().unwrap()[partition as usize] += 1;
        call.answer(&ProduceResponse {
            throttle_time_ms: 1000 * partition,
            ..decode_response(&reply, call.header()).unwrap()
        })
    });
    let load = "--producers 1 --partitions 2 --keys sequential --rate 200/s --records 600 --linger 20ms --acks all";
    let result = sandbox.run(&format!("run --brokers {address} {load}"), "out", 0);
    assert_eq!(verified(&result, ["acknowledged", "received"]), [600, 600]);
    let [free, throttled] = *seen.lock().unwrap();
    assert!(free > 3 * throttled, "{free} and {throttled}");
}

#[test]
fn a_consumer_goes_to_the_replica_that_the_leader_names() {
    let sandbox = Sandbox::new();
    let [leader_s, seen] = shared::<BTreeSet<usize>>();
    let (_server, address) = intercept(&sandbox, None, move |call| {
        if !call.is(Api::Fetch) {
            return as_two_brokers(call);
        }
        let request = call.body::<FetchRequest>();
        let mut connections = leader_s.lock().unwrap();
        let settings = (request.rack_id, request.min_bytes, request.max_bytes, request.max_wait_ms);
        assert_eq!(settings, ("east", 10, 65_536, 150));
        connections.insert(call.connection);
        if connections.first() != Some(&call.connection) {
            return call.forward();
        }
        let partitions = vec![FetchedPartition { preferred_read_replica: 1, ..Default::default() }];
        call.answer(&FetchResponse {
            topics: vec![FetchedTopic { name: "logs", partitions }],
            ..Default::default()
        })
    });
    let fetching = "--rack east --fetch-min-size 10B --fetch-max-size 64KiB --fetch-wait 150ms";
    let result = sandbox.run(&format!("run --brokers {address} --topic logs --partitions 1 --producers 1 --records 50 {fetching}"), "out", 0);
    assert_all_arrived(&result);
    assert_eq!(
        (&result["consumers"]["first_error"], seen.lock().unwrap().len()),
        (&Value::Null, 2)
    );
}

#[test]
fn no_request_is_above_the_limit_and_batch_size_counts_compressed_bytes() {
    let sandbox = Sandbox::new();
    let [lengths, seen] = shared::<Vec<usize>>();
    let (_server, address) = intercept(&sandbox, None, move |call| {
        lengths.lock().unwrap().extend(call.is(Api::Produce).then_some(call.frame.len()));
        call.forward()
    });
    let longest_with = |properties: &str, flags: &str| {
        sandbox.write("client.properties", properties);
        let run = format!(
            "run --brokers {address} --client-config client.properties --producers 1 --rate max --records 30000"
        );
        assert_all_arrived(&sandbox.run(&format!("{run} {flags}"), "out", 0));
        seen.lock().unwrap().drain(..).max().unwrap()
    };
    for flags in [
        "",
        "--keys uniform",
        "--topics 50",
        "--record-size 500B --random-share 1 --compression gzip",
    ] {
        let longest = longest_with("max.request.size=20000\nbatch.size=1000000", flags);
        assert!((18_000..=20_000).contains(&longest), "{flags}: {longest}");
    }
    // The estimate is far too low when the lines stop compressing.
    let noise =
        || String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(200)) + "\n";
    sandbox.write(
        "lines",
        ("a".repeat(200) + "\n").repeat(25_000)
            + &String::from_iter(std::iter::repeat_with(noise).take(5000)),
    );
    for flags in ["", "--keys uniform"] {
        let properties =
            "max.request.size=20000\nbatch.size=1000000\ncompression.type=lz4\nacks=all";
        assert!(longest_with(properties, &format!("--payload-file lines {flags}")) <= 20_000);
    }
    let properties = "batch.size=16384\ncompression.type=zstd";
    assert!((14_000..=16_500).contains(&longest_with(properties, "")));
    assert!(longest_with(properties, "--batch-size 16KiB") < 6000);
}

#[test]
fn acks_0_acknowledges_nothing_and_says_so() {
    let sandbox = Sandbox::new();
    for rate in ["20000/s", "max"] {
        let result = sandbox.run(
            &format!("run --acks 0 --producers 3 --records 5000 --rate {rate} --retention 64MiB"),
            "out",
            0,
        );
        assert_eq!(verified(&result, ["acknowledged", "received", "lost"]), [0, 5000, 0]);
        assert_eq!(result["conclusion"], "All 5,000 sent records arrived, once and in order.");
        assert!(
            has_warning(&result, "no_acks") && result["produce"]["latency_us"]["p99"].is_null()
        );
    }
}

#[test]
fn records_that_a_broker_drops_at_acks_0_fail_the_run() {
    let sandbox = Sandbox::new();
    let (_server, address) = intercept(&sandbox, None, |call| {
        if call.is(Api::Produce) { Some(Vec::new()) } else { call.forward() }
    });
    let result = sandbox.run(
        &format!("produce --brokers {address} --topic logs --acks 0 --producers 1 --records 7"),
        "out",
        1,
    );
    assert!(
        result["conclusion"]
            .as_str()
            .unwrap()
            .contains("7 records that were sent with acks=0 never reached")
    );
}

#[test]
fn fewer_producers_than_topics_write_to_them_all() {
    let sandbox = Sandbox::new();
    let shape =
        "--topics 30 --partitions 2 --producers 90 --consumers 90 --max-clients 4 --shards 2";
    let result = sandbox.run(
        &format!("run {shape} --records 2400 --rate 20000/s --retention 128MiB"),
        "out",
        0,
    );
    assert_all_arrived(&result);
    assert_eq!(
        (&result["generator"]["producers"], &result["generator"]["partitions_used"]),
        (&json!(4), &json!(60))
    );
    assert!(has_warning(&result, "clients_shared"));
}

#[test]
fn a_dry_run_contacts_nothing_and_prints_a_scenario_that_reads_back() {
    let sandbox = Sandbox::new();
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&requests);
    let (_server, address) = intercept(&sandbox, None, move |call| {
        counter.fetch_add(1, Ordering::Relaxed);
        call.forward()
    });
    let printed = |arguments: &str| {
        let output = sandbox.spawn(&format!("run {arguments} --dry-run --out out")).finish();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    sandbox.run("run --records 1 --retention 64MiB", "out", 0);
    let load = "--rate 1000/s --record-size 1000B --linger 0s --warmup 0s --duration 100s --subscriptions 2 --replication-factor 3";
    let first = printed(&format!("--brokers {address} {load}"));
    for line in [
        "200 for producers and 2 for consumers",
        "105 MiB is written",
        "2.19 MB/s on the wire from them",
    ] {
        assert!(first.contains(line), "{first}");
    }
    sandbox.write("again.toml", &first);
    assert_eq!(printed("again.toml"), first);
    assert_eq!(requests.load(Ordering::Relaxed), 0);
    assert!(sandbox.path("out/result.json").exists());
}

#[test]
fn config_providers_fill_in_properties() {
    let sandbox = Sandbox::new();
    sandbox.write("secrets.properties", "Linger=7\r\nother=1");
    sandbox.write("rack", "east\n");
    let printed = |properties: &str| {
        sandbox.write("client.properties", properties);
        let mut command = sandbox.command("run --client-config client.properties --dry-run");
        let output = command.env("KAFKA_HOST", "kafka-ssl.example.com").output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let found = printed(
        "config.providers=env,vault\nconfig.providers.vault.class=org.apache.kafka.common.config.provider.FileConfigProvider\n\
         bootstrap.servers=${env:KAFKA_HOST}:9093\nlinger.ms=${vault:secrets.properties:Linger}\nclient.rack=${directory:.:rack}-${a:b}",
    );
    for line in [
        r#"brokers = "kafka-ssl.example.com:9093""#,
        r#"linger = "7ms""#,
        r#"rack = "east-${a:b}""#,
    ] {
        assert!(found.contains(line) && !found.contains("ignored"), "{found}");
    }
    assert!(
        printed("sasl.password=${env:NOT_SET_ANYWHERE}")
            .contains("NOT_SET_ANYWHERE; set that variable")
    );
    assert!(
        printed("sasl.password=${file:secrets.properties:pass}").contains("has no property pass")
    );
}
