//! Checks the catalog against the checkpoints and the log. A catalog can be intact and still be out
//! of date, or another directory's.

use std::cmp;
use std::collections::{BTreeMap, BTreeSet};

use linerate_ring::PagePool;

use super::lane::LaneReader;
use super::survey::survey;
use crate::catalog::{Catalog, Topic};
use crate::catalog_file::CATALOG_FILE;
use crate::disk::Disk;
use crate::error::StorageError;
use crate::folder::Folder;
use crate::format::SmallFiles;
use crate::group_offsets::GroupOffsets;
use crate::ids::PartitionId;
use crate::lane::RecoveredLane;

/// Fails if the lane was written under a newer catalog, or another one.
pub(super) fn check_catalog(reader: &LaneReader, lane: &RecoveredLane) -> Result<(), StorageError> {
    let LaneReader { catalog, topics, small_files: now, .. } = reader;
    let then = lane.checkpoint.small_files;
    let misplaced = partitions_of(lane).filter_map(|partition| {
        let topic = topics.get(&partition.key.topic)?;
        (!topic.has(partition)).then(|| topic.id())
    });
    let reason = if is_foreign(catalog, then) {
        "it belongs to another data directory".to_owned()
    } else if then.catalog_revision > now.catalog_revision
        || partitions_of(lane).any(|partition| catalog.predates(partition.key.topic))
    {
        "it is older than the log, which has seen topics made or deleted since".to_owned()
    } else if then.directory_id != 0 && now.directory_id == 0 {
        "it lacks the id of this data directory".to_owned()
    } else if let Some(name) = misplaced.min().and_then(|id| catalog.name_of(id)) {
        format!("the log does not hold the partitions of `{name}` as it describes them")
    } else if then.catalog_revision == now.catalog_revision
        && then.catalog_checksum != now.catalog_checksum
        && then != SmallFiles::default()
        && !catalog.lacks_checksum()
    {
        "the log was written under another catalog".to_owned()
    } else {
        return Ok(());
    };
    Err(StorageError::Unreadable { path: CATALOG_FILE.into(), reason })
}

fn is_foreign(catalog: &Catalog, seen: SmallFiles) -> bool {
    let ids = [catalog.directory_id(), seen.directory_id];
    !ids.contains(&0) && ids[0] != ids[1]
}

fn partitions_of(lane: &RecoveredLane) -> impl Iterator<Item = PartitionId> {
    lane.log.partitions.keys().map(|key| PartitionId { lane: lane.number, key: *key })
}

/// Builds a catalog that agrees with the log. It keeps the topics of `salvaged` that agree, and
/// names any other topic with records `recovered-` and its id. It writes nothing.
pub fn rebuild_catalog(
    disk: &mut impl Disk,
    folder: &impl Folder,
    salvaged: &Catalog,
    boot: u64,
) -> Result<Catalog, StorageError> {
    let pool = PagePool::new(1).map_err(StorageError::Memory)?;
    let reader = LaneReader::new(&pool, salvaged, boot, 0);
    let survey = survey(disk, &pool, salvaged)?;
    let lane_count = survey.lane_count();
    let mut newest = SmallFiles::default();
    let mut stored = BTreeMap::<u32, Vec<PartitionId>>::new();
    let mut live = BTreeSet::new();
    for (number, files) in survey.lanes {
        let lane = reader.lane(disk, number, files)?;
        newest = cmp::max_by_key(newest, lane.checkpoint.small_files, |seen| seen.catalog_revision);
        live.extend(lane.checkpoint.snapshot.topics());
        partitions_of(&lane).for_each(|id| stored.entry(id.key.topic).or_default().push(id));
    }
    let salvaged = if is_foreign(salvaged, newest) { &Catalog::default() } else { salvaged };
    // An older catalog may name a topic that has been deleted since, and perhaps made again.
    let is_stale = salvaged.revision() < newest.catalog_revision;
    let is_gone = |id: &u32| is_stale && stored.contains_key(id) && !live.contains(id);
    let last_id = stored.keys().last().copied().max(GroupOffsets::highest_topic(folder)?);
    let first_free_id = last_id.map_or(0, |id| id.saturating_add(1));
    let fits = |topic: &Topic| {
        topic.lanes() <= lane_count
            && stored.get(&topic.id()).into_iter().flatten().all(|id| topic.has(*id))
    };

    let impossible = salvaged.impossible_topics();
    let named = salvaged.names().filter(|name| !impossible.contains(name));
    let mut topics = BTreeMap::from_iter(named.filter_map(|name| {
        Some((
            name.to_owned(),
            salvaged.get(name).filter(|topic| fits(topic) && !is_gone(&topic.id()))?.clone(),
        ))
    }));
    let named = BTreeSet::from_iter(topics.values().map(Topic::id));
    for (id, partitions) in &stored {
        if named.contains(id) || (salvaged.is_deleted(*id) && !live.contains(id)) {
            continue;
        }
        let count = partitions.iter().map(|partition| partition.key.index + 1).max().unwrap_or(1);
        let layouts = (1..=lane_count).rev().filter_map(|lanes| lanes.try_into().ok());
        let mut name = format!("recovered-{id}");
        while topics.contains_key(&name) {
            name.push('_');
        }
        let topic = layouts.map(|lanes| Topic::new(*id, count, lanes)).find(fits);
        topics.extend(topic.map(|topic| (name, topic)));
    }
    Ok(Catalog::rebuilt(topics, first_free_id, newest.catalog_revision, newest.directory_id))
}
