//! Finds marks by a file's records, so that the time for one file does not grow with the others.

use std::io;

use ahash::AHashMap;

use super::records::Records;
use crate::checkpoint::FileMark;

/// Entries are not removed when a mark advances, so every match must be checked against the mark.
#[derive(Default)]
pub(super) struct Index {
    by_key: AHashMap<u64, Vec<usize>>,
    /// For each digest of first records, the record count of the longest mark that has it.
    longest: AHashMap<u64, u64>,
}

/// The result of reading a file for as long as any mark could still be a prefix of it.
pub(super) struct PrefixScan {
    pub(super) seen: FileMark,
    pub(super) may_end_in_fragment: bool,
    /// The marks whose records it starts with.
    pub(super) starts: Vec<usize>,
    /// The reader, positioned at the last record of `seen`. `None` if the file has ended.
    pub(super) records: Option<Records>,
}

impl Index {
    pub(super) fn add(&mut self, number: usize, mark: &FileMark) {
        let alike = self.by_key.entry(mark.key()).or_default();
        if let Err(at) = alike.binary_search(&number) {
            alike.insert(at, number);
        }
        for digest in mark.opening() {
            let longest = self.longest.entry(*digest).or_default();
            *longest = mark.records.max(*longest);
        }
    }

    pub(super) fn alike(&self, mark: &FileMark) -> &[usize] {
        self.by_key.get(&mark.key()).map_or(&[], Vec::as_slice)
    }

    /// `own`, the mark with the file's name, is always tried, because the index cannot find a mark
    /// whose only record has grown.
    pub(super) fn scan_prefix(
        &self,
        marks: &[FileMark],
        own: Option<usize>,
        mut records: Records,
    ) -> io::Result<PrefixScan> {
        let (mut seen, mut starts, mut longest) = (FileMark::default(), Vec::new(), u64::MAX);
        let mut may_end_in_fragment = false;
        while seen.records < longest {
            if !records.advance()? {
                return Ok(PrefixScan { seen, may_end_in_fragment, starts, records: None });
            }
            may_end_in_fragment = records.is_cut_off || records.lacks_line_end;
            if seen.records.is_power_of_two() {
                let digest = seen.opening().last();
                longest = digest.and_then(|digest| self.longest.get(digest)).copied().unwrap_or(0);
            }
            seen.advance(records.record());
            let alike =
                self.alike(&seen).iter().copied().filter(|mark| Some(*mark) != own).chain(own);
            starts.extend(alike.filter(|mark| marks[*mark].fits(&seen, records.record())));
        }
        Ok(PrefixScan { seen, may_end_in_fragment, starts, records: Some(records) })
    }
}
