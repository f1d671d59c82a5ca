//! Files as the source, from where the last export left each log.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use linerate_logfiles::{Framing, LogReader, Notice, Options, Record, Records, expand};
use linerate_wire::Envelope;

use super::timed_export::TimedExport;
use crate::checkpoint::Marks;
use crate::definition::Format;
use crate::destination::Origin;
use crate::error::{ExportError, IoContext, Result, refusal};
use crate::format::{Reader, W3cHeader};
use crate::limits::RECORD_BYTES_MAX;
use crate::pipeline::{self, Export, Settings};
use crate::rejection::Reason;
use crate::target::Target;

/// How many bytes of records one step reads. The clock is checked only between steps.
const STEP_BYTES: usize = 256 << 10;
/// The longest that one step waits for a last line's end.
const PAUSE_MAX: Duration = Duration::from_millis(50);
const NOTES_MAX: usize = 10;

pub struct FileExport {
    feeder: Feeder,
    logs: LogReader,
    patterns: Vec<PathBuf>,
    follows: bool,
    /// The first error that concerns only one file. It is returned after the others are exported.
    deferred_error: Option<ExportError>,
    /// Files that have failed their checksums, and are not read again in this run.
    damaged: Vec<PathBuf>,
    notes: Vec<String>,
    warnings: Vec<String>,
}

struct Feeder {
    table: TimedExport,
    parts: HashMap<PathBuf, u32>,
    /// The reader's context, for which the three below hold.
    context: Option<u64>,
    part: u32,
    heading: W3cHeader,
    modified: i64,
}

fn framing(format: Format) -> Framing {
    match format {
        Format::Json => Framing::Json,
        Format::Apache | Format::Syslog | Format::Text => Framing::Lines,
        Format::W3c => Framing::W3c,
        Format::Protobuf => Framing::Messages,
    }
}

/// Reads what the table lacks.
fn logs_after(export: &Export, patterns: &[PathBuf], follows: bool) -> LogReader {
    let options = Options {
        framing: framing(export.definition().format),
        record_bytes_max: RECORD_BYTES_MAX,
        follows,
        is_shipping: false,
        // The last record of a key wins, so a rotated file must come before the live one.
        is_oldest_first: export.target().latest_by.is_some(),
        excluded: Some(export.target().to.clone()),
    };
    LogReader::new(patterns.to_vec(), export.marks().files.clone(), options)
}

impl FileExport {
    /// Each of `paths` is a file or a pattern. They are checked first, so that a mistake in one leaves
    /// the table untouched.
    pub fn open(
        target: &Target,
        reader: Reader,
        settings: Settings,
        paths: &[PathBuf],
    ) -> Result<Self> {
        paths.iter().try_for_each(|path| inspect(path, target, reader.definition.format))?;
        Self::start(target, reader, settings, paths, false)
    }

    /// Follows the files that match `patterns`, now or later. What concerns only one file is
    /// a warning.
    pub fn follow(
        target: &Target,
        reader: Reader,
        settings: Settings,
        patterns: &[PathBuf],
    ) -> Result<Self> {
        Self::start(target, reader, settings, patterns, true)
    }

    fn start(
        target: &Target,
        reader: Reader,
        settings: Settings,
        patterns: &[PathBuf],
        follows: bool,
    ) -> Result<Self> {
        let table = TimedExport::open(target, reader, settings)?;
        let logs = logs_after(&table.export, patterns, follows);
        let feeder = Feeder {
            table,
            parts: HashMap::new(),
            context: None,
            part: 0,
            heading: W3cHeader::default(),
            modified: 0,
        };
        let warnings = Vec::from_iter(
            (follows && logs.file_count() == 0).then(|| "No file matches --input yet.".to_owned()),
        );
        let patterns = patterns.to_vec();
        Ok(Self {
            feeder,
            logs,
            patterns,
            follows,
            deferred_error: None,
            damaged: Vec::new(),
            notes: Vec::new(),
            warnings,
        })
    }

    /// After an [outage](ExportError::is_outage), it goes on from the last commit.
    pub fn reconnect(&mut self) -> Result<()> {
        self.feeder.table.export.reconnect()?;
        self.logs = logs_after(&self.feeder.table.export, &self.patterns, self.follows);
        self.damaged.iter().for_each(|path| self.logs.leave_out(path));
        self.feeder.context = None;
        self.notes.clear();
        Ok(())
    }

    pub fn export(&self) -> &Export {
        &self.feeder.table.export
    }

    /// Messages about the first few files whose records were exported under another name.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// What has gone wrong with single files since the last call, and has not stopped it.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The share of the inputs' bytes that has been read, from 0 to 1.
    pub fn share_done(&self) -> f64 {
        let all = self.logs.bytes_in_all();
        let left = self.logs.bytes_left();
        1.0 - (left as f64 / all.max(1) as f64).min(1.0)
    }

    /// Exports a little more, and commits if that is due or all is read. Returns whether
    /// anything is left for now.
    pub fn step(&mut self) -> Result<bool> {
        if self.follows {
            self.logs.look();
        }
        std::thread::sleep(self.logs.idle_for().min(PAUSE_MAX));
        self.logs.read(STEP_BYTES, |record| self.feeder.add(record))?;
        self.logs.take_notices().into_iter().try_for_each(|notice| self.take_notice(notice))?;
        let is_done = !self.follows && !self.logs.has_more();
        if self.feeder.table.export.is_due() || is_done {
            self.commit()?;
        }
        self.deferred_error.take_if(|_| is_done).map_or(Ok(self.logs.has_more()), Err)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.logs.settle();
        self.feeder.table.commit(Marks { files: self.logs.marks(), ..Marks::default() })
    }

    fn take_notice(&mut self, notice: Notice) -> Result<()> {
        match notice {
            notice if self.follows => self.warnings.push(notice.to_string()),
            Notice::Known { path, other } => self.notes.extend((self.notes.len() < NOTES_MAX).then(|| {
                format!("{} starts with records that were exported from {other}, and those were passed over.", path.display())
            })),
            Notice::Edited { path, records } => _ = self.deferred_error.get_or_insert(ExportError::Edited { path, records }),
            Notice::Waiting { .. } | Notice::NoFile { .. } => self.warnings.push(notice.to_string()),
            Notice::InDoubt { path, line } => {
                let cause = refusal(
                    format!("line {line} has no end, and its writer may come back to it"),
                    "add the line end, or export again once the file has been quiet for 15 minutes",
                );
                self.deferred_error.get_or_insert(ExportError::Input { path, cause });
            }
            Notice::Unreadable { path, cause } if spares_earlier_records(&cause) => {
                self.deferred_error.get_or_insert(ExportError::Input { path, cause });
            }
            Notice::Unreadable { path, .. } if self.damaged.contains(&path) => {}
            Notice::Unreadable { path, cause } => {
                self.damaged.push(path.clone());
                self.deferred_error.get_or_insert(ExportError::Input { path, cause });
                // Going back to the last commit drops the rows that the file has given since.
                self.reconnect()?;
            }
            Notice::Removed { .. } => {}
        }
        Ok(())
    }
}

impl Feeder {
    /// Returns whether the record became a row, if it may still grow.
    #[inline]
    fn add(&mut self, record: Record<'_>) -> Result<bool> {
        if self.context != Some(record.context) {
            self.change_context(&record);
        }
        let origin = Origin { part: self.part, position: record.line };
        let whole = pipeline::Record {
            origin,
            value: record.bytes,
            envelope: &Envelope::default(),
            heading: &self.heading,
            written_by: Some(self.modified),
        };
        let flaw = match record.grown {
            Some(grown) if !grown.was_rejected => "it grew after its start had become a row",
            _ if !record.is_unfinished => return self.table.add(&whole),
            _ if self.table.export.definition().format.is_text() => {
                return self.table.export.add_now(&whole);
            }
            _ => "the file ends inside it, or its length is not in front of it",
        };
        self.table
            .export
            .reject(origin, Some(record.bytes), &Reason::Malformed.because(flaw))
            .map(|()| false)
    }

    #[cold]
    fn change_context(&mut self, &Record { context, path, modified, directives, .. }: &Record<'_>) {
        self.context = Some(context);
        self.heading = W3cHeader::default();
        self.part = *self.parts.entry(path.to_owned()).or_insert_with(|| {
            self.table.export.add_file_name(path.to_string_lossy().into_owned())
        });
        directives.iter().for_each(|line| _ = self.heading.take_directive(line.as_bytes()));
        self.modified = modified;
    }
}

/// The records of a file that is cut off can be trusted. After a bad checksum they cannot.
fn spares_earlier_records(cause: &io::Error) -> bool {
    cause.raw_os_error().is_some()
        || matches!(cause.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::Unsupported)
}

/// Checks that a pattern matches something, or that a file that is named can be exported. A match
/// that cannot be read is reported once the others have been exported.
fn inspect(path: &Path, target: &Target, format: Format) -> Result<()> {
    let is_pattern = path.to_string_lossy().contains(['*', '?', '[']);
    if is_pattern && !path.exists() {
        let found = expand(path, Some(&target.to));
        if found.iter().all(|found| found.as_ref().is_ok_and(|path| path.is_dir())) {
            let cure = "check the pattern, or add --follow to wait for one";
            return Err(refusal("no file matches it", cure)).reading(path);
        }
        return Ok(());
    } else if !path.metadata().reading(path)?.is_file() {
        return Err(ExportError::NotAFile(path.to_owned()));
    }
    std::fs::File::open(path)
        .and_then(|file| Records::open(&Arc::new(file), &framing(format), RECORD_BYTES_MAX))
        .map(drop)
        .reading(path)
}
