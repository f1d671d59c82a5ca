//! A topic as the source. Its caller fetches, and hands over each partition's offsets in order.

use std::ops::Range;

use linerate_logfiles::origin;
use linerate_wire::Envelope;

use super::timed_export::TimedExport;
use crate::checkpoint::{Claim, Marks, PartitionMark};
use crate::definition::Source;
use crate::destination::Origin;
use crate::error::{ExportError, Result};
use crate::format::{Reader, W3cHeader, take_directive};
use crate::pipeline::{Export, Record, Settings};
use crate::rejection::Reason;
use crate::target::Target;

/// A checkpoint has the hashes of about as many of the latest shipped lines as its commit had,
/// within these bounds. So a small commit writes a small checkpoint.
const SHIPPED_LINES_MIN: usize = 2 << 10;
const SHIPPED_LINES_MAX: usize = 32 << 10;

/// A partition's offsets on the broker now.
#[derive(Debug, Clone)]
pub struct Log {
    pub offsets: Range<i64>,
    /// Where a new table is to start, if not with the first offset.
    pub wanted_start: Option<i64>,
}

pub struct TopicExport {
    table: TimedExport,
    topic: String,
    topic_hash: u64,
    marks: Marks,
    /// Since the last commit.
    shipped_records: usize,
}

impl TopicExport {
    /// Give it records only of the partitions that the target owns.
    pub fn open(target: &Target, reader: Reader, settings: Settings) -> Result<Self> {
        let Source::Topic(topic) = reader.definition.source.clone() else {
            panic!("the definition is of a topic")
        };
        let table = TimedExport::open(target, reader, settings)?;
        let topic_hash = origin::hash(topic.as_bytes());
        Ok(Self {
            marks: table.export.marks().clone(),
            table,
            topic,
            topic_hash,
            shipped_records: 0,
        })
    }

    /// After an [outage](ExportError::is_outage), it goes back to the last commit. Call `identify`
    /// and `resume` again.
    pub fn reconnect(&mut self) -> Result<()> {
        self.table.export.reconnect()?;
        self.marks = self.table.export.marks().clone();
        Ok(())
    }

    pub fn export(&self) -> &Export {
        &self.table.export
    }

    /// Refuses a topic that was deleted and created again. Call it before `resume`. `id` is the
    /// topic id, if the cluster has them.
    pub fn identify(&mut self, id: Option<u128>) -> Result<()> {
        let Some(id) = id.map(|id| format!("{id:032x}")) else { return Ok(()) };
        if self.marks.topic_id.as_ref().is_some_and(|known| *known != id) {
            // A table without a record has nothing of the old topic.
            if self.table.export.has_commits() {
                return Err(self.diverged(0));
            }
            self.marks.partitions.clear();
        }
        self.marks.topic_id = Some(id);
        Ok(())
    }

    /// Whether a wanted start is ignored, because it is outside the offsets that the table has.
    /// Call it after `resume`.
    pub fn overrules(&self, logs: &[Log]) -> bool {
        let mut both = self.marks.partitions.iter().zip(logs).enumerate();
        both.any(|(partition, (mark, log))| {
            self.table.export.target().owns(partition)
                && log.wanted_start.is_some_and(|start| !(mark.first..=mark.next).contains(&start))
        })
    }

    /// Where to fetch each partition from. A new table's starts are committed at once, since a
    /// time like `1h ago` would mean another offset after a crash.
    pub fn resume(&mut self, cluster: Option<&str>, logs: &[Log]) -> Result<Vec<i64>> {
        let is_new = self.marks.partitions.is_empty();
        if let Some((made, given)) =
            self.marks.cluster.as_deref().zip(cluster).filter(|(a, b)| a != b)
        {
            let [made, given] = [made, given].map(|id| format!("the cluster {id}"));
            return Err(ExportError::Unlike {
                path: self.table.export.root().to_owned(),
                made,
                given,
            });
        }
        for (mark, log) in self.marks.partitions.iter_mut().zip(logs) {
            // Until it has a record, a table can start earlier without leaving a hole.
            if let Some(start) = log
                .wanted_start
                .filter(|start| *start < mark.first && !self.table.export.has_commits())
            {
                *mark = PartitionMark::at(start);
            }
        }
        for (partition, mark) in self.marks.partitions.iter().enumerate() {
            if logs.get(partition).is_none_or(|log| log.offsets.end < mark.next) {
                return Err(self.diverged(partition));
            }
        }
        self.marks.cluster = cluster.map(str::to_owned).or(self.marks.cluster.take());
        for log in &logs[self.marks.partitions.len()..] {
            // All of a partition that was added later is newer than the table.
            let first = if is_new { log.wanted_start.unwrap_or(log.offsets.start) } else { 0 };
            self.marks.partitions.push(PartitionMark::at(first));
        }
        for (partition, Log { offsets, .. }) in logs.iter().enumerate() {
            if self.table.export.target().owns(partition) {
                self.expired(partition, offsets.start);
            }
        }
        self.commit()?;
        let start =
            |(partition, log): (usize, &Log)| self.overlap(partition).max(log.offsets.start);
        Ok(logs.iter().enumerate().map(start).collect())
    }

    /// Where to fetch from after an interruption. The last record is read again, to check that the
    /// log is still the same.
    pub fn overlap(&self, partition: usize) -> i64 {
        let PartitionMark { next, last, .. } = self.marks.partitions[partition];
        last.map_or(next, |(offset, _)| offset)
    }

    /// Exports one record, and returns whether it became a row. With several threads, that is not
    /// known yet, and it returns true for any record that it has taken.
    /// A shipped line that the table has is left out.
    pub fn record(
        &mut self,
        partition: usize,
        offset: i64,
        value: &[u8],
        envelope: &Envelope<'_>,
    ) -> Result<bool> {
        let mark = &mut self.marks.partitions[partition];
        let value_hash = origin::hash(value);
        let this = (offset, value_hash);
        if offset < mark.next {
            return if mark.last == Some(this) { Ok(false) } else { Err(self.diverged(partition)) };
        }
        mark.next = offset + 1;
        mark.last = Some(this);
        let origin = Origin { part: partition as u32, position: offset };
        let record =
            Record { origin, value, envelope, heading: &W3cHeader::default(), written_by: None };
        if envelope.is_tombstone {
            return self.table.export.add(&record).map(|_| false);
        }
        let table = &mut self.table;
        let Some(claim) = Claim::of(envelope, self.topic_hash, value_hash) else {
            return add_under(&mut mark.heading, record, table);
        };
        self.shipped_records += 1;
        mark.shipped.with_log(&claim, |log| {
            let Some(value) = log.take(&claim, value) else {
                table.export.count_sent_twice();
                return Ok(false);
            };
            let heading = log.heading.get_or_insert_with(|| mark.heading.clone());
            add_under(heading, Record { value, ..record }, table)
        })
    }

    /// Skips to `end`, over offsets that hold no record to export. Returns the skipped offsets.
    pub fn passed(&mut self, partition: usize, end: i64) -> Range<i64> {
        let next = &mut self.marks.partitions[partition].next;
        std::mem::replace(next, end.max(*next))..*next
    }

    /// Skips to `end`, and counts the skipped offsets as removed by retention.
    pub fn expired(&mut self, partition: usize, end: i64) {
        let offsets = self.passed(partition, end);
        self.table.export.count_expired(offsets.end.abs_diff(offsets.start));
    }

    /// Skips to `end`, and rejects the skipped offsets as part of a damaged batch.
    pub fn corrupt(&mut self, partition: usize, end: i64) -> Result<()> {
        // Forget the last record. Fetching from there would read these offsets again, and if they
        // had been repaired the log would seem to have diverged.
        self.marks.partitions[partition].last = None;
        let rejection = Reason::Corrupt.because("its batch is damaged");
        self.passed(partition, end).try_for_each(|position| {
            self.table.export.reject(Origin { part: partition as u32, position }, None, &rejection)
        })
    }

    pub fn commit(&mut self) -> Result<()> {
        let partitions = &mut self.marks.partitions;
        let shipped_count = partitions.iter().filter(|mark| !mark.shipped.is_empty()).count();
        let records = std::mem::take(&mut self.shipped_records);
        let lines_max = records.clamp(SHIPPED_LINES_MIN, SHIPPED_LINES_MAX);
        for mark in partitions.iter_mut().filter(|_| records > 0) {
            mark.shipped.forget_stale(lines_max / shipped_count.max(1));
        }
        self.table.commit(self.marks.clone())
    }

    fn diverged(&self, partition: usize) -> ExportError {
        let offset = self.marks.partitions[partition].next;
        ExportError::Diverged { topic: self.topic.clone(), partition, offset }
    }
}

/// Exports the record under `heading`, unless it is a directive that changes that.
#[inline]
fn add_under(heading: &mut W3cHeader, record: Record<'_>, table: &mut TimedExport) -> Result<bool> {
    if take_directive(table.export.definition().format, record.value, heading) {
        return Ok(false);
    }
    table.add(&Record { heading, ..record })
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::time::Duration;

    use super::*;
    use crate::definition::{Definition, Format, Source};
    use crate::destination::Codec;

    fn open(root: &Path) -> TopicExport {
        let (partition_by, columns) = Default::default();
        let definition = Definition {
            partition_by,
            columns,
            ..Definition::new(Source::Topic("logs".into()), Format::W3c)
        };
        let settings =
            Settings { codec: Codec::Zstd, commit_every: Duration::MAX, is_endless: false };
        TopicExport::open(&Target::new(root), Reader::new(definition, None).unwrap(), settings)
            .unwrap()
    }

    fn log(offsets: Range<i64>) -> Log {
        Log { wanted_start: None, offsets }
    }

    /// A heading, a row at offset 1, and a transaction's marker.
    fn begun() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let mut topic = open(root.path());
        assert_eq!(topic.resume(Some("one"), &[log(0..3)]).unwrap(), [0]);
        assert!(
            !topic.record(0, 0, b"#Fields: a b", &Envelope::default()).unwrap()
                && topic.record(0, 1, b"1 2", &Envelope::default()).unwrap()
        );
        topic.passed(0, 3);
        topic.commit().unwrap();
        root
    }

    #[test]
    fn it_goes_on_under_the_same_heading_and_accounts_for_every_offset() {
        let root = begun();
        let mut topic = open(root.path());
        assert_eq!(topic.resume(Some("one"), &[log(0..9), log(5..9)]).unwrap(), [1, 5]);
        assert!(
            !topic.record(0, 1, b"1 2", &Envelope::default()).unwrap()
                && topic.record(0, 3, b"3 4", &Envelope::default()).unwrap()
        );
        topic.corrupt(0, 6).unwrap();
        topic.expired(0, 8);
        topic.commit().unwrap();
        let totals = topic.export().totals();
        assert_eq!(
            (totals.read, totals.written, totals.rejected["corrupt"], totals.expired),
            (4, 2, 2, 7)
        );
    }

    #[test]
    fn damage_is_not_read_again() {
        let root = begun();
        let mut topic = open(root.path());
        topic.corrupt(0, 5).unwrap();
        assert_eq!(topic.resume(Some("one"), &[log(0..9)]).unwrap(), [5]);
    }

    #[test]
    fn another_log_under_the_same_name_is_refused() {
        let root = begun();
        let mut topic = open(root.path());
        assert!(matches!(topic.resume(Some("two"), &[log(0..9)]), Err(ExportError::Unlike { .. })));
        assert!(matches!(
            topic.resume(Some("one"), &[log(0..2)]),
            Err(ExportError::Diverged { .. })
        ));
        topic.resume(Some("one"), &[log(0..9)]).unwrap();
        assert!(matches!(
            topic.record(0, 1, b"5 6", &Envelope::default()),
            Err(ExportError::Diverged { .. })
        ));
    }
}
