//! What the table has of each shipped log in one partition, so that a record that a shipper has
//! sent twice can be left out. That takes proof, and any other record is kept:
//!
//! - the same line, by its number and its hash, is among the latest lines of that log;
//! - or the shipper has read ahead to a milestone that the table has passed;
//! - or it is a retry within the round that the table's last line came in.
//!
//! [`linerate_logfiles::origin`] describes the headers.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use linerate_logfiles::origin::{self, CHECK_HEADER, Checked, Milestone, ORIGIN_HEADER, Proof};
use linerate_wire::Envelope;
use serde::{Deserialize, Serialize};

use super::line_hashes::{Comparison, LineHashes};
use crate::format::W3cHeader;

/// A log is forgotten after so many days without a record, or as the stalest of too many.
const DAYS_KEPT: u64 = 30;
const LOGS_MAX: usize = 20_000;
/// Of one log, between two commits.
const LINES_MAX: usize = 32 << 10;
/// A line that is further ahead than this starts the hashes anew.
const GAP_MAX: u64 = 4096;

/// By `HOST/LOG`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShippedLogs(BTreeMap<String, ShippedLog>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "stored::StoredLog", into = "stored::StoredLog")]
pub(crate) struct ShippedLog {
    /// The number and the length of the last line that an earlier release shipped, and of which
    /// there is no hash any more. Nothing better can be known of the lines up to there.
    last: (u64, usize),
    /// Of the commit that had its last line, and 0 until then.
    day: u64,
    /// The table has none of the lines before this one.
    first_line: u64,
    lines: LineHashes,
    milestones: Vec<PassedMilestone>,
    /// In which its last line was read. `None` if that had no check.
    round: Option<u32>,
    /// A round that sends old lines again, and the line before which that is proven.
    repeat: Option<(u32, u64)>,
    /// Records without a check have gone back to earlier lines with other text. A shipper never
    /// does that, so another program has made them.
    is_derived: bool,
    /// `None` in a checkpoint of an earlier release, which read every log by its partition's heading.
    pub(crate) heading: Option<W3cHeader>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct PassedMilestone {
    index: u64,
    digest: u64,
    next_line: u64,
}

/// A record's origin, with what may prove it.
pub(crate) struct Claim<'a> {
    log: &'a str,
    line: u64,
    value_hash: u64,
    evidence: Evidence<'a>,
}

enum Evidence<'a> {
    Checked(Proof<'a>),
    /// It looks as an earlier release's shipper sent it.
    Unchecked,
    /// Another program has made it, and kept the headers of its input.
    Void,
}

impl<'a> Claim<'a> {
    /// `None` unless the record has an origin that can be read.
    #[inline]
    pub(crate) fn of(envelope: &Envelope<'a>, topic_hash: u64, value_hash: u64) -> Option<Self> {
        let mut origin = None;
        let mut check = None;
        let mut has_more = envelope.key.is_some();
        for (name, text) in envelope.headers() {
            match name {
                ORIGIN_HEADER => origin = text,
                CHECK_HEADER => check = text,
                _ => has_more = true,
            }
        }
        let origin = origin?;
        let text = simdutf8::basic::from_utf8(origin).ok()?;
        let slash = origin.iter().rposition(|byte| *byte == b'/')?;
        let log = &text[..slash];
        let line = text[slash + 1..].parse::<i64>().ok().filter(|line| *line > 0)? as u64;
        let evidence = match check {
            Some(check) => {
                let proof = Checked { topic_hash, origin, value_hash }.verify(check);
                proof.map_or(Evidence::Void, Evidence::Checked)
            }
            None if has_more => Evidence::Void,
            None => Evidence::Unchecked,
        };
        Some(Self { log, line, value_hash, evidence })
    }
}

impl ShippedLogs {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives `take` the record's log, which is new if need be.
    #[inline]
    pub(crate) fn with_log<T>(
        &mut self,
        claim: &Claim<'_>,
        take: impl FnOnce(&mut ShippedLog) -> T,
    ) -> T {
        if let Some(log) = self.0.get_mut(claim.log) {
            return take(log);
        }
        let heading = Some(W3cHeader::default());
        let new = ShippedLog { first_line: claim.line, heading, ..ShippedLog::default() };
        take(self.0.entry(claim.log.to_owned()).or_insert(new))
    }

    /// Call it before each commit that has shipped records. The logs keep the hashes of about `lines_max` lines together,
    /// and each those since its last milestone.
    pub(crate) fn forget_stale(&mut self, lines_max: usize) {
        let today = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 86_400;
        if self.0.is_empty() {
            return;
        }
        self.0.values_mut().filter(|log| log.day == 0).for_each(|log| log.day = today);
        let mut days = Vec::from_iter(self.0.values().map(|log| log.day));
        days.sort_unstable();
        let oldest_day =
            days[days.len().saturating_sub(LOGS_MAX)].max(today.saturating_sub(DAYS_KEPT));
        self.0.retain(|_, log| log.day >= oldest_day);
        let is_recent = |log: &ShippedLog| log.day + 1 >= today;
        let share = lines_max / self.0.values().filter(|log| is_recent(log)).count().max(1);
        for log in self.0.values_mut() {
            let count = log.lines_needed().max(if is_recent(log) { share } else { 0 });
            log.keep_lines(count);
        }
    }
}

impl ShippedLog {
    /// The part of a record that is new, if any is.
    #[inline]
    pub(crate) fn take<'v>(&mut self, claim: &Claim<'_>, value: &'v [u8]) -> Option<&'v [u8]> {
        let proof = match &claim.evidence {
            Evidence::Checked(proof) => Some(proof),
            Evidence::Unchecked => None,
            Evidence::Void => {
                self.day = 0;
                return Some(value);
            }
        };
        let round = proof.map(|proof| proof.round);
        let milestones = proof.filter(|proof| proof.has_milestones());
        if let Some(proof) = milestones {
            self.look_ahead(proof);
        }
        // A record of several lines may have been sent before with fewer.
        let mut start = 0;
        let mut new_from = None;
        let ends = memchr::memchr_iter(b'\n', value).chain([value.len()]);
        for (line, end) in (claim.line..).zip(ends) {
            let mut text = &value[start..end];
            let mut hash = claim.value_hash;
            if text.len() < value.len() || text.ends_with(b"\r") {
                text = text.strip_suffix(b"\r").unwrap_or(text);
                hash = origin::hash(text);
            }
            if new_from.is_some() || !self.has(line, text.len(), hash, round) {
                new_from.get_or_insert(start);
                self.add(line, hash, round);
            }
            start = end + 1;
        }
        // A record that was derived from a shipped one is kept whole.
        let new_from =
            new_from.map(|start| if self.is_derived && proof.is_none() { 0 } else { start })?;
        if let Some(milestone) = milestones.and_then(Proof::passed) {
            self.pass(milestone, claim.line);
        }
        Some(&value[new_from..])
    }

    fn look_ahead(&mut self, proof: &Proof<'_>) {
        let passed = |digest| self.milestones.iter().find(|known| known.digest == digest);
        let proven = proof.ahead().filter_map(passed).map(|known| known.next_line).max();
        let earlier = self.repeat.filter(|(round, _)| *round == proof.round);
        self.repeat = proven.map(|line| (proof.round, line)).max(earlier);
    }

    #[inline]
    fn has(&self, line: u64, length: usize, hash: u64, round: Option<u32>) -> bool {
        let is_proven_repeat = || {
            let is_read_ahead =
                self.repeat.is_some_and(|(own, end)| Some(own) == round && line < end);
            line >= self.first_line && is_read_ahead
        };
        match self.lines.compare(line, hash) {
            Comparison::Same => true,
            Comparison::Differs => false,
            Comparison::After => (line, length) <= self.last || is_proven_repeat(),
            Comparison::Before => {
                let is_retry = round.is_some() && round == self.round && line >= self.first_line;
                (line, length) <= self.last || is_retry || is_proven_repeat()
            }
        }
    }

    #[inline]
    fn add(&mut self, line: u64, hash: u64, round: Option<u32>) {
        self.day = 0;
        let next = self.lines.end();
        let is_in_order = self.lines.is_empty() || (next..next + GAP_MAX).contains(&line);
        if !is_in_order {
            // An earlier shipper sent only its last line again with other text, once that had grown.
            self.is_derived |= round.is_none() && line + 1 < next;
            if round.is_none() && line < next {
                return self.lines.replace(line, hash);
            }
            // From here on the log is not what it was, as after its host has been restored.
            self.lines.cut_from(line);
            if line >= self.lines.end() + GAP_MAX {
                self.keep_lines(0);
            }
        }
        self.round = round;
        self.lines.push(line, hash);
        if self.lines.len() >= 2 * LINES_MAX {
            self.keep_lines(LINES_MAX);
        }
    }

    fn pass(&mut self, Milestone { index, digest }: Milestone, line: u64) {
        // Later ones stay, since the lines that were kept for want of proof may be old after all.
        self.milestones
            .retain(|known| known.index != index && Milestone::is_kept(known.index, index));
        self.milestones.push(PassedMilestone { index, digest, next_line: line });
        // Its digest covers what an earlier release has shipped too.
        self.last = (0, 0);
    }

    /// Those that no milestone covers.
    fn lines_needed(&self) -> usize {
        let from = self.milestones.last().map_or(0, |known| known.next_line);
        let most =
            if self.round.is_some() { LINES_MAX } else { origin::MILESTONE_RECORDS as usize };
        (self.lines.end().saturating_sub(from) as usize).min(most)
    }

    fn keep_lines(&mut self, count: usize) {
        if let Some(last) = self.lines.keep_last(count)
            && self.round.is_none()
            && !self.is_derived
        {
            self.last = (last, u32::MAX as usize);
        }
    }
}

mod stored;
#[cfg(test)]
mod tests;
