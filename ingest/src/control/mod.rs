//! The control thread. It owns the catalog and may block on the disk, which no shard may do.

mod metadata;
mod topics;

use std::net::IpAddr;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender};
use linerate_storage::{Directory, Layout};
use linerate_wire::{Api, DecodeError, Field, RequestFrame, RequestHeader, encode_response};

use crate::cluster::Cluster;
use crate::shard::ConnectionId;

pub(crate) const JOBS_MAX: usize = 64;
pub(crate) const ANSWERS_MAX: usize = 16;
pub(crate) const REQUEST_BYTES_MAX: usize = 1 << 20;

/// A whole request, from a connection that does nothing else until it has its answer.
pub(crate) struct Job {
    pub(crate) shard: usize,
    pub(crate) connection: ConnectionId,
    /// The address at which the client reached this server.
    pub(crate) local_ip: IpAddr,
    pub(crate) frame: Vec<u8>,
}

pub(crate) struct Answer {
    pub(crate) connection: ConnectionId,
    pub(crate) frame: Result<Vec<u8>, DecodeError>,
}

pub(crate) struct Controller {
    directory: Arc<Directory>,
    layout: Layout,
    cluster: Arc<Cluster>,
    /// By shard.
    answers: Vec<Sender<Answer>>,
}

impl Controller {
    pub(crate) fn new(
        directory: Arc<Directory>,
        layout: Layout,
        cluster: Arc<Cluster>,
        answers: Vec<Sender<Answer>>,
    ) -> Self {
        Self { directory, layout, cluster, answers }
    }

    /// Ends when the last shard has.
    pub(crate) fn run(self, jobs: &Receiver<Job>) {
        for job in jobs {
            let answer = Answer { connection: job.connection, frame: self.answer(&job) };
            if self.answers[job.shard].send(answer).is_ok() {
                self.cluster.bells[job.shard].ring();
            }
        }
    }

    fn answer(&self, job: &Job) -> Result<Vec<u8>, DecodeError> {
        let request = RequestFrame::parse(&job.frame)?;
        let header = request.header;
        Ok(match header.api {
            Api::Metadata => self.metadata(header, &request.body()?, job.local_ip),
            Api::CreateTopics => frame(header, &self.create_topics(&request.body()?)),
            Api::DeleteTopics => frame(header, &self.delete_topics(&request.body()?)),
            api => unreachable!("a shard answers {api:?} itself"),
        })
    }
}

fn frame<'a>(to: RequestHeader, response: &impl Field<'a>) -> Vec<u8> {
    let mut frame = Vec::new();
    encode_response(&mut frame, to, response);
    frame
}
