//! Finds marks by a file's records, so that the time for one file does not grow with the others.

use std::io;

use ahash::AHashMap;

use super::mark::FileMark;
use super::records::Records;

/// A mark that has moved on stays listed as it was, so whatever is found is checked.
#[derive(Default)]
pub(super) struct Index {
    by_key: AHashMap<u64, Vec<usize>>,
    /// By the digest of an opening: the records of the longest mark that has it.
    reach: AHashMap<u64, u64>,
}

/// A file, read for as long as any mark could still be its start.
pub(super) struct Survey {
    pub(super) seen: FileMark,
    pub(super) may_end_in_fragment: bool,
    /// The marks whose records it starts with.
    pub(super) starts: Vec<usize>,
    /// With the last that was seen in hand, unless the file has ended.
    pub(super) records: Option<Records>,
}

impl Index {
    pub(super) fn list(&mut self, number: usize, mark: &FileMark) {
        let alike = self.by_key.entry(mark.key()).or_default();
        if let Err(at) = alike.binary_search(&number) {
            alike.insert(at, number);
        }
        for digest in mark.opening() {
            let reach = self.reach.entry(*digest).or_default();
            *reach = mark.records.max(*reach);
        }
    }

    pub(super) fn alike(&self, mark: &FileMark) -> &[usize] {
        self.by_key.get(&mark.key()).map_or(&[], Vec::as_slice)
    }

    /// `own` is tried apart, since no key finds a mark whose only record has grown.
    pub(super) fn survey(
        &self,
        marks: &[FileMark],
        own: Option<usize>,
        mut records: Records,
    ) -> io::Result<Survey> {
        let (mut seen, mut starts, mut reach) = (FileMark::default(), Vec::new(), u64::MAX);
        let mut may_end_in_fragment = false;
        while seen.records < reach {
            if !records.advance()? {
                return Ok(Survey { seen, may_end_in_fragment, starts, records: None });
            }
            may_end_in_fragment = records.is_cut_off || records.lacks_line_end;
            if seen.records.is_power_of_two() {
                let digest = seen.opening().last();
                reach = digest.and_then(|digest| self.reach.get(digest)).copied().unwrap_or(0);
            }
            seen.advance(records.record());
            let alike =
                self.alike(&seen).iter().copied().filter(|mark| Some(*mark) != own).chain(own);
            starts.extend(alike.filter(|mark| marks[*mark].fits(&seen, records.record())));
        }
        Ok(Survey { seen, may_end_in_fragment, starts, records: Some(records) })
    }
}
