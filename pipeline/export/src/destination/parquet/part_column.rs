//! The column of each row's file or Kafka partition.
//!
//! Its values are buffered as runs, which is also how Parquet stores them. The `parquet` crate
//! would look each row up in the dictionary.

use std::io::Write;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::chunk::append_chunk;

/// `runs` are parts with their counts. Without `file_names`, a part's value is its number.
pub(super) fn append_parts(
    runs: &[(u32, u32)],
    file_names: Option<&[String]>,
    group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    column: ColumnDescPtr,
) -> Result<()> {
    let mut parts = Vec::from_iter(runs.iter().map(|(part, _)| *part));
    parts.sort_unstable();
    parts.dedup();
    let rows: u32 = runs.iter().map(|(_, count)| count).sum();
    let dictionary = Page::DictionaryPage {
        buf: plain_values(&parts, file_names),
        num_values: parts.len() as u32,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    };
    let data = Page::DataPage {
        buf: encoded_runs(runs, &parts),
        num_values: rows,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut output = TrackedWrite::new(Vec::new());
    let mut write = |page: Page| {
        let bytes = page.buffer().len();
        SerializedPageWriter::new(&mut output).write_page(CompressedPage::new(page, bytes))
    };
    let data_offset = write(dictionary).and_then(|_| write(data))?.offset;
    let chunk = output.into_inner()?;
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_total_uncompressed_size(chunk.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(data_offset as i64);
    append_chunk(chunk, rows.into(), metadata, group)
}

fn plain_values(parts: &[u32], file_names: Option<&[String]>) -> Bytes {
    let mut output = Vec::new();
    for part in parts {
        match file_names.map(|names| names[*part as usize].as_bytes()) {
            Some(name) => output.extend((name.len() as u32).to_le_bytes().iter().chain(name)),
            None => output.extend(part.to_le_bytes()),
        }
    }
    output.into()
}

/// The width of an index in bits, and then each run: twice its count as a varint, and its index.
fn encoded_runs(runs: &[(u32, u32)], parts: &[u32]) -> Bytes {
    let bits = parts.len().next_power_of_two().ilog2().max(1);
    let mut output = vec![bits as u8];
    for (part, count) in runs {
        let index = parts.partition_point(|other| other < part);
        prost::encode_length_delimiter(2 * *count as usize, &mut output).expect("a vector grows");
        output.extend_from_slice(&index.to_le_bytes()[..bits.div_ceil(8) as usize]);
    }
    output.into()
}
