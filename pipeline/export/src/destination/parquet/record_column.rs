//! The `record` column, whose Parquet pages are written while the rows are still being buffered.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::append_chunk;
use crate::destination::codec::Codec;
use crate::destination::pages::{PageEncoder, RecordPages};

const IN_MEMORY: &str = "a page is far below any limit, and is written to memory";

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        match codec {
            Codec::Snappy => Self::SNAPPY,
            Codec::Zstd => Self::ZSTD(ZstdLevel::default()),
        }
    }
}

pub(crate) enum Compressor {
    /// The encoder and a reusable output buffer.
    Snappy(Box<snap::raw::Encoder>, Vec<u8>),
    Zstd(zstd::bulk::Compressor<'static>),
}

impl Compressor {
    pub(crate) fn new(codec: Codec) -> Self {
        match codec {
            Codec::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new()), Vec::new()),
            Codec::Zstd => {
                let level = ZstdLevel::default().compression_level();
                Self::Zstd(zstd::bulk::Compressor::new(level).expect("the level is valid"))
            }
        }
    }

    fn compress(&mut self, page: &[u8]) -> Bytes {
        match self {
            Self::Snappy(encoder, output) => {
                output.resize(output.len().max(snap::raw::max_compress_len(page.len())), 0);
                let length = encoder.compress(page, output).expect(IN_MEMORY);
                Bytes::copy_from_slice(&output[..length])
            }
            Self::Zstd(encoder) => encoder.compress(page).expect(IN_MEMORY).into(),
        }
    }
}

impl PageEncoder for Compressor {
    /// The buffer's layout is Parquet's plain encoding, so a page needs only compression and a header.
    fn encode(&mut self, page: &[u8], records: u32, output: &mut Vec<u8>) -> usize {
        let compressed = Page::DataPage {
            buf: self.compress(page),
            num_values: records,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let mut output = TrackedWrite::new(output);
        let written = SerializedPageWriter::new(&mut output)
            .write_page(CompressedPage::new(compressed, page.len()));
        output.into_inner().expect(IN_MEMORY);
        written.expect(IN_MEMORY).uncompressed_size
    }
}

/// Adds the pages to a row group as one column chunk. The last page must be finished.
pub(super) fn append_records(
    pages: RecordPages,
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    column: ColumnDescPtr,
    codec: Codec,
) -> Result<()> {
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(codec.into())
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
        .set_total_uncompressed_size(pages.uncompressed_bytes as i64)
        .set_data_page_offset(0);
    append_chunk(pages.encoded, pages.encoded_records, metadata, group)
}
