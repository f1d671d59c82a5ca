//! Adds a column chunk whose pages are already encoded to a row group.

use std::io::Write;

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaDataBuilder;
use parquet::file::writer::SerializedRowGroupWriter;

/// `metadata` says how `pages` are encoded. Their size and their count of rows are added here.
pub(super) fn append_chunk(
    pages: Vec<u8>,
    rows: u64,
    metadata: ColumnChunkMetaDataBuilder,
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
) -> Result<()> {
    let closed = ColumnCloseResult {
        bytes_written: pages.len() as u64,
        rows_written: rows,
        metadata: metadata
            .set_num_values(rows as i64)
            .set_total_compressed_size(pages.len() as i64)
            .build()?,
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    group.append_column(&Bytes::from(pages), closed)
}
