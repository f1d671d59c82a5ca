//! A server, a shipper of `a.log*` to the topic `web`, and an export of that to the table `t`.

use std::sync::Arc;

use linerate_client::{Cluster, LeaderLinks, TopicPlan, block_on};
use linerate_wire::{BatchBuilder, ErrorCode};

use super::*;
use crate::support::{Process, eventually, free_address};

pub(super) struct Pipeline {
    pub(super) sandbox: Sandbox,
    pub(super) server: Option<Process>,
    pub(super) address: String,
}

impl Pipeline {
    pub(super) fn new() -> Self {
        Self::within(Sandbox::new())
    }

    /// The server can be started again at the same address.
    pub(super) fn within(sandbox: Sandbox) -> Self {
        let address = free_address();
        let mut pipeline = Self { sandbox, server: None, address };
        pipeline.serve();
        pipeline
    }

    pub(super) fn serve(&mut self) {
        let mut server = self
            .sandbox
            .spawn(&format!("serve --data-dir data --retention 64MiB --listen {}", self.address));
        assert!(server.next_line().starts_with("listening"));
        self.server = Some(server);
    }

    pub(super) fn shipper(&self, flags: &str) -> Process {
        self.sandbox.spawn(&format!(
            "ship --brokers {} --input 'web=a.log*' --state state --partitions 2 {flags}",
            self.address
        ))
    }

    /// Returns what it printed.
    #[track_caller]
    pub(super) fn ship(&self, flags: &str, exit_code: i32) -> String {
        let output = self.shipper(flags).finish();
        assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    pub(super) fn export(&self, flags: &str) -> String {
        self.sandbox.export(&format!("--brokers {} --topic web --to t {flags}", self.address), 0)
    }

    pub(super) fn records(&self) -> Vec<String> {
        self.export("--format text");
        self.sandbox.records("t")
    }

    pub(super) fn await_events(&self, count: usize) {
        self.await_events_in("web", "t", 0..count);
    }

    pub(super) fn await_events_in(&self, topic: &str, table: &str, numbers: Range<usize>) {
        let export = format!("export --brokers {} --topic {topic} --to {table}", self.address);
        eventually("all have arrived", || {
            self.sandbox.spawn(&export).finish().status.success()
                && self.sandbox.numbers(table).len() >= numbers.len()
        });
        assert_eq!(self.sandbox.numbers(table), Vec::from_iter(numbers));
    }

    pub(super) fn delete_topic(&self, topic: &str) {
        let delete = async {
            Cluster::connect(&self.address, &Arc::default(), Default::default())
                .await?
                .delete(&[topic.to_owned()])
                .await
        };
        block_on(delete).unwrap();
    }

    /// Writes to a topic of one partition, which is created if need be.
    pub(super) fn produce(&self, topic: &str, fill: impl FnOnce(&mut BatchBuilder)) {
        let mut builder = BatchBuilder::default();
        fill(&mut builder);
        let batch = (builder.records_bytes() > 0).then(|| (0, builder.finish(None)));
        let plan = TopicPlan { partitions: 1, replicas: None, settings: Default::default() };
        let send = async {
            let mut cluster =
                Cluster::connect(&self.address, &Arc::default(), Default::default()).await?;
            let route =
                cluster.route_or_create(&[topic.to_owned()], &plan, &mut Vec::new()).await?;
            Ok(LeaderLinks::default().send(&route, batch.into_iter(), usize::MAX).await)
        };
        assert_eq!(
            block_on(send).unwrap().answers,
            Vec::from_iter(batch.map(|_| (0, ErrorCode::NONE)))
        );
    }
}
