//! How much disk each partition takes on its leader.

use std::collections::BTreeMap;

use linerate_wire::messages::{DescribeLogDirsRequest, LogDirsTopic};
use linerate_wire::{Api, ErrorCode};

use crate::connection::{Connection, Reply};
use crate::error::ClientError;
use crate::route::Route;

impl Route {
    /// The bytes of each partition's segments, by slot. A partition is left out if its leader does
    /// not tell, as when the user may not describe the cluster.
    pub async fn log_sizes(&self) -> Result<BTreeMap<usize, u64>, ClientError> {
        let mut sizes = BTreeMap::new();
        for (leader, slots) in self.slots_by_leader() {
            let mut connection = Connection::open(&leader).await?;
            if !connection.speaks(Api::DescribeLogDirs) {
                continue;
            }
            let topics = self.by_topic(slots.iter().map(|slot| (*slot, |index| index)));
            let topics = topics.map(|(name, partitions)| LogDirsTopic { name, partitions });
            let request = DescribeLogDirsRequest { topics: topics.collect() };
            let mut reply = Reply::default();
            let directories = connection.call(&request, &mut reply).await?.directories;
            let sound = directories.iter().filter(|directory| directory.error == ErrorCode::NONE);
            let told =
                BTreeMap::from_iter(sound.flat_map(|sound| &sound.topics).flat_map(|topic| {
                    let current = topic.partitions.iter().filter(|partition| !partition.is_future);
                    current.map(|partition| ((topic.name, partition.index), partition.bytes))
                }));
            sizes.extend(slots.into_iter().filter_map(|slot| {
                let (topic, index) = self.locate(slot);
                let bytes = told.get(&(self.topics[topic].name.as_str(), index))?;
                Some((slot, u64::try_from(*bytes).ok()?))
            }));
        }
        Ok(sizes)
    }
}
