//! Finds the topics that an export is to read, and opens a table for each.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use linerate_client::block_on;

use super::input::TopicInput;
use super::job::ExportJob;
use super::outage::Outages;
use super::topic_choice::TopicChoice;
use crate::definition::Source;
use crate::destination::definition_of;
use crate::error::ExportError;
use crate::source::TopicExport;
use crate::target::Target;

/// They share one export's memory, and in a database each has a connection.
const TOPICS_MAX: usize = 100;

pub(super) struct TopicTables<'a> {
    pub(super) job: &'a ExportJob,
    pub(super) input: &'a TopicInput,
    pub(super) target: Target,
    /// The topics that have an open table, in the order of the sink's.
    pub(super) names: Vec<String>,
    /// Those of several that cannot be exported, each with its cause and cure. The others go on.
    pub(super) left_out: BTreeMap<String, String>,
}

impl TopicTables<'_> {
    /// Those that have a table, and then any that are new.
    pub(super) fn find(&self) -> Result<Vec<String>> {
        let found = match &self.input.choice {
            TopicChoice::Named(names) => names.clone(),
            TopicChoice::Pattern(_, pattern) => {
                let all =
                    block_on(async { self.input.cluster.connect().await?.topic_names().await })?;
                all.into_iter().filter(|name| pattern.is_match(name)).collect()
            }
        };
        let new = found
            .into_iter()
            .filter(|name| !self.names.contains(name) && !self.left_out.contains_key(name));
        Ok(self.names.iter().cloned().chain(new).collect())
    }

    /// Before any table is made.
    pub(super) fn check(&self, names: &[String]) -> Result<()> {
        ensure!(
            !names.is_empty(),
            "no topic matches `{}`; it is a regular expression for whole names, so write `.*` for any text",
            self.input.choice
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
        Ok(self.target.for_topic(topic, self.input.choice.only().is_none())?)
    }

    /// Returns the tables of those in `names` that had none, unless they had to be left out.
    pub(super) fn open_new(
        &mut self,
        names: Vec<String>,
        outages: &Outages,
    ) -> Result<Vec<TopicExport>> {
        // A query of the outer table would find the rows of those inside it.
        ensure!(
            self.input.choice.only().is_some()
                || self.target.backend()?.is_database()
                || outages.retry(|| definition_of(&self.target, None))?.is_none(),
            "{} is a table, and each topic gets a folder of its own below --to; choose another",
            self.target.shown().display()
        );
        let mut opened = Vec::new();
        for name in names.into_iter().skip(self.names.len()) {
            let target = self.target_of(&name)?;
            let mut table = self.job.table.clone();
            table.to = Some(target.to.clone());
            let reader = table.reader(Source::Topic(name.clone()))?;
            let open =
                || TopicExport::open(&target, reader.clone(), table.settings(self.input.follows));
            match outages.retry(open) {
                Ok(export) => {
                    opened.push(export);
                    self.names.push(name);
                }
                Err(error) if self.is_about_one_table(&error) => {
                    self.left_out.insert(name, error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(opened)
    }

    fn is_about_one_table(&self, error: &anyhow::Error) -> bool {
        self.input.choice.only().is_none()
            && error
                .downcast_ref::<ExportError>()
                .is_some_and(|error| !error.is_outage() && !error.is_of_login())
    }

    /// The error with which the export ends, if it has left any topic out.
    pub(super) fn check_none_is_left_out(&self) -> Result<()> {
        let Some(reason) = self.left_out.values().next() else { return Ok(()) };
        let names = Vec::from_iter(self.left_out.keys().map(|name| format!("`{name}`")));
        bail!("it had to leave out {}: {reason}", names.join(", "))
    }
}
