//! Gives a run its topics, and takes back those that it named itself.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use linerate_client::{ClientError, Cluster, block_on, catch_interrupts, unless_interrupted};

use crate::context::Context;
use crate::lease::Lease;
use crate::scenario::Scenario;
use crate::topics::{self, Topics, connect, topic_plan};
use crate::workload::Workload;
use crate::{guest, needs, own_names};

pub(crate) struct Provision<'a> {
    context: &'a Context,
    brokers: String,
    names: Vec<String>,
    /// The cluster outlives the run.
    is_guest: bool,
    created: Vec<String>,
    lease: Option<Lease>,
    /// The lease's topic, once that has been made.
    created_for_lease: Vec<String>,
}

impl<'a> Provision<'a> {
    /// `own_address` is that of the run's own server, if it has one.
    pub(crate) fn new(
        scenario: &Scenario,
        context: &'a Context,
        names: Vec<String>,
        own_address: Option<String>,
    ) -> Self {
        Self {
            context,
            is_guest: own_address.is_none() && !context.has_shared_server(),
            brokers: scenario
                .cluster
                .brokers
                .clone()
                .or(own_address)
                .expect("it has one or the other"),
            names,
            created: Vec::new(),
            lease: None,
            created_for_lease: Vec::new(),
        }
    }

    /// Returns the flag that Ctrl-C sets, and the topics unless that has happened. Gives
    /// `scenario` the partitions and replicas that the topics have. Call [`Self::take_back`] even if this fails.
    pub(crate) fn provide(
        &mut self,
        scenario: &mut Scenario,
        workload: &Workload,
    ) -> Result<(Arc<AtomicBool>, Option<Topics>)> {
        block_on(async {
            let mut cluster = connect(scenario, &self.brokers).await?;
            // From here on there may be a topic to delete, so a signal must not end the process.
            let flag = match catch_interrupts() {
                Ok(flag) => flag,
                Err(error) => return Ok(Err(anyhow::Error::from(error))),
            };
            let providing = self.provide_on(&mut cluster, scenario, workload);
            let topics = unless_interrupted(&flag, providing).await.transpose()?;
            Ok(Ok((flag, topics)))
        })?
    }

    async fn provide_on(
        &mut self,
        cluster: &mut Cluster,
        scenario: &mut Scenario,
        workload: &Workload,
    ) -> Result<Topics, ClientError> {
        let Self { context, names, .. } = self;
        if self.is_guest {
            let run = workload.plan.run;
            let existing = guest::check(cluster, names, scenario, &context.checked_topics).await?;
            let written_bytes = needs::written_bytes(workload, scenario);
            let news = guest::announcement(names, &existing, scenario, run, written_bytes);
            context.listener.tell("writing", &news);
            if scenario.general.topic.is_none() {
                let plan = topic_plan(cluster, scenario);
                self.lease =
                    Some(Lease::take(cluster, run, &plan, &mut self.created_for_lease).await?);
            }
        }
        Topics::provide(cluster, names, scenario, &mut self.created).await
    }

    /// Deletes the topics that the run named itself. If that fails, it says so only if it `warns`.
    pub(crate) fn take_back(mut self, scenario: &Scenario, warns: bool) {
        self.created.append(&mut self.created_for_lease);
        // Only topics under names of our own making are ours to delete.
        if !self.is_guest || scenario.general.topic.is_some() || self.created.is_empty() {
            return;
        }
        let deleted = block_on(async {
            topics::delete(&mut connect(scenario, &self.brokers).await?, &self.created).await
        });
        if let Some(error) = deleted.err().filter(|_| warns) {
            let name = &self.created[0];
            let message = format!(
                "the topic `{name}` is left behind with the run's others, for `linerate clean` to delete: {error}"
            );
            self.context.listener.tell("warning", &message);
        }
    }
}

/// The run's topics, under names of its own unless the scenario has some.
pub(crate) fn names(scenario: &Scenario, workload: &Workload) -> Result<Vec<String>> {
    scenario.topic_names(&own_names::topic_of(workload.plan.run))
}
