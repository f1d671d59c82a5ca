//! A container's message that a rotation has split: its first pieces end one file, and the rest
//! starts the next.
//!
//! The message belongs to the log in which it ends. That log's mark keeps a hash of the pieces that
//! it has taken over, and only on that proof does the earlier log leave them out.

use std::io;

use twox_hash::XxHash3_64;

use crate::container::ContainerLine;
use crate::framing::{Framing, Style};
use crate::input::{Input, id_of, name_of, path_of};
use crate::inputs::Inputs;
use crate::logs::Logs;
use crate::mark::mix;
use crate::rotation::{generation, split};
use crate::streams::ByStream;

/// Twice the longest record, so that a message that is cut off here is still refused as too long.
const PIECES_BYTES_MAX: usize = 16 << 20;

/// The lines of one stream after its last whole message.
#[derive(Default)]
struct OpenPieces {
    lines: Vec<u8>,
    /// A message has ended before them, so none of them is in an earlier file.
    has_start: bool,
}

impl OpenPieces {
    fn take(&mut self, line: &[u8], is_stderr: bool) {
        match ContainerLine::parse(line).filter(|parsed| parsed.is_stderr == is_stderr) {
            Some(parsed) if !parsed.is_partial => {
                self.lines.clear();
                self.has_start = true;
            }
            Some(_) if self.lines.len() < PIECES_BYTES_MAX => {
                self.lines.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
                self.lines.push(b'\n');
            }
            _ => {}
        }
    }

    /// `name` is that of their file. Each container has a folder of its own.
    fn hash(&self, name: &str) -> u64 {
        mix(XxHash3_64::oneshot(split(name).0.as_bytes()), XxHash3_64::oneshot(&self.lines))
    }
}

fn lines(record: &[u8]) -> impl Iterator<Item = &[u8]> {
    record.split(|byte| *byte == b'\n')
}

/// The hash of the message that a record of the file `name` leaves open in each stream.
pub(crate) fn open_messages(record: &[u8], name: &str) -> ByStream<Option<u64>> {
    let hash_of = |is_stderr| {
        let mut pieces = OpenPieces::default();
        lines(record).for_each(|line| pieces.take(line, is_stderr));
        (!pieces.lines.is_empty()).then(|| pieces.hash(name))
    };
    ByStream { stdout: hash_of(false), stderr: hash_of(true) }
}

/// The files that rotation has put before this one, from the latest.
fn earlier_files(input: &Input) -> Vec<String> {
    let entries = path_of(split(&input.name).0).read_dir().into_iter().flatten().flatten();
    let mut own_name = input.name.clone();
    let mut names = Vec::new();
    for entry in entries {
        let name = name_of(&entry.path());
        // It may have been renamed since it was opened.
        if entry.metadata().is_ok_and(|found| id_of(&found) == id_of(&input.metadata)) {
            own_name.clone_from(&name);
        }
        names.push(name);
    }
    let Some((live_name, own_rank)) = generation(&own_name) else { return Vec::new() };
    let mut earlier = Vec::from_iter(names.iter().filter_map(|name| {
        let (its_live_name, rank) = generation(name)?;
        (its_live_name == live_name && rank < own_rank).then_some((std::cmp::Reverse(rank), name))
    }));
    // A file sorts before its compressed copy, which may not be complete.
    earlier.sort_unstable();
    earlier.dedup_by_key(|(rank, _)| *rank);
    earlier.into_iter().map(|(_, name)| name.clone()).collect()
}

impl Logs {
    /// Whether a later log has taken over this one of the [`open_messages`].
    pub(crate) fn is_taken_over(&self, message: u64) -> bool {
        self.marks.iter().any(|mark| mark.taken_pieces.contains(&message))
    }

    /// The lines in earlier files with which the messages of the log's last record begin.
    pub(crate) fn take_earlier_pieces(
        &mut self,
        log: usize,
        input: &Input,
        record: &[u8],
        listed: &Inputs,
    ) -> Vec<u8> {
        let number = self.marks[log].read.records;
        let mut taken = Vec::new();
        for is_stderr in [false, true] {
            let first = self.marks[log].first_of_streams.of(is_stderr);
            let is_of_stream = |line: ContainerLine<'_>| line.is_stderr == is_stderr;
            if *first == 0 && lines(record).filter_map(ContainerLine::parse).any(is_of_stream) {
                *first = number;
            }
            if *first == number {
                taken.extend(self.take_stream_s_pieces(log, input, is_stderr, listed));
            }
        }
        taken
    }

    /// Pieces that cannot be read stay with their own log.
    #[cold]
    fn take_stream_s_pieces(
        &mut self,
        log: usize,
        input: &Input,
        is_stderr: bool,
        listed: &Inputs,
    ) -> Vec<u8> {
        let mut taken = Vec::new();
        for name in earlier_files(input) {
            let Some(file) = Input::open(&name) else { break };
            let known = self.unchanged(&file).filter(|(_, is_own)| *is_own);
            if known.is_some_and(|(earlier, _)| self.marks[earlier].read.has_ended)
                || !listed.entries.contains_key(&id_of(&file.metadata))
            {
                break;
            }
            let Ok(pieces) = self.open_pieces(&file, is_stderr) else { break };
            if pieces.lines.is_empty() && pieces.has_start {
                break;
            } else if pieces.lines.is_empty() {
                // The stream wrote nothing to this file.
                continue;
            }
            let hashes = &mut self.mark_mut(log).taken_pieces;
            let hash = pieces.hash(&name);
            hashes.extend((!hashes.contains(&hash)).then_some(hash));
            taken.splice(..0, pieces.lines);
            if pieces.has_start || taken.len() >= PIECES_BYTES_MAX {
                break;
            }
        }
        taken
    }

    fn open_pieces(&self, input: &Input, is_stderr: bool) -> io::Result<OpenPieces> {
        let mut records = self.open(&input.file, &Framing::Shipped(Style::Plain, None))?;
        let mut pieces = OpenPieces::default();
        while records.advance()? {
            pieces.take(records.record(), is_stderr);
        }
        Ok(pieces)
    }
}
