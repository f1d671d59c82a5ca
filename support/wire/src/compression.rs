//! Kafka's four codecs. Each covers a batch's records, and not its header.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::ops::RangeInclusive;

use clap::ValueEnum;
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::Serialize;
use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer};

use crate::batch_error::{BatchError, EXPANDED_BYTES_MAX};

/// Java frames snappy blocks with this, two version numbers, and a length before each block.
const XERIAL_MAGIC: &[u8; 8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;
/// Snappy's best case expands 3 bytes to 64.
const SNAPPY_RATIO_MAX: usize = 22;
/// A buffer or a context that has grown past this is not kept for the next batch.
const KEPT_BYTES_MAX: usize = 4 << 20;
/// The least room that zstd is given, so that it expands a usual batch in one pass.
const ZSTD_ROOM_BYTES: usize = 128 << 10;
/// Kafka's default. It alone means the fast mode to Java's producer, even beside lower levels.
const LZ4_FAST_LEVEL: i32 = 9;

thread_local! {
    static SPARE_BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static SPARE_ZSTD: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

/// Numbered as in a batch's attributes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// As a producer's `compression.type` spells it.
    pub fn name(self) -> &'static str {
        ["none", "gzip", "snappy", "lz4", "zstd"][self as usize]
    }

    /// The levels that Kafka's producer accepts for it. Snappy has none.
    pub fn levels(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::None | Self::Snappy => None,
            Self::Gzip => Some(1..=9),
            Self::Lz4 => Some(1..=17),
            Self::Zstd => Some(-131_072..=22),
        }
    }
}

/// Keeps each codec's tables from one batch to the next.
#[derive(Default)]
pub(crate) struct Compressor {
    /// `None` is the level that Kafka's producer uses by default.
    level: Option<i32>,
    snappy: Option<Box<snap::raw::Encoder>>,
    lz4: Option<FrameEncoder<Vec<u8>>>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    pub(crate) fn at_level(level: Option<i32>) -> Self {
        Self { level, ..Self::default() }
    }

    /// Appends to `out`.
    pub(crate) fn compress(
        &mut self,
        codec: Compression,
        records: &[u8],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        match codec {
            Compression::None => out.write_all(records),
            Compression::Gzip => {
                let level = self.level.map(|level| flate2::Compression::new(level as u32));
                let mut encoder = flate2::write::GzEncoder::new(out, level.unwrap_or_default());
                encoder.write_all(records).and_then(|()| encoder.try_finish())
            }
            Compression::Snappy => {
                let encoder = self.snappy.get_or_insert_with(|| snap::raw::Encoder::new().into());
                out.write_all(&encoder.compress_vec(records)?)
            }
            Compression::Lz4 if self.level.is_some_and(|level| level != LZ4_FAST_LEVEL) => {
                compress_lz4_hard(self.level.unwrap_or_default(), records, out)
            }
            Compression::Lz4 => {
                let frame = FrameInfo::new().block_size(BlockSize::Max64KB);
                let encoder = self
                    .lz4
                    .get_or_insert_with(|| FrameEncoder::with_frame_info(frame, Vec::new()));
                encoder.write_all(records).and_then(|()| Ok(encoder.try_finish()?))?;
                out.append(encoder.get_mut());
                Ok(())
            }
            Compression::Zstd => {
                let zstd = match &mut self.zstd {
                    Some(zstd) => zstd,
                    // Level 0 is zstd's default, which is Kafka's too.
                    none => none.insert(zstd::bulk::Compressor::new(self.level.unwrap_or(0))?),
                };
                out.write_all(&zstd.compress(records)?)
            }
        }
    }
}

/// LZ4's high-compression mode, which only the C library has.
fn compress_lz4_hard(level: i32, records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    /// The library's frames use the fast mode below this.
    const LEVEL_MIN: i32 = 3;
    let mut encoder = lz4::EncoderBuilder::new()
        .level(level.max(LEVEL_MIN) as u32)
        .block_size(lz4::BlockSize::Max64KB)
        .block_mode(lz4::BlockMode::Independent)
        .block_checksum(lz4::liblz4::BlockChecksum::NoBlockChecksum)
        .checksum(lz4::ContentChecksum::NoChecksum)
        .build(out)?;
    encoder.write_all(records).and(encoder.finish().1)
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
