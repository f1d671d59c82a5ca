//! The buffered records of one partition, which are nearly all of a table's bytes.
//!
//! Records are gathered into pages, and the destination encodes each page while it is still in the
//! CPU's cache. That saves two copies, and with compression the buffer holds about three times as
//! many records.

use std::mem::take;

/// Snappy looks back no further than this, so a larger page would not compress better.
const PAGE_BYTES: usize = 64 << 10;
/// A smaller page would compress badly.
const EARLY_PAGE_BYTES_MIN: usize = 8 << 10;

/// Turns a page of records into a destination's own form. One encoder serves all partitions.
pub(crate) trait PageEncoder: Send + Sync {
    /// `page` holds `records` records, each after its length as four little-endian bytes. Appends
    /// the encoded page to `output`, and returns the size that this would have without compression.
    fn encode(&mut self, page: &[u8], records: u32, output: &mut Vec<u8>) -> usize;
}

#[derive(Default)]
pub(crate) struct RecordPages {
    /// The page that is being filled.
    page: Vec<u8>,
    page_records: u32,
    /// The finished pages, as the encoder wrote them.
    pub(super) encoded: Vec<u8>,
    pub(super) encoded_records: u64,
    pub(super) uncompressed_bytes: usize,
}

impl RecordPages {
    #[inline]
    pub(crate) fn push(&mut self, record: &[u8], encoder: &mut dyn PageEncoder) {
        let length = (record.len() as u32).to_le_bytes();
        if self.page.len() + length.len() + record.len() > PAGE_BYTES {
            self.finish_page(encoder);
        }
        self.page.extend_from_slice(&length);
        self.page.extend_from_slice(record);
        self.page_records += 1;
    }

    #[inline]
    pub(crate) fn memory_bytes(&self) -> usize {
        self.page.capacity() + self.encoded.capacity()
    }

    /// Moves `later` behind these records. It keeps its capacity.
    pub(crate) fn append(&mut self, later: &mut Self, encoder: &mut dyn PageEncoder) {
        if !later.encoded.is_empty() || self.page.len() + later.page.len() > PAGE_BYTES {
            self.finish_page(encoder);
        }
        self.encoded.append(&mut later.encoded);
        self.encoded_records += take(&mut later.encoded_records);
        self.uncompressed_bytes += take(&mut later.uncompressed_bytes);
        self.page.append(&mut later.page);
        self.page_records += take(&mut later.page_records);
    }

    /// Encodes the unfinished page, unless it is better filled up after an `append`.
    pub(crate) fn finish_large_page(&mut self, encoder: &mut dyn PageEncoder) {
        if !self.encoded.is_empty() || self.page.len() >= EARLY_PAGE_BYTES_MIN {
            self.finish_page(encoder);
        }
    }

    /// Encodes the unfinished page, and frees all spare capacity.
    pub(crate) fn compact(&mut self, encoder: &mut dyn PageEncoder) {
        self.finish_page(encoder);
        self.page = Vec::new();
        self.encoded.shrink_to_fit();
    }

    #[inline(never)]
    pub(crate) fn finish_page(&mut self, encoder: &mut dyn PageEncoder) {
        if self.page.is_empty() {
            return;
        }
        let records = take(&mut self.page_records);
        self.encoded_records += u64::from(records);
        self.uncompressed_bytes += encoder.encode(&self.page, records, &mut self.encoded);
        self.page.clear();
    }
}

/// Leaves pages as they are.
pub(super) struct PlainPages;

impl PageEncoder for PlainPages {
    fn encode(&mut self, page: &[u8], _records: u32, output: &mut Vec<u8>) -> usize {
        output.extend_from_slice(page);
        page.len()
    }
}

impl PlainPages {
    /// The records in the finished pages.
    pub(super) fn records(pages: &RecordPages) -> impl Iterator<Item = &[u8]> {
        let mut rest = &pages.encoded[..];
        std::iter::from_fn(move || {
            let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
            rest.split_off(..length as usize)
        })
    }
}
