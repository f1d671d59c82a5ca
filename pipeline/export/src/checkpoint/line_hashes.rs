//! A short hash of each of a log's latest lines.

use std::collections::VecDeque;

use super::packed::{Packer, Unpacker};

/// For a number that no line has come with.
const MISSING: u32 = 0;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct LineHashes {
    first: u64,
    hashes: VecDeque<u32>,
}

pub(super) enum Comparison {
    /// The line's number is below all that are remembered.
    Before,
    Same,
    Differs,
    After,
}

#[inline]
fn shortened(hash: u64) -> u32 {
    (hash as u32).max(MISSING + 1)
}

impl LineHashes {
    pub(super) fn len(&self) -> usize {
        self.hashes.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// The number after the last line's.
    #[inline]
    pub(super) fn end(&self) -> u64 {
        self.first + self.hashes.len() as u64
    }

    #[inline]
    pub(super) fn compare(&self, line: u64, hash: u64) -> Comparison {
        let Some(index) = line.checked_sub(self.first) else { return Comparison::Before };
        match self.hashes.get(index as usize) {
            None => Comparison::After,
            Some(known) if *known == shortened(hash) => Comparison::Same,
            Some(_) => Comparison::Differs,
        }
    }

    /// Unless there are none, `line` must be at the end or a little beyond it.
    #[inline]
    pub(super) fn push(&mut self, line: u64, hash: u64) {
        if self.hashes.is_empty() {
            self.first = line;
        } else if line > self.end() {
            self.hashes.resize((line - self.first) as usize, MISSING);
        }
        self.hashes.push_back(shortened(hash));
    }

    /// It does nothing for a line that is not among them.
    pub(super) fn replace(&mut self, line: u64, hash: u64) {
        let index = line.checked_sub(self.first);
        if let Some(known) = index.and_then(|index| self.hashes.get_mut(index as usize)) {
            *known = shortened(hash);
        }
    }

    pub(super) fn cut_from(&mut self, line: u64) {
        self.hashes.truncate(line.saturating_sub(self.first) as usize);
    }

    /// Returns the last line that it has dropped, if any.
    pub(super) fn keep_last(&mut self, count: usize) -> Option<u64> {
        let dropped = self.hashes.len().checked_sub(count).filter(|dropped| *dropped > 0)?;
        self.hashes.drain(..dropped);
        self.hashes.shrink_to(2 * count);
        self.first += dropped as u64;
        Some(self.first - 1)
    }

    pub(super) fn pack(&self, packer: &mut Packer) {
        packer.number(self.first);
        packer.number(self.hashes.len() as u64);
        self.hashes.iter().for_each(|hash| packer.bytes(&hash.to_le_bytes()));
    }

    pub(super) fn unpack(unpacker: &mut Unpacker) -> Option<Self> {
        let first = unpacker.number()?;
        let hashes = (0..unpacker.number()?).map(|_| unpacker.bytes().map(u32::from_le_bytes));
        Some(Self { first, hashes: hashes.collect::<Option<_>>()? })
    }
}
