//! Finds the topics that an export is to read, and opens a table for each.

use anyhow::{Result, bail, ensure};
use linerate_client::block_on;
use linerate_config::{ExportJob, Scenario, TopicChoice};
use linerate_export::{Source, Target, TopicExport, definition_at};

use super::outage::Outages;
use crate::topics::connect;

/// They share one export's memory, and in a database each has a connection.
const TOPICS_MAX: usize = 100;

pub(super) struct TopicTables<'a> {
    pub(super) job: &'a ExportJob,
    pub(super) choice: &'a TopicChoice,
    pub(super) scenario: &'a Scenario,
    pub(super) target: Target,
    pub(super) follows: bool,
    /// The topics that have an open table, in the order of the sink's.
    pub(super) names: Vec<String>,
}

impl TopicTables<'_> {
    /// Those that have a table, and then any that are new.
    pub(super) fn find(&self) -> Result<Vec<String>> {
        let found = match self.choice {
            TopicChoice::Named(names) => names.clone(),
            TopicChoice::Pattern(_, pattern) => {
                let brokers = self
                    .scenario
                    .general
                    .brokers
                    .as_ref()
                    .expect("a scenario to consume has a cluster");
                let all =
                    block_on(async { connect(self.scenario, brokers).await?.topic_names().await })?;
                all.into_iter().filter(|name| pattern.is_match(name)).collect()
            }
        };
        let new = found.into_iter().filter(|name| !self.names.contains(name));
        Ok(self.names.iter().cloned().chain(new).collect())
    }

    /// Before any table is made.
    pub(super) fn check(&self, names: &[String]) -> Result<()> {
        ensure!(
            !names.is_empty(),
            "no topic matches `{}`; it is a regular expression for whole names, so write `.*` for any text",
            self.choice
        );
        ensure!(
            names.len() <= TOPICS_MAX,
            "{} topics are chosen, and one export takes {TOPICS_MAX}; share them among several",
            names.len()
        );
        let places = names
            .iter()
            .map(|name| Ok(self.target_of(name)?.shown()))
            .collect::<Result<Vec<_>>>()?;
        for (number, place) in places.iter().enumerate() {
            if let Some(other) = places[..number].iter().position(|other| other == place) {
                bail!(
                    "`{}` and `{}` would both land in {}; export one of them apart, with a --table of its own",
                    names[other],
                    names[number],
                    place.display()
                );
            }
        }
        Ok(())
    }

    fn target_of(&self, topic: &str) -> Result<Target> {
        Ok(self.target.for_topic(topic, self.choice.only().is_none())?)
    }

    /// Returns the tables of those in `names` that had none.
    pub(super) fn open_new(
        &mut self,
        names: Vec<String>,
        outages: &Outages<'_>,
    ) -> Result<Vec<TopicExport>> {
        // A query of the outer table would find the rows of those inside it.
        ensure!(
            self.choice.only().is_some()
                || self.target.backend()?.is_database()
                || outages.retry(|| definition_at(&self.target, None))?.is_none(),
            "{} is a table, and each topic gets a folder of its own below --to; choose another",
            self.target.shown().display()
        );
        let opened = names[self.names.len()..].iter().map(|name| {
            let (target, mut table) = (self.target_of(name)?, self.job.table.clone());
            table.to = Some(target.to.clone());
            let reader = table.reader(Source::Topic(name.clone()))?;
            outages.retry(|| {
                TopicExport::open_at(&target, reader.clone(), table.settings(self.follows))
            })
        });
        let opened = opened.collect();
        self.names = names;
        opened
    }
}
