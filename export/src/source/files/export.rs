//! Reads the input files in turn, from where the last export left each.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use super::marks::{FileMarks, stamp};
use super::records::Records;
use super::resume::{Resumed, resume};
use crate::checkpoint::{FileStamp, Marks};
use crate::definition::Format;
use crate::destination::{self, Origin};
use crate::error::{ExportError, IoContext, Result};
use crate::format::{Reader, detect_single_document};
use crate::pipeline::{Export, Settings};
use crate::rejection::Reason;

/// How many bytes of records one step reads. The clock is checked only between steps.
const STEP_BYTES: usize = 256 << 10;
const NOTES_MAX: usize = 10;

struct OpenInput {
    records: Records,
    mark: usize,
    /// Taken before reading, so that the next export reads whatever was written meanwhile.
    stamp: FileStamp,
}

pub struct FileExport {
    export: Export,
    /// Each file and its size.
    inputs: Vec<(PathBuf, u64)>,
    /// The inputs still to be read, the current one first, and whether each was already deferred.
    queue: VecDeque<(usize, bool)>,
    /// The first error that concerns only one file. It is returned after the others are exported.
    deferred_error: Option<ExportError>,
    current: Option<OpenInput>,
    marks: FileMarks,
    notes: Vec<String>,
}

impl FileExport {
    /// Checks the inputs first, so that an unusable one leaves the table untouched.
    pub fn open(
        root: &Path,
        reader: Reader,
        settings: Settings,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let format = reader.definition.format;
        let inputs = paths.iter().map(|path| Ok((path.clone(), inspect(path, format)?)));
        let inputs = inputs.collect::<Result<_>>()?;
        let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        let destination = destination::open(root, &reader.definition, settings.codec, &names)?;
        let export = Export::new(destination, reader, settings, names);
        let marks = FileMarks::new(export.marks().files.clone(), format);
        let queue = (0..paths.len()).map(|input| (input, false)).collect();
        Ok(Self {
            export,
            inputs,
            queue,
            deferred_error: None,
            current: None,
            marks,
            notes: Vec::new(),
        })
    }

    pub fn export(&self) -> &Export {
        &self.export
    }

    /// Messages about the first few files whose records were exported under another name.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The share of the inputs' bytes that has been read, from 0 to 1.
    pub fn share_done(&self) -> f64 {
        let all: u64 = self.inputs.iter().map(|(_, bytes)| bytes).sum();
        let left: u64 = self.queue.iter().map(|(input, _)| self.inputs[*input].1).sum();
        let current = self.current.as_ref().map_or(0, |current| current.records.bytes_read());
        ((all - left + current) as f64 / all.max(1) as f64).min(1.0)
    }

    /// Exports a little more, and commits if that is due or all is read. Returns whether
    /// anything is left.
    pub fn step(&mut self) -> Result<bool> {
        let Some(&(input, was_deferred)) = self.queue.front() else { return Ok(false) };
        if let Err(error) = self.read_some(input) {
            self.finish_input();
            match &error {
                // A later input may turn out to be the old file, and this one a new log.
                ExportError::Edited { .. } if !was_deferred => self.queue.push_back((input, true)),
                ExportError::Edited { .. } => _ = self.deferred_error.get_or_insert(error),
                // The records of a truncated file can be trusted. After a bad checksum they cannot.
                ExportError::Input { cause, .. } if is_cut_short(cause) => {
                    _ = self.deferred_error.get_or_insert(error)
                }
                _ => return Err(error),
            }
        }
        if self.export.is_due() || self.queue.is_empty() {
            self.commit()?;
        }
        self.deferred_error
            .take_if(|_| self.queue.is_empty())
            .map_or(Ok(!self.queue.is_empty()), Err)
    }

    pub fn commit(&mut self) -> Result<()> {
        let files = self.marks.all.iter().filter(|mark| mark.records > 0).cloned().collect();
        self.export.commit(Marks { files, ..Marks::default() })
    }

    fn finish_input(&mut self) {
        self.queue.pop_front();
        if let Some(OpenInput { mark, .. }) = self.current.take() {
            self.marks.add_to_index(mark);
        }
    }

    fn read_some(&mut self, input: usize) -> Result<()> {
        let Some(OpenInput { records, mark, stamp }) = &mut self.current else {
            return self.open_input(input);
        };
        let (own, mut bytes) = (&mut self.marks.all[*mark], 0);
        while bytes < STEP_BYTES {
            if !records.advance().reading(&self.inputs[input].0)? {
                own.stamp = Some(*stamp);
                self.finish_input();
                break;
            }
            let record = records.record();
            own.advance(record);
            own.is_last_rejected = !add(&mut self.export, input, records)?;
            bytes += record.len() + 1;
        }
        Ok(())
    }

    fn open_input(&mut self, input: usize) -> Result<()> {
        let (path, _) = &self.inputs[input];
        let metadata = path.metadata().reading(path)?;
        let Resumed { rest, known_as } = resume(&mut self.marks, path, &metadata)?;
        if let Some(other) = known_as.filter(|_| self.notes.len() < NOTES_MAX) {
            self.notes.push(format!(
                "{} starts with records that were exported from {other}, and those were passed over.",
                path.display()
            ));
        }
        let Some((mark, records)) = rest else {
            self.finish_input();
            return Ok(());
        };
        let own = &mut self.marks.all[mark];
        own.stamp = None;
        if own.has_grown_to(records.record()) {
            own.replace_last(records.record());
            if own.is_last_rejected {
                own.is_last_rejected = !add(&mut self.export, input, &records)?;
            } else {
                let grown = Reason::Malformed.because("it grew after its start had become a row");
                self.export.reject(origin(input, &records), Some(records.record()), &grown)?;
            }
        }
        self.current = Some(OpenInput { records, mark, stamp: stamp(&metadata) });
        Ok(())
    }
}

fn is_cut_short(cause: &io::Error) -> bool {
    cause.kind() == io::ErrorKind::UnexpectedEof
}

fn origin(input: usize, records: &Records) -> Origin {
    Origin { part: input as u32, position: records.line }
}

/// Returns whether the current record became a row.
#[inline]
fn add(export: &mut Export, input: usize, records: &Records) -> Result<bool> {
    if records.is_cut_off {
        let cut = Reason::Malformed
            .because("the file ends inside it, or its length is not in front of it");
        return export.reject(origin(input, records), Some(records.record()), &cut).map(|()| false);
    }
    export.add(origin(input, records), records.record(), &records.heading)
}

/// Checks that the file can be exported, and returns its size.
fn inspect(path: &Path, format: Format) -> Result<u64> {
    let metadata = path.metadata().reading(path)?;
    if !metadata.is_file() {
        return Err(ExportError::NotAFile(path.to_owned()));
    }
    let records = Records::open(path, format).reading(path)?;
    // A read error is ignored here, because it recurs when the file is exported.
    let head = (format == Format::Json).then(|| records.head().ok()).flatten();
    if let Some((shape, filter)) =
        head.and_then(|(head, is_whole)| detect_single_document(&head, is_whole))
    {
        return Err(ExportError::OneDocument { path: path.to_owned(), shape, filter });
    }
    Ok(metadata.len())
}
