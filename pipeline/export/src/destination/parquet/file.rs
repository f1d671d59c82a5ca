//! One Parquet file, written a row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::writer::ColumnWriterImpl;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use super::part_column::append_parts;
use super::record_column::append_records;
use crate::cell::Cell;
use crate::definition::{Definition, Kind, RECORD_COLUMN, Source};
use crate::destination::codec::Codec;
use crate::destination::rows::Rows;

/// Values that are handed to the writer at once.
const BATCH: usize = 1024;

pub(crate) struct Schema {
    columns: SchemaDescriptor,
    codec: Codec,
    properties: Arc<WriterProperties>,
    kinds: Vec<Kind>,
    /// The input files, which `Origin::part` indexes. `None` if the source is a topic.
    file_names: Option<Vec<String>>,
}

impl Schema {
    pub(crate) fn add_file_name(&mut self, name: &str) {
        if let Some(names) = &mut self.file_names {
            names.push(name.into());
        }
    }

    pub(crate) fn new(definition: &Definition, codec: Codec) -> Self {
        let [part, position] = definition.source.columns();
        let is_of_files = definition.source == Source::Files;
        let record = if definition.format.is_text() { "(STRING)" } else { "" };
        let origin =
            if is_of_files { format!("binary {part} (STRING)") } else { format!("int32 {part}") };
        let extras = String::from_iter(definition.columns.0.iter().map(|column| {
            let (physical, logical) = match column.kind {
                Kind::String => ("binary", "(STRING)"),
                Kind::Int => ("int64", ""),
                Kind::Double => ("double", ""),
                Kind::Boolean => ("boolean", ""),
                Kind::Timestamp => ("int64", "(TIMESTAMP(MICROS,true))"),
                Kind::Date => ("int32", "(DATE)"),
            };
            format!("optional {physical} {} {logical};", column.name)
        }));
        let message = parse_message_type(&format!(
            "message log {{ required binary {RECORD_COLUMN} {record}; required {origin}; required int64 {position}; {extras} }}"
        ));
        let properties = WriterProperties::builder()
            .set_compression(codec.into())
            .set_column_dictionary_enabled(position.into(), false)
            // Readers use an index of pages only if every column has one, and `record` has none.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        Self {
            columns: SchemaDescriptor::new(Arc::new(
                message.expect("the columns' names are plain"),
            )),
            codec,
            properties: Arc::new(properties.build()),
            kinds: definition.columns.0.iter().map(|column| column.kind).collect(),
            file_names: is_of_files.then(Vec::new),
        }
    }
}

pub(crate) struct ParquetFile<W: Write>(SerializedFileWriter<W>);

impl<W: Write + Send> ParquetFile<W> {
    pub(crate) fn new(output: W, schema: &Schema) -> io::Result<Self> {
        let message = schema.columns.root_schema_ptr();
        let properties = Arc::clone(&schema.properties);
        SerializedFileWriter::new(output, message, properties).map(Self).map_err(cause)
    }

    pub(crate) fn append(&mut self, schema: &Schema, rows: Rows) -> io::Result<()> {
        self.0.next_row_group().and_then(|group| fill(group, schema, rows)).map_err(cause)
    }

    /// Writes the footer, and returns the file's row count.
    pub(crate) fn finish(&mut self) -> io::Result<u64> {
        Ok(self.0.finish().map_err(cause)?.file_metadata().num_rows() as u64)
    }

    pub(crate) fn bytes_written(&self) -> u64 {
        self.0.bytes_written() as u64
    }

    pub(crate) fn output(&self) -> &W {
        self.0.inner()
    }
}

/// Unwraps an I/O error, so that a full disk is reported as one and not as a Parquet error.
fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => {
            inner.downcast().map_or_else(io::Error::other, |cause| *cause)
        }
        other => other.into(),
    }
}

fn fill(
    mut group: SerializedRowGroupWriter<'_, impl Write + Send>,
    schema: &Schema,
    Rows { records, parts, positions, cells, texts, .. }: Rows,
) -> Result<()> {
    append_records(records, &mut group, schema.columns.column(0), schema.codec)?;
    append_parts(&parts, schema.file_names.as_deref(), &mut group, schema.columns.column(1))?;
    column::<Int64Type>(&mut group, |writer| writer.write_batch(&positions, None, None).map(drop))?;
    // Each value then shares this memory, where it would otherwise be copied.
    let texts = Bytes::from(texts);
    for (number, kind) in schema.kinds.iter().enumerate() {
        macro_rules! write_cells {
            ($type:ty, $cell:pat => $value:expr) => {
                optional::<$type>(
                    &mut group,
                    cells[number..].iter().step_by(schema.kinds.len()).map(|cell| match *cell {
                        $cell => Some($value),
                        _ => None,
                    }),
                )
            };
        }
        match kind {
            Kind::String => {
                write_cells!(ByteArrayType, Cell::Text(span) => texts.slice(span.range()).into())
            }
            Kind::Int | Kind::Timestamp => write_cells!(Int64Type, Cell::Int(value) => value),
            Kind::Double => write_cells!(DoubleType, Cell::Double(value) => value),
            Kind::Boolean => write_cells!(BoolType, Cell::Boolean(value) => value),
            Kind::Date => write_cells!(Int32Type, Cell::Day(value) => value),
        }?;
    }
    group.close().map(drop)
}

fn column<T: DataType>(
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    write: impl FnOnce(&mut ColumnWriterImpl<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut column = group.next_column()?.expect("the schema has this column");
    write(column.typed())?;
    column.close()
}

fn optional<T: DataType>(
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    mut cells: impl ExactSizeIterator<Item = Option<T::T>>,
) -> Result<()> {
    column::<T>(group, |writer| {
        while cells.len() > 0 {
            let mut values = Vec::new();
            let mut levels = Vec::new();
            for cell in cells.by_ref().take(BATCH) {
                levels.push(i16::from(cell.is_some()));
                values.extend(cell);
            }
            writer.write_batch(&values, Some(&levels), None)?;
        }
        Ok(())
    })
}
