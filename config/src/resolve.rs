//! From a scenario's name and some flags to a [`Scenario`], with the checks between its keys.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use linerate_export::Source;

use crate::chaos::Chaos;
use crate::keys::{GeneralKeys, Keys, Load, PARTITIONS_MAX, ServerKeys, TableKeys};
use crate::layers::{self, Layered};
use crate::load::TopicOverrides;
use crate::open_messaging::is_workload;
use crate::scenario::{DEFAULT_RETENTION, Role, Scenario};
use crate::scenario_file::DEFAULT_SCENARIO;
use crate::slo::Slo;
use crate::sweep::Sweep;
use crate::values::{Acks, Isolation};

/// These shape only a topic that has to be created.
const CREATING_KEYS: [&str; 3] = ["partitions", "replication-factor", "topic-config"];

/// `source` is a built-in scenario's name, a TOML file or an OpenMessaging workload.
pub fn resolve(role: Role, source: &Path, flags: Keys) -> Result<Scenario> {
    let layered = layers::stack(source, flags.clone())?;
    let Some(sweep) = layered.keys.general.sweep.clone() else {
        return settle(role, source, &flags, layered);
    };
    let mut variants = variants(&sweep, role, source, &flags)?;
    let first = variants[0].clone();
    variants.iter_mut().for_each(|variant| variant.general.sweep = None);
    Ok(Scenario { variants, ..first })
}

/// A scenario for each value. All are checked before the first runs.
fn variants(sweep: &Sweep, role: Role, source: &Path, flags: &Keys) -> Result<Vec<Scenario>> {
    let key = sweep.key.as_str();
    ensure!(
        key != "rate" || flags.load.find_max != Some(true),
        "--find-max chooses the rate; sweep another key, or leave it out"
    );
    let vary = |value: &String| {
        let flags = Keys::parse([(key, value.clone())])?.over(flags.clone())?;
        settle(role, source, &flags, layers::stack(source, flags.clone())?)
    };
    let (mut scenarios, mut settled) = (Vec::new(), Vec::new());
    for value in &sweep.values {
        let scenario = vary(value).map_err(|error| anyhow!("--sweep {key}={value}: {error}"))?;
        let keys = scenario.keys();
        ensure!(
            keys.contains_key(key) && !settled.contains(&keys),
            "--sweep {key}={value} would change nothing here; give each value once, for a key that this run uses"
        );
        ensure!(
            !CREATING_KEYS.contains(&key)
                || scenario.server.is_some()
                || scenario.general.topic.is_none(),
            "a topic that exists is used as it is; to sweep {key}, leave out --topic"
        );
        settled.push(keys);
        scenarios.push(scenario);
    }
    Ok(scenarios)
}

fn settle(role: Role, source: &Path, flags: &Keys, layered: Layered) -> Result<Scenario> {
    let Layered { keys, access, mut ignored } = layered;
    let Keys { mut general, load, read, table, server, range } = keys;
    ensure!(
        role == Role::Run || (general.brokers.is_some() && general.topic.is_some()),
        "it needs a cluster and a topic; add --brokers HOST:PORT and --topic NAME"
    );
    let read = read.settle();
    ensure!(
        role != Role::Consume || read.consumers > 0,
        "no consumer would read anything; give --consumers 1 or more"
    );
    let (mut load, has_own_server) = (Load::resolve(load)?, general.brokers.is_none());
    let chaos = match role {
        Role::Consume => None,
        Role::Run | Role::Produce => Chaos::resolve(&mut load, has_own_server)?,
    };
    if role != Role::Consume {
        load.resolve_transactions(has_own_server)?;
    }
    ensure!(
        role != Role::Run
            || load.abort_share.is_none()
            || read.isolation == Isolation::ReadCommitted,
        "consumers that read uncommitted records cannot verify --abort-share; add --isolation read-committed"
    );
    count_topics(&mut general)?;
    let is_default =
        source == Path::new(DEFAULT_SCENARIO) && general.name.as_deref() == Some(DEFAULT_SCENARIO);
    if is_default && role != Role::Run {
        general.name = Some(role.command().to_owned());
    }
    if !has_own_server && server != ServerKeys::default() {
        ignored.push("those of linerate's own server".to_owned());
    }
    let mut server = server.settle();
    // What a backlog needs is known only once the payloads are.
    server.retention = server.retention.or(load.backlog.is_none().then_some(DEFAULT_RETENTION));
    let scenario = Scenario {
        role,
        has_given_timeout: general.timeout.is_some()
            && (general.driver.is_none() || flags.general.timeout.is_some()),
        is_workload: is_workload(source),
        general: general.settle(),
        load: (role != Role::Consume).then_some(load),
        read: (role != Role::Produce).then_some(read),
        table: (role != Role::Produce && table != TableKeys::default()).then(|| table.settle()),
        server: has_own_server.then_some(server),
        range: range.settle(),
        chaos,
        topic_overrides: TopicOverrides::of(&flags.load),
        access: Arc::new(access),
        variants: Vec::new(),
        ignored,
    };
    check_load(&scenario)?;
    check_workers(&scenario)?;
    check_table(&scenario)?;
    Ok(scenario)
}

fn count_topics(general: &mut GeneralKeys) -> Result<()> {
    let listed = general.topic.as_ref().map_or(1, |names| names.split(',').count() as u64);
    let topics = *general.topics.get_or_insert(listed);
    ensure!(
        listed == 1 || listed == topics,
        "--topic names {listed} topics, and --topics is {topics}; leave --topics out"
    );
    Ok(())
}

fn check_load(Scenario { general, load, .. }: &Scenario) -> Result<()> {
    let Some(load) = load else { return Ok(()) };
    ensure!(
        !load.find_max || (load.records.is_none() && load.backlog.is_none() && general.repeat == 1),
        "--find-max makes timed runs of its own; leave out either it, or --records, --backlog and --repeat"
    );
    ensure!(
        !load.find_max || general.slo.iter().all(|slo| slo.latency_limits().count() == slo.0.len()),
        "--find-max chooses the rate, so it cannot be a goal; leave `rate` out of --slo"
    );
    ensure!(
        load.acks != Acks::Zero
            || general
                .slo
                .iter()
                .flat_map(Slo::latency_limits)
                .all(|(percentile, _)| !percentile.is_ack),
        "with --acks 0 there is no ack latency; leave that goal out of --slo"
    );
    ensure!(
        general.topics * load.partitions <= PARTITIONS_MAX,
        "a run has up to {PARTITIONS_MAX} partitions in all; lower --topics or --partitions"
    );
    Ok(())
}

fn check_workers(scenario: &Scenario) -> Result<()> {
    let has_topic = scenario.general.brokers.is_some() && scenario.general.topic.is_some();
    ensure!(
        scenario.worker().is_none() || (has_topic && scenario.start_at().is_some()),
        "workers must meet; give each the same --brokers, --topic and --start-at"
    );
    ensure!(
        scenario.start_at().is_none() || !scenario.is_series(),
        "--start-at starts one run; leave out either it, or --repeat, --find-max and --sweep"
    );
    Ok(())
}

fn check_table(scenario: &Scenario) -> Result<()> {
    let Some(table) = &scenario.table else { return Ok(()) };
    ensure!(
        scenario.consumers_in_all() == 1
            && scenario.general.topics == 1
            && scenario.worker().is_none(),
        "an export is one consumer of one topic; leave out --consumers, --subscriptions, --topics and --worker"
    );
    if let Some(to) = &table.to {
        ensure!(
            !scenario.is_series(),
            "--to keeps the table of one run; leave out either it, or --repeat, --find-max and --sweep"
        );
        ensure!(
            !to.read_dir().is_ok_and(|mut entries| entries.next().is_some()),
            "{} is not empty, and a run measures a new table; choose another --to",
            to.display()
        );
    }
    table.reader(Source::Topic(String::new())).map(drop)
}
