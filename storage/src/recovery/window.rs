use linerate_ring::{PAGE_BYTES, PagePool};

use crate::disk::{Action, BLOCK_BYTES, Disk, Reply, execute};
use crate::error::StorageError;
use crate::file_name::FileName;

/// Reads any range of a file through aligned requests, and keeps the last range that it read.
pub(super) struct Window<'a, D> {
    disk: &'a mut D,
    pool: &'a PagePool,
    file: FileName,
    /// The least that one request reads.
    stride: usize,
    start: usize,
    bytes: Vec<u8>,
}

impl<'a, D: Disk> Window<'a, D> {
    pub(super) fn new(disk: &'a mut D, pool: &'a PagePool, file: FileName) -> Self {
        Self { disk, pool, file, stride: BLOCK_BYTES, start: 0, bytes: Vec::new() }
    }

    pub(super) fn expect_sequential_reads(&mut self) {
        self.stride = PAGE_BYTES;
    }

    /// Shorter than `length` only at the end of the file.
    pub(super) fn get(&mut self, position: usize, length: usize) -> Result<&[u8], StorageError> {
        if !(self.start..=self.start + self.bytes.len()).contains(&position) {
            self.start = position - position % BLOCK_BYTES;
            self.bytes.clear();
        }
        while self.start + self.bytes.len() < position + length {
            let behind =
                ((position - self.start) / BLOCK_BYTES * BLOCK_BYTES).min(self.bytes.len());
            self.bytes.drain(..behind);
            self.start += behind;
            let end = self.start + self.bytes.len();
            let wanted = (position + length - end)
                .next_multiple_of(BLOCK_BYTES)
                .clamp(self.stride, PAGE_BYTES);
            let page = self.pool.take().expect("recovery uses one page at a time");
            let read = Action::Read { position: end as u64, length: wanted, page };
            match execute(self.disk, self.file, read)? {
                Reply::Read(page) if page.len() >= BLOCK_BYTES => {
                    self.bytes.extend_from_slice(&page[..page.len() / BLOCK_BYTES * BLOCK_BYTES]);
                }
                _ => break,
            }
        }
        let rest = self.bytes.get(position - self.start..).unwrap_or_default();
        Ok(&rest[..length.min(rest.len())])
    }
}
