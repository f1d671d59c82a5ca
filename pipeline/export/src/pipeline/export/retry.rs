//! Exports a table's rejected records again.
//!
//! Each batch of them is replaced in one commit, by the rows that it now gives and by the records
//! that are still rejected. So a crash doubles none.

use std::collections::BTreeMap;
use std::io::BufRead;

use linerate_wire::Envelope;

use super::{Export, Retry};
use crate::cell::Cell;
use crate::checkpoint::Marks;
use crate::counters::Counters;
use crate::definition::{Definition, Source};
use crate::destination::{Origin, RejectedBatch, StoredRejection};
use crate::error::{ExportError, IoContext, Result};
use crate::pipeline::row_maker::Record;
use crate::rejection::Reason;

impl Export {
    pub(super) fn retry_rejected(&mut self) -> Result<()> {
        let mut parts = BTreeMap::new();
        // A run accepts all that came before it, so the accepted records are the oldest.
        let mut accepted_left = self.standing.accepted_rejections(self.totals());
        for batch in self.destination.rejected_batches()? {
            self.retry_batch(&batch, &mut parts, &mut accepted_left)?;
        }
        Ok(())
    }

    /// `parts` has the number of each input file that has been named so far. `accepted_left` is how
    /// many of the records to come were accepted by earlier runs.
    fn retry_batch(
        &mut self,
        batch: &RejectedBatch,
        parts: &mut BTreeMap<String, u32>,
        accepted_left: &mut u64,
    ) -> Result<()> {
        let mut by_reason = BTreeMap::new();
        let mut accepted = None;
        for line in self.destination.take_rejected(batch)?.lines() {
            let line = line.writing(&self.root)?;
            if line.trim().is_empty() {
                continue;
            }
            let stored: StoredRejection =
                serde_json::from_str(&line).map_err(|error| ExportError::Damaged {
                    path: self.root.clone(),
                    reason: format!(
                        "a rejected record in batch {} is not valid: {error}",
                        batch.end()
                    ),
                })?;
            if *accepted_left == 0 && accepted.is_none() {
                accepted = Some(self.final_counters()?);
            }
            if stored.reason != Reason::Tombstone.name() {
                *accepted_left = accepted_left.saturating_sub(1);
            }
            *by_reason.entry(stored.reason.clone()).or_default() += 1;
            let part = match self.wanted.definition.source {
                Source::Topic(_) => stored.source_partition,
                Source::Files => *parts
                    .entry(stored.source_file.clone().unwrap_or_default())
                    .or_insert_with_key(|name| self.add_file_name(name.clone())),
            };
            if !self.add_again(Origin { part, position: stored.position }, &stored)? {
                self.destination.keep_rejected(&stored.reason, &line)?;
                self.pending.counters.read += 1;
                *self.pending.counters.rejected.entry(stored.reason).or_default() += 1;
            }
        }
        let accepted = accepted.map_or_else(|| self.final_counters(), Ok)?;
        self.retry = Some(Retry { batch: *batch.end(), by_reason, accepted });
        let times = self.pending.reader.times().mark()?;
        self.commit(Marks { times, ..self.marks().clone() })?;
        self.retry = None;
        self.destination.delete_rejected(batch)
    }

    /// Those of the batch so far, once a database has had the chance to refuse its rows.
    fn final_counters(&mut self) -> Result<Counters> {
        if self.target.table.is_some() && self.pending.counters.written > 0 {
            self.write_pending(false)?;
        }
        Ok(self.pending.counters.clone())
    }

    /// Returns false if too little of it was kept.
    fn add_again(&mut self, origin: Origin, stored: &StoredRejection) -> Result<bool> {
        let Some(value) = stored.whole_record(&self.wanted.definition) else { return Ok(false) };
        if let Some(texts) = stored.values.as_ref().filter(|_| self.target.table.is_some()) {
            let Some(cells) = cells_of(texts, &self.wanted.definition) else { return Ok(false) };
            self.note_read(&value);
            self.pending.add_converted(origin, &value, &cells);
            return self.keep_bounds().map(|()| true);
        }
        let key = stored.key();
        let headers = stored.headers().unwrap_or_default();
        let mut envelope = Envelope::with_encoded_headers(&headers);
        envelope.key = key.as_deref();
        envelope.timestamp = stored.timestamp_ms();
        let record = Record {
            origin,
            value: &value,
            envelope: &envelope,
            heading: &stored.heading,
            written_by: stored.written_by,
        };
        self.add_now(&record).map(|_| true)
    }
}

/// `None` if a field is missing, or has been edited into something that is not of its type.
fn cells_of<'a>(
    texts: &'a BTreeMap<String, Option<String>>,
    definition: &Definition,
) -> Option<Vec<Cell<&'a str>>> {
    let cells = definition.fields().map(|field| match texts.get(&field.name)? {
        Some(text) => Cell::from_exact_text(text, field.kind),
        None => Some(Cell::Null),
    });
    cells.collect()
}
