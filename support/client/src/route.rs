//! A run's topics, and the current leader of each partition. The partitions of all topics are
//! numbered in one sequence, topic after topic. Such a number is a partition *slot*: with two
//! topics of three partitions, slot 4 is partition 1 of the second.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use linerate_wire::ErrorCode;

use crate::broker::Broker;
use crate::description::Description;
use crate::error::ClientError;
use crate::layout::Layout;
use crate::tcp_ledger::TcpLedger;

/// The least time between refreshes. When a broker fails, thousands of producers ask for one at
/// once, and one is enough.
const REFRESH_GAP: Duration = Duration::from_millis(100);
/// The gap grows by [`REFRESH_GAP`] for so many partitions, since each refresh describes them all.
const PARTITIONS_PER_GAP: usize = 10_000;

pub struct Topic {
    pub name: String,
    /// The slots of its partitions.
    pub slots: Range<usize>,
}

/// By slot.
pub type Leaders = Arc<[Arc<Broker>]>;

pub struct Route {
    pub topics: Vec<Topic>,
    pub cluster_id: Option<String>,
    pub broker_count: usize,
    /// The smallest replica count of any partition.
    pub replicas: usize,
    /// As it was when the route was found.
    pub first_layout: Layout,
    /// Each topic's id, or 0 if the cluster gives none.
    pub(crate) topic_ids: Vec<u128>,
    /// Its access settings and timeout are used for every other broker too.
    controller: Arc<Broker>,
    /// The bootstrap brokers, as the user gave them.
    pub(crate) bootstrap: String,
    /// Each topic's index, by name.
    indices: HashMap<String, usize>,
    /// -1 for every slot.
    no_epochs: Arc<[i32]>,
    state: Mutex<State>,
}

struct State {
    leaders: Leaders,
    /// Leader epochs by slot. Stale metadata has a lower epoch, and is ignored.
    epochs: Arc<[i32]>,
    /// The ids of the topics that those epochs are of.
    epoch_topic_ids: Vec<u128>,
    brokers: Vec<Arc<Broker>>,
    refreshes: usize,
    next_refresh: Instant,
    leader_changes: u64,
}

impl Route {
    /// Fails unless every partition has a leader.
    pub(crate) fn new(
        description: Description,
        names: &[String],
        bootstrap: &str,
        controller: &Arc<Broker>,
    ) -> Result<Self, ClientError> {
        let Description { cluster_id, brokers, topics: described, .. } = description;
        let mut topics = Vec::new();
        let mut leaders = Vec::new();
        let mut replicas = usize::MAX;
        let mut epochs = Vec::new();
        let mut topic_ids = Vec::new();
        let mut partitions = Vec::new();
        for (name, topic) in names.iter().zip(described) {
            let refused = |error| ClientError::refused("describe", name, error);
            let topic = topic.map_err(refused)?;
            let first = leaders.len();
            topic_ids.push(topic.id);
            for partition in topic.partitions {
                let led = partition
                    .and_then(|partition| Some((brokers.get(&partition.leader_id)?, partition)));
                let (leader, partition) =
                    led.ok_or_else(|| refused(ErrorCode::LEADER_NOT_AVAILABLE))?;
                leaders.push(Arc::clone(leader));
                epochs.push(partition.leader_epoch);
                replicas = replicas.min(partition.replicas.all.len());
                partitions.push(partition);
            }
            topics.push(Topic { name: name.clone(), slots: first..leaders.len() });
        }
        Ok(Self {
            topic_ids: topic_ids.clone(),
            topics,
            cluster_id,
            broker_count: brokers.len(),
            replicas,
            first_layout: Layout { brokers: brokers.clone(), partitions },
            controller: Arc::clone(controller),
            bootstrap: bootstrap.to_owned(),
            indices: names.iter().cloned().zip(0..).collect(),
            no_epochs: vec![-1; epochs.len()].into(),
            state: Mutex::new(State {
                leaders: leaders.into(),
                epochs: epochs.into(),
                epoch_topic_ids: topic_ids,
                brokers: brokers.into_values().collect(),
                refreshes: 0,
                next_refresh: Instant::now(),
                leader_changes: 0,
            }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic ends the process")
    }

    pub fn partition_count(&self) -> usize {
        self.topics.last().map_or(0, |topic| topic.slots.end)
    }

    /// The index of a slot's topic, and its partition within that topic.
    pub fn locate(&self, slot: usize) -> (usize, i32) {
        let topic = self.topics.partition_point(|topic| topic.slots.end <= slot);
        (topic, (slot - self.topics[topic].slots.start) as i32)
    }

    /// The slot of a partition that a reply names, if it is one of the run's.
    pub fn slot_of(&self, topic: &str, index: i32) -> Option<usize> {
        let topic = match &self.topics[..] {
            [only] => Some(only).filter(|only| only.name == topic)?,
            all => &all[*self.indices.get(topic)?],
        };
        topic.slots.clone().nth(index.try_into().ok()?)
    }

    /// Gathers the entries of a request under their topics' names.
    pub fn by_topic<T>(
        &self,
        slots: impl Iterator<Item = (usize, impl FnOnce(i32) -> T)>,
    ) -> impl Iterator<Item = (&str, Vec<T>)> {
        let mut groups: Vec<(usize, Vec<T>)> = Vec::new();
        for (slot, entry) in slots {
            // Slots mostly come in order, so the search is seldom needed.
            let near = groups.last().map_or(0, |(last, _)| *last);
            let holds = |topic: &usize| {
                self.topics.get(*topic).is_some_and(|topic| topic.slots.contains(&slot))
            };
            let topic =
                [near, near + 1].into_iter().find(holds).unwrap_or_else(|| self.locate(slot).0);
            let partition = (slot - self.topics[topic].slots.start) as i32;
            match groups.last_mut() {
                Some((last, entries)) if *last == topic => entries.push(entry(partition)),
                _ => groups.push((topic, vec![entry(partition)])),
            }
        }
        groups.into_iter().map(|(topic, entries)| (self.topics[topic].name.as_str(), entries))
    }

    /// Each leader, with its slots in ascending order.
    pub fn slots_by_leader(&self) -> Vec<(Arc<Broker>, Vec<usize>)> {
        let mut led = BTreeMap::new();
        for (slot, leader) in self.leaders().iter().enumerate() {
            led.entry(leader.node_id).or_insert((Arc::clone(leader), Vec::new())).1.push(slot);
        }
        led.into_values().collect()
    }

    pub fn leaders(&self) -> Leaders {
        Arc::clone(&self.state().leaders)
    }

    /// Leader epochs by slot. They are -1 on a cluster without topic ids, because Kafka before 2.4
    /// can give stale epochs during a reassignment, and then refuses every fetch that carries them.
    pub fn leader_epochs(&self) -> Arc<[i32]> {
        let epochs = Arc::clone(&self.state().epochs);
        if self.topic_id(0).is_some() { epochs } else { Arc::clone(&self.no_epochs) }
    }

    /// The longest wait for one reply.
    pub fn request_timeout(&self) -> Duration {
        self.controller.request_timeout()
    }

    /// How often a partition has been seen to get another leader.
    pub fn leader_changes(&self) -> u64 {
        self.state().leader_changes
    }

    /// The longest that a first connection, or a request that sets a run up, is tried again.
    pub fn retry_timeout(&self) -> Duration {
        self.controller.settings.retry_timeout
    }

    pub fn tcp_ledger(&self) -> &TcpLedger {
        &self.controller.tcp_ledger
    }

    /// The broker with this id, if the last refresh found it.
    pub fn broker(&self, node_id: i32) -> Option<Arc<Broker>> {
        self.state().brokers.iter().find(|broker| broker.node_id == Some(node_id)).cloned()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.topics.iter().map(|topic| topic.name.as_str()).collect()
    }

    /// Adopts the leaders and brokers in `description`, except leaders with an older epoch.
    pub(crate) fn update(&self, Description { brokers, topics, .. }: Description) {
        let mut state = self.state();
        let mut leaders = state.leaders.to_vec();
        let mut epochs = state.epochs.to_vec();
        for (topic, described) in topics.into_iter().enumerate() {
            let Ok(described) = described else { continue };
            let slots = &self.topics[topic].slots;
            // A topic that has been made again counts its epochs from zero.
            if described.id != 0
                && std::mem::replace(&mut state.epoch_topic_ids[topic], described.id)
                    != described.id
            {
                epochs[slots.clone()].fill(-1);
            }
            for (slot, partition) in slots.clone().zip(described.partitions) {
                if let Some(partition) = partition
                    && let Some(new) = brokers.get(&partition.leader_id)
                    && (partition.leader_epoch >= epochs[slot] || partition.leader_epoch < 0)
                {
                    state.leader_changes += u64::from(new.node_id != leaders[slot].node_id);
                    leaders[slot] = Arc::clone(new);
                    epochs[slot] = partition.leader_epoch;
                }
            }
        }
        state.epochs = epochs.into();
        state.leaders = leaders.into();
        state.brokers = brokers.into_values().collect();
    }

    /// Rotates through all known brokers, since any of them may be down or have stale metadata.
    pub(crate) fn next_broker(&self) -> Arc<Broker> {
        let mut state = self.state();

        state.refreshes += 1;
        let named = self.bootstrap.split(',').map(|name| self.controller.bootstrap(name));
        let mut known = Vec::from_iter(state.brokers.iter().cloned().chain(named));
        known.swap_remove(state.refreshes % known.len())
    }

    pub(crate) fn claim_refresh(&self) -> bool {
        let mut state = self.state();
        let now = Instant::now();
        let is_due = now >= state.next_refresh;
        if is_due {
            state.next_refresh =
                now + REFRESH_GAP * (1 + self.partition_count() / PARTITIONS_PER_GAP) as u32;
        }
        is_due
    }
}
