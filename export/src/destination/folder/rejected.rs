//! One commit's rejected records, as JSON lines.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::definition::{Definition, KEY_COLUMN, Source, TIMESTAMP_COLUMN};
use crate::destination::interface::RejectedRecord;
use crate::error::{IoContext, Result};
use crate::format::as_text;
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::Rejection;

/// How much of an oversized line is kept. Its origin says where to find the rest.
const EXCERPT_BYTES: usize = 64 << 10;

pub(super) struct RejectedFile {
    path: PathBuf,
    file: BufWriter<File>,
    records: u64,
}

impl RejectedFile {
    pub(super) fn create(path: PathBuf) -> Result<Self> {
        Ok(Self { file: BufWriter::new(File::create(&path).writing(&path)?), path, records: 0 })
    }

    /// A record that is not text is written in base 64.
    pub(super) fn append(
        &mut self,
        RejectedRecord { rejection, origin, file_name, record, envelope }: RejectedRecord<'_>,
        Definition { source, format, .. }: &Definition,
    ) -> Result<()> {
        let Rejection { reason, detail } = rejection;
        let origin: [Value; 2] =
            [file_name.map_or(origin.part.into(), Into::into), origin.position.into()];
        let mut line =
            Vec::from([("reason", reason.name().into()), ("detail", detail.as_str().into())]);
        line.extend(source.columns().into_iter().zip(origin));
        line.extend(envelope.key.map(|key| (KEY_COLUMN, as_text(key).into())));
        let time =
            envelope.timestamp.and_then(|time_ms| jiff::Timestamp::from_millisecond(time_ms).ok());
        line.extend(time.map(|time| (TIMESTAMP_COLUMN, format!("{time:.3}").into())));
        line.extend(record.map(|record| match str::from_utf8(record) {
            _ if record.len() > RECORD_BYTES_MAX && *source == Source::Files => {
                ("excerpt", String::from_utf8_lossy(&record[..EXCERPT_BYTES]).into())
            }
            Ok(text) if format.is_text() => ("record", text.into()),
            _ => ("record_base64", BASE64_STANDARD.encode(record).into()),
        }));
        let line = Map::from_iter(line.into_iter().map(|(key, value)| (key.to_owned(), value)));
        self.records += 1;
        serde_json::to_writer(&mut self.file, &line).writing(&self.path)?;
        self.file.write_all(b"\n").writing(&self.path)
    }

    /// Returns the file's record count and size in bytes.
    pub(super) fn close(mut self) -> Result<(u64, u64)> {
        let bytes = self.file.flush().and_then(|()| self.file.stream_position());
        Ok((self.records, bytes.writing(&self.path)?))
    }
}
