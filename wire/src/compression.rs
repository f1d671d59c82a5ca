//! Kafka's four codecs. Each covers a batch's records, and not its header.

use std::io::{self, Read, Write};

use crate::batch::BatchError;

/// What one batch's records may expand to.
pub(crate) const EXPANDED_BYTES_MAX: usize = 64 << 20;
/// Java frames snappy blocks with this, two version numbers, and a length before each block.
const XERIAL_MAGIC: &[u8; 8] = b"\x82SNAPPY\0";
const XERIAL_HEADER_BYTES: usize = 16;
/// Its longest copy makes 64 bytes of 3.
const SNAPPY_RATIO_MAX: usize = 22;

/// Numbered as in a batch's attributes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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

    /// Appends to `out`, at the level that Kafka's own producer uses by default.
    pub(crate) fn compress(self, records: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::None => out.write_all(records),
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(out, flate2::Compression::default());
                encoder.write_all(records).and_then(|()| encoder.try_finish())
            }
            Self::Snappy => out.write_all(&snap::raw::Encoder::new().compress_vec(records)?),
            Self::Lz4 => {
                let frame = lz4_flex::frame::FrameInfo::new()
                    .block_size(lz4_flex::frame::BlockSize::Max64KB);
                let mut encoder = lz4_flex::frame::FrameEncoder::with_frame_info(frame, out);
                encoder.write_all(records).and_then(|()| Ok(encoder.try_finish()?))
            }
            Self::Zstd => {
                out.write_all(&zstd::bulk::compress(records, zstd::DEFAULT_COMPRESSION_LEVEL)?)
            }
        }
    }

    pub(crate) fn expand(self, bytes: &[u8]) -> Result<Vec<u8>, BatchError> {
        match self {
            Self::None => read_bounded(bytes),
            Self::Gzip => read_bounded(flate2::bufread::MultiGzDecoder::new(bytes)),
            Self::Snappy => expand_snappy(bytes),
            Self::Lz4 => read_bounded(lz4_flex::frame::FrameDecoder::new(bytes)),
            Self::Zstd => {
                read_bounded(zstd::Decoder::with_buffer(bytes).map_err(|_| BatchError::Malformed)?)
            }
        }
    }
}

fn read_bounded(decoder: impl Read) -> Result<Vec<u8>, BatchError> {
    let mut out = Vec::new();
    match decoder.take(EXPANDED_BYTES_MAX as u64 + 1).read_to_end(&mut out) {
        Ok(..=EXPANDED_BYTES_MAX) => Ok(out),
        Ok(_) => Err(BatchError::ExpandsTooFar),
        Err(_) => Err(BatchError::Malformed),
    }
}

fn expand_snappy(bytes: &[u8]) -> Result<Vec<u8>, BatchError> {
    let mut out = Vec::new();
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
    Ok(out)
}
