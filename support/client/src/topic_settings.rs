//! What a cluster tells of its topics' settings.

use std::collections::BTreeMap;

use linerate_wire::ErrorCode;
use linerate_wire::messages::*;

use crate::cluster::Cluster;
use crate::error::ClientError;
use crate::runtime::Boxed;

/// These decide what an acknowledgement means and what is kept, so they are reported even when they
/// have their default values.
const ALWAYS_REPORTED_SETTINGS: [&str; 8] = [
    "cleanup.policy",
    "compression.type",
    "flush.messages",
    "max.message.bytes",
    "min.insync.replicas",
    "retention.bytes",
    "retention.ms",
    "unclean.leader.election.enable",
];

/// By a topic's settings, as [`Cluster::settings`] gives them.
pub fn is_compacted(settings: &BTreeMap<String, String>) -> bool {
    settings.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"))
}

impl Cluster {
    /// Each topic's settings that are not Kafka's defaults, and a few that always matter. `None`
    /// for a topic that the cluster will not describe to this user.
    pub fn settings<'a>(
        &'a mut self,
        topics: &'a [String],
    ) -> Boxed<'a, Vec<Option<BTreeMap<String, String>>>> {
        Box::pin(async move {
            const TOPIC: i8 = 2;
            const DEFAULT_SOURCE: i8 = 5;
            let mut all = Vec::new();
            // Kafka returns dozens of settings for each topic, and the decoder limits a reply's
            // entries.
            for names in topics.chunks(1000) {
                let resources =
                    names.iter().map(|name| ConfigResource { kind: TOPIC, name, keys: None });
                let request =
                    DescribeConfigsRequest { resources: resources.collect(), ..Default::default() };
                self.connection.reopen_if_closed().await?;
                let resources = match self.connection.call(&request, &mut self.reply).await {
                    Err(ClientError::NoCommonVersion { .. }) => Vec::new(),
                    response => response?.resources,
                };
                let described =
                    resources.into_iter().filter(|resource| resource.error == ErrorCode::NONE);
                let mut described = BTreeMap::from_iter(
                    described.map(|resource| (resource.name, resource.configs)),
                );
                let setting = |config: DescribedConfig<'_>| {
                    let is_reported = config.source != DEFAULT_SOURCE
                        || ALWAYS_REPORTED_SETTINGS.contains(&config.name);
                    let value = config.value.filter(|_| is_reported && !config.is_sensitive)?;
                    Some((config.name.to_owned(), value.to_owned()))
                };
                all.extend(names.iter().map(|name| {
                    Some(described.remove(name.as_str())?.into_iter().filter_map(setting).collect())
                }));
            }
            Ok(all)
        })
    }
}
