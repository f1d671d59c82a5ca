//! The `record` column, which is nearly all of a table's bytes. Records are laid out as Parquet
//! pages as they come, and each page is compressed while it is still in the CPU's cache. That
//! spares them two copies, and a buffer holds about three times as many.

use std::fs::File;
use std::io::BufWriter;
use std::mem::take;
use std::str::FromStr;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use serde::Serialize;

/// Snappy looks back no further than this.
const PAGE_BYTES: usize = 64 << 10;
const IN_MEMORY: &str = "a page is far below any limit, and is written to memory";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    #[default]
    Snappy,
    Zstd,
}

impl FromStr for Codec {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.trim().to_lowercase().as_str() {
            "snappy" => Ok(Self::Snappy),
            "zstd" => Ok(Self::Zstd),
            _ => Err("give snappy or zstd"),
        }
    }
}

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        match codec {
            Codec::Snappy => Self::SNAPPY,
            Codec::Zstd => Self::ZSTD(ZstdLevel::default()),
        }
    }
}

/// One serves all partitions.
pub(crate) enum Compressor {
    /// With room for its output.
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
            Self::Snappy(encoder, room) => {
                room.resize(room.len().max(snap::raw::max_compress_len(page.len())), 0);
                let length = encoder.compress(page, room).expect(IN_MEMORY);
                Bytes::copy_from_slice(&room[..length])
            }
            Self::Zstd(encoder) => encoder.compress(page).expect(IN_MEMORY).into(),
        }
    }
}

/// One row group's.
#[derive(Default)]
pub(crate) struct RecordColumn {
    /// In the plain encoding: each record with its length in front.
    page: Vec<u8>,
    page_records: u32,
    /// The finished pages, with their headers.
    chunk: Vec<u8>,
    chunk_records: u64,
    uncompressed_bytes: usize,
}

impl RecordColumn {
    #[inline]
    pub(crate) fn push(&mut self, record: &[u8], compressor: &mut Compressor) {
        let length = (record.len() as u32).to_le_bytes();
        if self.page.len() + length.len() + record.len() > PAGE_BYTES {
            self.finish_page(compressor);
        }
        self.page.extend_from_slice(&length);
        self.page.extend_from_slice(record);
        self.page_records += 1;
    }

    #[inline]
    pub(crate) fn memory_bytes(&self) -> usize {
        self.page.capacity() + self.chunk.capacity()
    }

    /// Compresses what it has, and frees the rest of its memory.
    pub(crate) fn squeeze(&mut self, compressor: &mut Compressor) {
        self.finish_page(compressor);
        self.page = Vec::new();
        self.chunk.shrink_to_fit();
    }

    #[inline(never)]
    pub(crate) fn finish_page(&mut self, compressor: &mut Compressor) {
        if self.page.is_empty() {
            return;
        }
        self.chunk_records += u64::from(self.page_records);
        let page = Page::DataPage {
            buf: compressor.compress(&self.page),
            num_values: take(&mut self.page_records),
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let mut chunk = TrackedWrite::new(&mut self.chunk);
        let written = SerializedPageWriter::new(&mut chunk)
            .write_page(CompressedPage::new(page, self.page.len()));
        self.uncompressed_bytes += written.expect(IN_MEMORY).uncompressed_size;
        chunk.into_inner().expect(IN_MEMORY);
        self.page.clear();
    }

    /// Its last page must be finished.
    pub(super) fn append_to(
        self,
        group: &mut SerializedRowGroupWriter<'_, BufWriter<File>>,
        column: ColumnDescPtr,
        codec: Codec,
    ) -> Result<()> {
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(codec.into())
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE])
            .set_num_values(self.chunk_records as i64)
            .set_total_compressed_size(self.chunk.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_data_page_offset(0)
            .build()?;
        let closed = ColumnCloseResult {
            bytes_written: self.chunk.len() as u64,
            rows_written: self.chunk_records,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&Bytes::from(self.chunk), closed)
    }
}
