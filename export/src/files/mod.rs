//! Files as the source.

mod mark;
mod marks;
mod records;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

pub(crate) use mark::FileMark;
use mark::Stamp;
use marks::{FileMarks, Resumed};
use records::Records;

use crate::buffer::Origin;
use crate::counters::Reason;
use crate::error::{Concerning, ExportError, Result};
use crate::export::{Export, Settings};
use crate::format::{Format, Reader, json};
use crate::table::Marks;

/// Of records, between two looks at the clock.
const STEP_BYTES: usize = 256 << 10;

struct Current {
    records: Records,
    mark: usize,
    /// From before it was read, so that nothing written meanwhile is passed over later.
    stamp: Stamp,
}

pub struct FileExport {
    export: Export,
    /// Each with its size.
    inputs: Vec<(PathBuf, u64)>,
    /// Those before this one are done.
    input: usize,
    current: Option<Current>,
    marks: FileMarks,
}

impl FileExport {
    /// An input that cannot be right is refused before the table is touched.
    pub fn open(
        root: &Path,
        reader: Reader,
        settings: Settings,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let format = reader.definition.format;
        let inputs = paths.iter().map(|path| Ok((path.clone(), inspect(path, format)?)));
        let inputs = inputs.collect::<Result<_>>()?;
        let names = paths.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        let export = Export::open(root, reader, settings, names)?;
        let marks = FileMarks::new(export.marks().files.clone(), format);
        Ok(Self { export, inputs, input: 0, current: None, marks })
    }

    pub fn export(&self) -> &Export {
        &self.export
    }

    /// About files that were known under another name.
    pub fn notes(&self) -> &[String] {
        &self.marks.notes
    }

    /// Of the inputs' bytes.
    pub fn share_done(&self) -> f64 {
        let bytes = |inputs: &[(PathBuf, u64)]| inputs.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let current = self.current.as_ref().map_or(0, |current| current.records.bytes_read());
        ((bytes(&self.inputs[..self.input]) + current) as f64 / bytes(&self.inputs).max(1) as f64)
            .min(1.0)
    }

    /// Exports a little more, and commits if that is due. Returns whether anything is left.
    pub fn step(&mut self) -> Result<bool> {
        if let Err(error) = self.read_some() {
            // What came before is sound if a file is only cut short, but not if it fails its checksum.
            let is_cut = matches!(&error, ExportError::Input { cause, .. } if cause.kind() == ErrorKind::UnexpectedEof);
            if is_cut || matches!(error, ExportError::Edited { .. }) {
                self.commit()?;
            }
            return Err(error);
        }
        if self.export.is_due() {
            self.commit()?;
        }
        Ok(self.input < self.inputs.len())
    }

    pub fn commit(&mut self) -> Result<()> {
        let files = self.marks.all.iter().filter(|mark| mark.records > 0).cloned().collect();
        self.export.commit(Marks { files, ..Marks::default() })
    }

    fn read_some(&mut self) -> Result<()> {
        let Some((path, _)) = self.inputs.get(self.input) else { return Ok(()) };
        let Some(Current { records, mark, stamp }) = &mut self.current else {
            return self.open_next();
        };
        let (own, mut bytes) = (&mut self.marks.all[*mark], 0);
        while bytes < STEP_BYTES {
            if !records.advance().reading(path)? {
                own.stamp = Some(*stamp);
                self.marks.list(*mark);
                (self.current, self.input) = (None, self.input + 1);
                break;
            }
            let record = records.record();
            own.advance(record);
            own.is_last_rejected = !add(&mut self.export, self.input, records)?;
            bytes += record.len() + 1;
        }
        Ok(())
    }

    fn open_next(&mut self) -> Result<()> {
        let (path, _) = &self.inputs[self.input];
        let metadata = path.metadata().reading(path)?;
        let Some(Resumed { records, mark, has_last_grown }) = self.marks.resume(path, &metadata)?
        else {
            self.input += 1;
            return Ok(());
        };
        let own = &mut self.marks.all[mark];
        own.stamp = None;
        if has_last_grown {
            own.replace_last(records.record());
            if own.is_last_rejected {
                own.is_last_rejected = !add(&mut self.export, self.input, &records)?;
            } else {
                let grown = Reason::Malformed.because("it grew after its start had become a row");
                self.export.reject(origin(self.input, &records), Some(records.record()), &grown)?;
            }
        }
        self.current = Some(Current { records, mark, stamp: mark::stamp(&metadata) });
        Ok(())
    }
}

fn origin(input: usize, records: &Records) -> Origin {
    Origin { part: input as u32, position: records.line }
}

/// Returns whether the record in hand became a row.
#[inline]
fn add(export: &mut Export, input: usize, records: &Records) -> Result<bool> {
    if records.is_cut_off {
        let cut = Reason::Malformed
            .because("the file ends inside it, or its length is not in front of it");
        return export.reject(origin(input, records), Some(records.record()), &cut).map(|()| false);
    }
    export.add(origin(input, records), records.record(), &records.heading)
}

/// Returns its size.
fn inspect(path: &Path, format: Format) -> Result<u64> {
    let metadata = path.metadata().reading(path)?;
    if !metadata.is_file() {
        return Err(ExportError::NotAFile(path.to_owned()));
    }
    let records = Records::open(path, format).reading(path)?;
    if format == Format::Json {
        let (head, is_whole) = records.head().reading(path)?;
        if let Some((shape, filter)) = json::misshapen(&head, is_whole) {
            return Err(ExportError::OneDocument { path: path.to_owned(), shape, filter });
        }
    }
    Ok(metadata.len())
}
