//! Whose records a topic holds. Small partitions are read whole, and large ones at evenly spaced
//! places from their first record to their last.

use std::collections::BTreeMap;
use std::ops::Range;

use linerate_client::{ClientError, Connection, Isolation, Route, for_up_to, retry};
use linerate_wire::{ErrorCode, Stamp};

use crate::glance::{GLANCE_BYTES, glance};
use crate::split::Piece;

/// About how much is read in all, unless there are so many partitions that their ends take more.
const SAMPLE_BYTES: usize = 16 << 20;
/// A log may end in markers, so its last look begins this far before its end.
const TAIL_OFFSETS: i64 = 4;

/// In the order in which one partition's finding overrides another's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authors {
    /// Nothing was ever written.
    Nobody,
    /// It has had records, and none is left to show whose they were.
    Unknown,
    Linerate,
    /// It has records, and this user may not read them.
    Hidden,
    Others,
}

/// What is left to look at in one partition.
struct Cursor {
    log: Range<i64>,
    next: i64,
    looks: i64,
}

impl Cursor {
    /// `looks_max` is 2 or more. The last look goes on to the log's end.
    fn wanted(&self, looks_max: i64) -> Range<i64> {
        let span = (self.log.end - TAIL_OFFSETS - self.log.start).max(0);
        let share = self.looks.min(looks_max - 1) as f64 / (looks_max - 1) as f64;
        self.next.max(self.log.start + (span as f64 * share) as i64)..self.log.end
    }
}

struct Search<'a, F> {
    route: &'a Route,
    is_own: F,
    looks_max: i64,
    cursors: BTreeMap<usize, Cursor>,
    /// By topic.
    authors: Vec<Authors>,
}

/// For each topic of the route. `is_own` is given a topic's index and a record's stamp.
pub async fn find_authors(
    route: &Route,
    is_own: impl Fn(usize, Stamp) -> bool,
) -> Result<Vec<Authors>, ClientError> {
    let logs = route.logs().await?;
    let mut authors = vec![Authors::Nobody; route.topics.len()];
    let mut cursors = BTreeMap::new();
    for (slot, log) in logs.into_iter().enumerate().filter(|(_, log)| log.end > 0) {
        authors[route.locate(slot).0] = Authors::Unknown;
        if !log.is_empty() {
            cursors.insert(slot, Cursor { next: log.start, log, looks: 0 });
        }
    }
    let looks_max = (SAMPLE_BYTES / GLANCE_BYTES as usize / cursors.len().max(1)).max(2) as i64;
    let mut search = Search { route, is_own, looks_max, cursors, authors };

    while !search.cursors.is_empty() {
        // An attempt that has read anything counts as a success, so that the timeout begins again.
        let attempt = async |failure: Option<ClientError>| {
            if failure.is_some() {
                route.refresh().await;
            }
            let before = search.looks_taken();
            match search.read_from_each_leader().await {
                Err(error) if error.is_retriable() && search.looks_taken() != before => Ok(()),
                outcome => outcome,
            }
        };
        retry(for_up_to(route.retry_timeout()), attempt).await?;
    }
    Ok(search.authors)
}

impl<F: Fn(usize, Stamp) -> bool> Search<'_, F> {
    /// It changes whenever the search makes progress.
    fn looks_taken(&self) -> (usize, i64) {
        (self.cursors.len(), self.cursors.values().map(|cursor| cursor.looks).sum())
    }

    async fn read_from_each_leader(&mut self) -> Result<(), ClientError> {
        for (leader, mut slots) in self.route.slots_by_leader() {
            let mut connection = None;
            loop {
                slots.retain(|slot| self.cursors.contains_key(slot));
                let connection = match &mut connection {
                    _ if slots.is_empty() => break,
                    Some(open) => open,
                    none => none.insert(Connection::open(&leader).await?),
                };
                self.look(connection, &slots).await?;
            }
        }
        Ok(())
    }

    async fn look(&mut self, leader: &mut Connection, slots: &[usize]) -> Result<(), ClientError> {
        let Self { route, is_own, looks_max, cursors, authors } = self;
        let wanted =
            BTreeMap::from_iter(slots.iter().map(|slot| (*slot, cursors[slot].wanted(*looks_max))));
        let visit = |slot, piece: Piece<'_>, _| {
            let Piece::Intact(batch) = piece else { return };
            let (topic, _) = route.locate(slot);
            // What a malformed batch still shows is evidence enough.
            _ = batch.for_each_record(|record| {
                // A marked record is judged by its batch's stamp.
                let is_ours = record.is_marked()
                    || record.decode_stamp().is_some_and(|stamp| is_own(topic, stamp));
                let author = if is_ours { Authors::Linerate } else { Authors::Others };
                authors[topic] = authors[topic].max(author);
            });
        };
        let reached = glance(leader, route, &wanted, Isolation::ReadUncommitted, visit).await?;
        let refusal = |slot, error| {
            ClientError::refused("serve", &route.topics[route.locate(slot).0].name, error)
        };
        if reached.is_empty() {
            return Err(refusal(slots[0], ErrorCode::REQUEST_TIMED_OUT));
        }
        for (slot, outcome) in reached {
            let found = &mut authors[route.locate(slot).0];
            let cursor = cursors.get_mut(&slot).expect("it was asked for");
            cursor.looks += 1;
            cursor.next = match outcome {
                Ok(next) => next,
                // Retention has just taken it, or it is damaged.
                Err(ErrorCode::OFFSET_OUT_OF_RANGE | ErrorCode::CORRUPT_MESSAGE) => {
                    wanted[&slot].start + 1
                }
                Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED) => {
                    *found = Authors::Hidden.max(*found);
                    cursor.log.end
                }
                // Only other producers write the formats from before Kafka 0.11.
                Err(ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT) => {
                    *found = Authors::Others;
                    cursor.log.end
                }
                Err(error) => {
                    cursor.looks -= 1;
                    cursors.retain(|_, cursor| cursor.next < cursor.log.end);
                    return Err(refusal(slot, error));
                }
            };
        }
        cursors.retain(|slot, cursor| {
            cursor.next < cursor.log.end && authors[route.locate(*slot).0] != Authors::Others
        });
        Ok(())
    }
}
