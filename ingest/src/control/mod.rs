//! The control thread. It owns the catalog and the groups, and may block on the disk, which no shard may do.

mod coordinator;
mod group;
mod metadata;
mod offsets;
mod topics;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use coordinator::Coordinator;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use group::Client;
use linerate_storage::{Directory, GroupOffsets, Layout};
use linerate_wire::messages::*;
use linerate_wire::{
    Api, DecodeError, ErrorCode, Field, RequestFrame, RequestHeader, encode_response,
};

use crate::cluster::Cluster;
use crate::server::Advertised;
use crate::shard::ConnectionId;

pub(crate) const JOBS_MAX: usize = 64;
pub(crate) const ANSWERS_MAX: usize = 16;
pub(crate) const REQUEST_BYTES_MAX: usize = 1 << 20;
/// How often silent group members are looked for.
const TICK: Duration = Duration::from_millis(100);

/// Only a few long requests may wait, so that the queue stays within 8 MiB.
pub(crate) fn has_room(jobs: usize, request_bytes: usize) -> bool {
    jobs < if request_bytes > 64 << 10 { 4 } else { JOBS_MAX }
}

/// A whole request, from a connection that does nothing else until it has its answer.
pub(crate) struct Job {
    pub(crate) shard: usize,
    pub(crate) connection: ConnectionId,
    /// The address at which the client reached this server.
    pub(crate) local_ip: IpAddr,
    pub(crate) peer_ip: IpAddr,
    pub(crate) queued: Instant,
    pub(crate) frame: Vec<u8>,
}

pub(crate) struct Answer {
    pub(crate) connection: ConnectionId,
    pub(crate) frame: Result<Vec<u8>, DecodeError>,
}

/// Where an answer goes.
#[derive(Clone, Copy)]
struct Caller {
    shard: usize,
    connection: ConnectionId,
    header: RequestHeader,
}

/// Answers by shard. It is emptied after each job, and holds at most one for each connection.
#[derive(Default)]
struct Outbox(Vec<(usize, Answer)>);

impl Outbox {
    fn answer<'a>(&mut self, to: Caller, response: &impl Field<'a>) {
        let mut frame = Vec::new();
        encode_response(&mut frame, to.header, response);
        self.0.push((to.shard, Answer { connection: to.connection, frame: Ok(frame) }));
    }

    /// For a JoinGroup or a SyncGroup.
    fn refuse_member(&mut self, to: Caller, error: ErrorCode) {
        match to.header.api {
            Api::JoinGroup => self.answer(to, &JoinGroupResponse { error, ..Default::default() }),
            _ => self.answer(to, &SyncGroupResponse { error, ..Default::default() }),
        }
    }
}

pub(crate) struct Controller {
    directory: Arc<Directory>,
    layout: Layout,
    cluster: Arc<Cluster>,
    advertised: Option<Advertised>,
    offsets: GroupOffsets,
    coordinator: Coordinator,
}

impl Controller {
    pub(crate) fn new(
        directory: Arc<Directory>,
        layout: Layout,
        cluster: Arc<Cluster>,
        advertised: Option<Advertised>,
        offsets: GroupOffsets,
    ) -> Self {
        Self {
            directory,
            layout,
            cluster,
            advertised,
            offsets,
            coordinator: Coordinator::default(),
        }
    }

    /// `answers` has a queue for each shard. Ends when the last shard has.
    pub(crate) fn run(mut self, jobs: &Receiver<Job>, answers: &[Sender<Answer>]) {
        let (mut outbox, mut next_tick) = (Outbox::default(), Instant::now());
        loop {
            let job = match jobs.recv_deadline(next_tick) {
                Err(RecvTimeoutError::Disconnected) => {
                    return self
                        .offsets
                        .close(&*self.directory)
                        .unwrap_or_else(|error| (self.cluster.report)(&error));
                }
                received => received.ok(),
            };
            // Every heartbeat up to here has been handled, so a slow disk costs no member its session.
            let handled_until = job.as_ref().map_or_else(Instant::now, |job| job.queued);
            if handled_until >= next_tick {
                self.coordinator.expire(handled_until, &mut outbox);
                next_tick = handled_until + TICK;
            }
            if let Some(job) = job
                && let Err(error) = self.handle(&job, &mut outbox)
            {
                outbox
                    .0
                    .push((job.shard, Answer { connection: job.connection, frame: Err(error) }));
            }
            if self.cluster.is_stopping.load(Ordering::Relaxed) {
                self.coordinator.dismiss(&mut outbox);
            }
            for (shard, answer) in outbox.0.drain(..) {
                if answers[shard].send(answer).is_ok() {
                    self.cluster.bells[shard].ring();
                }
            }
        }
    }

    fn handle(&mut self, job: &Job, outbox: &mut Outbox) -> Result<(), DecodeError> {
        let (request, now) = (RequestFrame::parse(&job.frame)?, Instant::now());
        let caller =
            Caller { shard: job.shard, connection: job.connection, header: request.header };
        let host = self
            .advertised
            .as_ref()
            .map_or_else(|| job.local_ip.to_string(), |advertised| advertised.host.clone());
        match request.header.api {
            Api::Metadata => self.metadata(&request.body()?, &host, caller, outbox),
            Api::FindCoordinator => {
                outbox.answer(caller, &self.find_coordinator(&request.body()?, &host))
            }
            Api::CreateTopics => outbox.answer(caller, &self.create_topics(&request.body()?)),
            Api::DeleteTopics => outbox.answer(caller, &self.delete_topics(&request.body()?)),
            Api::DescribeConfigs => self.describe_configs(&request.body()?, caller, outbox),
            Api::InitProducerId => outbox.answer(caller, &init_producer_id(&request.body()?)),
            Api::JoinGroup => {
                let client = Client { id: request.client_id, host: format!("/{}", job.peer_ip) };
                self.coordinator.join(&request.body()?, client, caller, now, outbox);
            }
            Api::SyncGroup => self.coordinator.sync(&request.body()?, caller, now, outbox),
            Api::Heartbeat => {
                outbox.answer(caller, &self.coordinator.heartbeat(&request.body()?, now))
            }
            Api::LeaveGroup => {
                let response = self.coordinator.leave(&request.body()?, now, outbox);
                outbox.answer(caller, &response);
            }
            Api::ListGroups => outbox.answer(caller, &self.coordinator.list(&self.offsets)),
            Api::DescribeGroups => {
                outbox.answer(caller, &self.coordinator.describe(&request.body()?, &self.offsets))
            }
            Api::DeleteGroups => outbox.answer(caller, &self.delete_groups(&request.body()?)),
            Api::OffsetCommit => outbox.answer(caller, &self.commit_offsets(&request.body()?, now)),
            Api::OffsetFetch => outbox
                .answer(caller, &self.fetch_offsets(&request.body()?, &self.cluster.catalog())),
            // As a Kafka listener without SASL answers.
            Api::SaslHandshake => {
                let error = ErrorCode::ILLEGAL_SASL_STATE;
                outbox.answer(caller, &SaslHandshakeResponse { error, ..Default::default() })
            }
            Api::SaslAuthenticate => {
                let error = ErrorCode::ILLEGAL_SASL_STATE;
                outbox.answer(caller, &SaslAuthenticateResponse { error, ..Default::default() })
            }
            Api::Produce | Api::Fetch | Api::ListOffsets | Api::ApiVersions => {
                unreachable!("a shard answers these itself")
            }
        }
        Ok(())
    }
}

/// A random id needs nothing stored to be unique across restarts.
fn init_producer_id(request: &InitProducerIdRequest<'_>) -> InitProducerIdResponse {
    match request.transactional_id {
        None => InitProducerIdResponse {
            producer_id: fastrand::i64(0..),
            producer_epoch: 0,
            ..Default::default()
        },
        Some(_) => InitProducerIdResponse { error: NO_TRANSACTIONS, ..Default::default() },
    }
}

/// Of the errors that these requests may have, the one that clients do not retry.
const NO_TRANSACTIONS: ErrorCode = ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
