//! The two headers with which a shipped record names its origin, and proves it.
//!
//! ```text
//! lr-origin: HOST/LOG/LINE
//! lr-check:  CCCCCCCCRRRRRRRR[ =INDEX:DIGEST][ >DIGEST]...
//! ```
//!
//! `C` is a hash of the topic, the origin and the value, so the headers are void on any other
//! record. `R` names the round in which the shipper read the record, and stays on a retry.
//!
//! After every [`MILESTONE_RECORDS`] records a log has a *milestone*, with a digest of all records
//! before it. The record that follows gives it after `=`. A shipper that may be sending lines again
//! reads ahead, and gives digests of later milestones after `>`. A consumer that has passed one of
//! those has every line up to there, and needs to remember only a few milestones to know it.

use std::io::Write;

use twox_hash::XxHash3_64;

use crate::mark::mix;

pub const ORIGIN_HEADER: &[u8] = b"lr-origin";
pub const CHECK_HEADER: &[u8] = b"lr-check";
pub const MILESTONE_RECORDS: u64 = 64;
const FIXED_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Milestone {
    /// From 1.
    pub index: u64,
    pub digest: u64,
}

impl Milestone {
    /// Whether a consumer needs it once it has passed the one with the index `latest`. Those that
    /// it keeps are the sparser the older they are, and always include one of [`indices_from`].
    pub fn is_kept(index: u64, latest: u64) -> bool {
        latest.saturating_sub(index) >> index.trailing_zeros().min(63) < 4
    }
}

/// The index, and what it is rounded up to for each power of two.
pub(crate) fn indices_from(index: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(index), |index| index.checked_add(1 << index.trailing_zeros()))
}

/// The hash of a topic's name or of a record's value.
#[inline]
pub fn hash(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

/// What a header's check is made of.
pub struct Checked<'a> {
    pub topic_hash: u64,
    pub origin: &'a [u8],
    pub value_hash: u64,
}

/// The rest of a check header that fits its record.
pub struct Proof<'a> {
    pub round: u32,
    milestones: &'a [u8],
}

impl Checked<'_> {
    #[inline]
    fn digits(&self) -> [u8; 8] {
        hex((mix(mix(self.topic_hash, hash(self.origin)), self.value_hash) >> 32) as u32)
    }

    /// Replaces `header` with one that has no milestones.
    #[inline]
    pub fn write(&self, round: u32, header: &mut Vec<u8>) {
        header.clear();
        header.extend_from_slice(&self.digits());
        header.extend_from_slice(&hex(round));
    }

    /// `None` if the header was made for another record or another topic.
    #[inline]
    pub fn verify<'h>(&self, header: &'h [u8]) -> Option<Proof<'h>> {
        let (fixed, milestones) = header.split_first_chunk::<FIXED_BYTES>()?;
        let (digits, round) = fixed.split_at(8);
        let nibble = |digit: &u8| u32::from((digit & 0xf) + 9 * (digit >> 6 & 1));
        let round = round.iter().fold(0, |round, digit| round << 4 | nibble(digit));
        (*digits == self.digits()).then_some(Proof { round, milestones })
    }
}

/// Adds the milestone that a record follows, and the digests of later ones, to a check header.
pub fn write_milestones(
    passed: Option<Milestone>,
    ahead: impl Iterator<Item = u64>,
    header: &mut Vec<u8>,
) {
    if let Some(Milestone { index, digest }) = passed {
        write!(header, " ={index}:{digest:x}").expect("a Vec takes any write");
    }
    for digest in ahead {
        write!(header, " >{digest:x}").expect("a Vec takes any write");
    }
}

impl Proof<'_> {
    #[inline]
    pub fn has_milestones(&self) -> bool {
        !self.milestones.is_empty()
    }

    pub fn passed(&self) -> Option<Milestone> {
        let (index, digest) = self.words_after('=').next()?.split_once(':')?;
        let index = index.parse().ok().filter(|index| *index > 0)?;
        Some(Milestone { index, digest: u64::from_str_radix(digest, 16).ok()? })
    }

    pub fn ahead(&self) -> impl Iterator<Item = u64> {
        self.words_after('>').filter_map(|digest| u64::from_str_radix(digest, 16).ok())
    }

    fn words_after(&self, sign: char) -> impl Iterator<Item = &str> {
        let words = str::from_utf8(self.milestones).unwrap_or_default().split(' ');
        words.filter_map(move |word| word.strip_prefix(sign))
    }
}

#[inline]
fn hex(number: u32) -> [u8; 8] {
    std::array::from_fn(|at| b"0123456789abcdef"[(number >> (28 - 4 * at)) as usize & 0xf])
}

/// The digests of the milestones that a file has beyond its reader.
#[derive(Default)]
pub struct Ahead {
    pub(crate) first_index: u64,
    pub(crate) digests: Vec<u64>,
}

impl Ahead {
    /// Those to send with the record that has this number, from 1.
    pub fn after(&self, number: u64) -> impl Iterator<Item = u64> {
        indices_from((number - 1) / MILESTONE_RECORDS + 1)
            .skip_while(|index| *index < self.first_index)
            .map_while(|index| self.digests.get((index - self.first_index) as usize).copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shipper_names_a_milestone_that_a_consumer_has_kept() {
        for latest in 1..600 {
            for next in 1..=latest {
                let mut named = indices_from(next).take_while(|index| *index <= latest);
                assert!(named.any(|index| Milestone::is_kept(index, latest)), "{next} {latest}");
            }
        }
        let latest = 1_000_000;
        assert!((1..=latest).filter(|index| Milestone::is_kept(*index, latest)).count() < 50);
    }

    #[test]
    fn a_header_fits_only_its_own_record() {
        let checked =
            Checked { topic_hash: hash(b"web"), origin: b"h/1/2", value_hash: hash(b"x") };
        let passed = Some(Milestone { index: 3, digest: 0xabc });
        let mut header = Vec::new();
        checked.write(0x1234_abcd, &mut header);
        write_milestones(passed, [7, u64::MAX].into_iter(), &mut header);
        let proof = checked.verify(&header).unwrap();
        assert_eq!((proof.round, proof.passed()), (0x1234_abcd, passed));
        assert_eq!(Vec::from_iter(proof.ahead()), [7, u64::MAX]);
        for other in [
            Checked { topic_hash: hash(b"items"), ..checked },
            Checked { origin: b"h/1/3", ..checked },
            Checked { value_hash: hash(b"y"), ..checked },
        ] {
            assert!(other.verify(&header).is_none());
        }
    }
}
