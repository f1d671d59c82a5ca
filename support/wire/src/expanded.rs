//! Decompresses a batch's records, within bounds.

use std::cell::Cell;
use std::io::Read;

use lz4_flex::frame::FrameDecoder;
use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer};

use crate::batch_error::{BatchError, EXPANDED_BYTES_MAX};
use crate::compression::Compression;

/// Java frames snappy blocks with this, two version numbers, and a length before each block.
const XERIAL_MAGIC: &[u8; 8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;
/// Snappy's best case expands 3 bytes to 64.
const SNAPPY_RATIO_MAX: usize = 22;
/// A buffer or a context that has grown past this is not kept for the next batch.
const KEPT_BYTES_MAX: usize = 4 << 20;
/// The least room that zstd is given, so that it expands a usual batch in one pass.
const ZSTD_ROOM_BYTES: usize = 128 << 10;

thread_local! {
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static SPARE_ZSTD: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

/// One batch's decompressed records. Dropping it keeps the buffer for the thread's next batch.
pub(crate) struct Expanded(Vec<u8>);

impl Expanded {
    pub(crate) fn of(codec: Compression, bytes: &[u8]) -> Result<Self, BatchError> {
        let mut expanded = Self(SPARE_BUFFER.take());
        let out = &mut expanded.0;
        out.clear();
        match codec {
            Compression::None => read_bounded(bytes, out),
            Compression::Gzip => read_bounded(flate2::bufread::MultiGzDecoder::new(bytes), out),
            Compression::Snappy => expand_snappy(bytes, out),
            Compression::Lz4 => read_bounded(FrameDecoder::new(bytes), out),
            Compression::Zstd => expand_zstd(bytes, out),
        }?;
        Ok(expanded)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Expanded {
    fn drop(&mut self) {
        if self.0.capacity() <= KEPT_BYTES_MAX {
            SPARE_BUFFER.set(std::mem::take(&mut self.0));
        }
    }
}

fn read_bounded(decoder: impl Read, out: &mut Vec<u8>) -> Result<(), BatchError> {
    match decoder.take(EXPANDED_BYTES_MAX as u64 + 1).read_to_end(out) {
        Ok(..=EXPANDED_BYTES_MAX) => Ok(()),
        Ok(_) => Err(BatchError::ExpandsTooFar),
        Err(_) => Err(BatchError::Malformed),
    }
}

/// After a failure the context is dropped, since it is in the middle of a frame.
fn expand_zstd(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), BatchError> {
    let mut context = SPARE_ZSTD.take().unwrap_or_default();
    let mut input = InBuffer::around(bytes);
    let mut is_frame_over = true;
    loop {
        if is_frame_over && has_outsize_window(&bytes[input.pos()..]) {
            return Err(BatchError::Malformed);
        }
        let filled = out.len();
        if out.capacity() - filled < ZSTD_ROOM_BYTES {
            out.reserve_exact(filled.min(EXPANDED_BYTES_MAX - filled).max(ZSTD_ROOM_BYTES));
        }
        let step = context.decompress_stream(&mut OutBuffer::around_pos(out, filled), &mut input);
        is_frame_over = step == Ok(0);
        let is_input_over = input.pos() == bytes.len();
        if out.len() > EXPANDED_BYTES_MAX {
            return Err(BatchError::ExpandsTooFar);
        } else if is_frame_over && is_input_over {
            SPARE_ZSTD.set(Some(context).filter(|context| context.sizeof() <= KEPT_BYTES_MAX));
            return Ok(());
        } else if step.is_err() || (is_input_over && out.len() < out.capacity()) {
            return Err(BatchError::Malformed);
        }
    }
}

/// Consumers that stream refuse a frame whose window is above 128 MiB. zstd does not look at the
/// window when it expands a frame in one pass.
fn has_outsize_window(frame: &[u8]) -> bool {
    const HAS_NO_WINDOW: u8 = 1 << 5;
    const WINDOW_OF_128_MIB: u8 = 17 << 3;
    matches!(*frame, [0x28, 0xb5, 0x2f, 0xfd, flags, window, ..] if flags & HAS_NO_WINDOW == 0 && window > WINDOW_OF_128_MIB)
}

fn expand_snappy(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), BatchError> {
    let mut add_block = |block: &[u8]| {
        let start = out.len();
        let end = start + snap::raw::decompress_len(block).map_err(|_| BatchError::Malformed)?;
        if end > EXPANDED_BYTES_MAX {
            return Err(BatchError::ExpandsTooFar);
        }
        if end - start > SNAPPY_RATIO_MAX * block.len() {
            return Err(BatchError::Malformed);
        }
        out.resize(end, 0);
        snap::raw::Decoder::new()
            .decompress(block, &mut out[start..])
            .map_err(|_| BatchError::Malformed)
    };
    if bytes.starts_with(XERIAL_MAGIC) {
        let mut rest = bytes.get(XERIAL_HEADER_BYTES..).ok_or(BatchError::Malformed)?;
        while let Some((length, blocks)) = rest.split_first_chunk() {
            rest = blocks;
            add_block(
                rest.split_off(..u32::from_be_bytes(*length) as usize)
                    .ok_or(BatchError::Malformed)?,
            )?;
        }
    } else {
        add_block(bytes)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zstd_frames_follow_each_other_and_none_may_have_an_outsize_window() {
        // It states a size of 3, and holds one raw block.
        let frame = |window: u8| {
            [&[0x28, 0xb5, 0x2f, 0xfd, 0x80, window, 3, 0, 0, 0, 25, 0, 0][..], b"abc"].concat()
        };
        let expand = |windows: [u8; 2]| {
            Expanded::of(Compression::Zstd, &windows.map(frame).concat())
                .map(|all| all.bytes().to_vec())
        };
        assert_eq!(expand([0, 136]), Ok(b"abcabc".to_vec()));
        assert_eq!(
            [expand([137, 0]), expand([0, 137])],
            [Err(BatchError::Malformed), Err(BatchError::Malformed)]
        );
    }
}
