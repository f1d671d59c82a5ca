//! One producer's dealings with its transaction coordinator.

use std::collections::BTreeSet;

use linerate_client::{ClientError, Connection, Coordinator, Reply, Route};
use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::plan::Transactions;

/// A producer's transactional id, and its open transaction.
pub(crate) struct Transaction {
    pub(crate) id: String,
    pub(crate) producer_id: i64,
    pub(crate) epoch: i16,
    coordinator: Coordinator,
    /// The slots that the coordinator knows to be in the transaction.
    added: BTreeSet<usize>,
    /// Those that it has to be told of before their batches may leave.
    to_add: BTreeSet<usize>,
    /// Acknowledged in the open transaction.
    pub(crate) records: u64,
}

impl Transaction {
    /// Also aborts whatever an earlier producer with this id left open.
    pub(crate) async fn register(
        route: &Route,
        settings: &Transactions,
        producer: u32,
    ) -> Result<Self, ClientError> {
        let id = format!("{}-{producer}", settings.id_prefix);
        let mut coordinator = Coordinator::of_transactions(&id);
        let request = InitProducerIdRequest {
            transactional_id: Some(&id),
            transaction_timeout_ms: i32::try_from(settings.timeout.as_millis()).unwrap_or(i32::MAX),
        };
        let ask = async |connection: &mut Connection| {
            let given = connection.call(&request, &mut Reply::default()).await?;
            ClientError::check("begin transactions for", &id, given.error).map(|()| given)
        };
        let InitProducerIdResponse { producer_id, producer_epoch: epoch, .. } =
            coordinator.ask(route, ask).await?;
        Ok(Self {
            id,
            producer_id,
            epoch,
            coordinator,
            added: BTreeSet::new(),
            to_add: BTreeSet::new(),
            records: 0,
        })
    }

    pub(crate) fn include(&mut self, slot: usize) {
        if !self.added.contains(&slot) {
            self.to_add.insert(slot);
        }
    }

    pub(crate) fn has_partitions_to_add(&self) -> bool {
        !self.to_add.is_empty()
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.added.is_empty()
    }

    pub(crate) async fn add_partitions(&mut self, route: &Route) -> Result<(), ClientError> {
        let topics = route.by_topic(self.to_add.iter().map(|slot| (*slot, |index| index)));
        let request = AddPartitionsToTxnRequest {
            transactional_id: &self.id,
            producer_id: self.producer_id,
            producer_epoch: self.epoch,
            topics: topics.map(|(name, partitions)| TopicToAdd { name, partitions }).collect(),
        };
        let ask = async |connection: &mut Connection| {
            let mut reply = Reply::default();
            let topics = connection.call(&request, &mut reply).await?.topics;
            let errors = topics
                .iter()
                .flat_map(|topic| topic.partitions.iter().map(|one| (topic.name, one.error)));
            // If one partition is refused, the others are not attempted.
            let mut causes =
                errors.filter(|(_, error)| *error != ErrorCode::OPERATION_NOT_ATTEMPTED);
            causes.try_for_each(|(name, error)| {
                ClientError::check("extend a transaction to", name, error)
            })
        };
        self.coordinator.ask(route, ask).await?;
        self.added.append(&mut self.to_add);
        Ok(())
    }

    /// Returns the transaction's slots. A coordinator that has done so already says yes again.
    pub(crate) async fn end(
        &mut self,
        route: &Route,
        is_committed: bool,
    ) -> Result<BTreeSet<usize>, ClientError> {
        let Self { id, producer_id, epoch, .. } = self;
        let request = EndTxnRequest {
            transactional_id: id,
            producer_id: *producer_id,
            producer_epoch: *epoch,
            is_committed,
        };
        let action =
            if is_committed { "commit a transaction of" } else { "abort a transaction of" };
        let ask = async |connection: &mut Connection| {
            ClientError::check(
                action,
                id,
                connection.call(&request, &mut Reply::default()).await?.error,
            )
        };
        self.coordinator.ask(route, ask).await?;
        Ok(std::mem::take(&mut self.added))
    }
}
