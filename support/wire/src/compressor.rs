//! Compresses a batch's records: all of them, or all but a tail that is added later.
//!
//! Each codec can hold bytes as they are, in the same frame as compressed ones: gzip in a stored
//! block, snappy in a literal, lz4 and zstd in a raw block. So a frame can be compressed once and
//! left open, and then closed with many different tails.

use std::io::{self, Write};

use crc_fast::{CrcAlgorithm, Digest};
use flate2::write::DeflateEncoder;
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
use zstd::zstd_safe::ResetDirective;

use crate::compression::Compression;
use crate::varint::{INT, put_unsigned, take_unsigned};

/// Kafka's default. It alone means the fast mode to Java's producer, even beside lower levels.
const LZ4_FAST_LEVEL: i32 = 9;
const LZ4_END_MARK: [u8; 4] = [0; 4];
/// Deflate, with no name and no time.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// Fits a raw block of every codec.
const RAW_BLOCK_BYTES_MAX: usize = 32 << 10;

/// Keeps each codec's tables from one batch to the next.
#[derive(Default)]
pub(crate) struct Compressor {
    /// `None` is the level that Kafka's producer uses by default.
    level: Option<i32>,
    gzip: Option<DeflateEncoder<Vec<u8>>>,
    snappy: Option<Box<snap::raw::Encoder>>,
    lz4: Option<FrameEncoder<Vec<u8>>>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

/// What closing a frame needs to know of its contents.
#[derive(Clone, Copy)]
pub(crate) enum OpenFrame {
    Uncompressed,
    Gzip(GzipTrailer),
    Snappy,
    Lz4,
    Zstd,
}

/// The checksum and the length of what a gzip frame holds.
#[derive(Clone, Copy)]
pub(crate) struct GzipTrailer {
    crc: u32,
    length: u32,
}

impl Compressor {
    pub(crate) fn at_level(level: Option<i32>) -> Self {
        Self { level, ..Self::default() }
    }

    /// Appends a whole frame to `out`.
    pub(crate) fn compress(
        &mut self,
        codec: Compression,
        records: &[u8],
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        match codec {
            Compression::None => out.write_all(records),
            Compression::Gzip => {
                let encoder = self.gzip();
                encoder.write_all(records)?;
                out.append(&mut encoder.reset(GZIP_HEADER.to_vec())?);
                GzipTrailer::of(records).put(out);
                Ok(())
            }
            Compression::Snappy => out.write_all(&self.snappy().compress_vec(records)?),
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
            Compression::Zstd => out.write_all(&self.zstd()?.compress(records)?),
        }
    }

    /// Appends to `out` a frame that lacks its last `tail_bytes`.
    pub(crate) fn begin(
        &mut self,
        codec: Compression,
        records: &[u8],
        tail_bytes: usize,
        out: &mut Vec<u8>,
    ) -> io::Result<OpenFrame> {
        let all_bytes = (records.len() + tail_bytes) as u64;
        Ok(match codec {
            Compression::None => {
                out.write_all(records)?;
                OpenFrame::Uncompressed
            }
            Compression::Gzip => {
                let encoder = self.gzip();
                // A flush ends on a whole byte, without ending the stream.
                encoder.write_all(records).and_then(|()| encoder.flush())?;
                out.append(encoder.get_mut());
                encoder.reset(GZIP_HEADER.to_vec())?;
                OpenFrame::Gzip(GzipTrailer::of(records))
            }
            Compression::Snappy => {
                let compressed = self.snappy().compress_vec(records)?;
                let mut elements = &compressed[..];
                let _length_without_tail = take_unsigned::<INT>(&mut elements);
                put_unsigned(all_bytes, |byte| out.push(byte));
                out.write_all(elements)?;
                OpenFrame::Snappy
            }
            Compression::Lz4 => {
                self.compress(codec, records, out)?;
                out.truncate(out.len() - LZ4_END_MARK.len());
                OpenFrame::Lz4
            }
            Compression::Zstd => {
                let context = self.zstd()?.context_mut();
                context.reset(ResetDirective::SessionOnly).expect("a session can always be reset");
                let mut encoder = zstd::Encoder::with_context(out, context);
                encoder.set_pledged_src_size(Some(all_bytes))?;
                encoder.write_all(records).and_then(|()| encoder.flush())?;
                OpenFrame::Zstd
            }
        })
    }

    fn gzip(&mut self) -> &mut DeflateEncoder<Vec<u8>> {
        // Level 1 of zlib-rs has fixed codes, and gives far larger batches than Java's level 1.
        let level = self.level.map(|level| flate2::Compression::new(level.max(2) as u32));
        let new = || DeflateEncoder::new(GZIP_HEADER.to_vec(), level.unwrap_or_default());
        self.gzip.get_or_insert_with(new)
    }

    fn snappy(&mut self) -> &mut snap::raw::Encoder {
        self.snappy.get_or_insert_with(|| snap::raw::Encoder::new().into())
    }

    fn zstd(&mut self) -> io::Result<&mut zstd::bulk::Compressor<'static>> {
        Ok(match &mut self.zstd {
            Some(zstd) => zstd,
            // Level 0 is zstd's default, which is Kafka's too.
            none => none.insert(zstd::bulk::Compressor::new(self.level.unwrap_or(0))?),
        })
    }
}

impl OpenFrame {
    /// Appends the rest of the frame to `out`. `tail` has the length that the frame was begun for,
    /// which is not 0.
    pub(crate) fn close(self, tail: &[u8], out: &mut Vec<u8>) {
        const LZ4_RAW: u32 = 1 << 31;
        const SNAPPY_LITERAL_WITH_TWO_LENGTH_BYTES: u8 = 61 << 2;
        let mut blocks = tail.chunks(RAW_BLOCK_BYTES_MAX);
        while let Some(block) = blocks.next() {
            let length = block.len() as u16;
            let is_last = blocks.len() == 0;
            match self {
                Self::Uncompressed => {}
                Self::Gzip(_) => {
                    out.push(is_last.into());
                    out.extend(length.to_le_bytes());
                    out.extend((!length).to_le_bytes());
                }
                Self::Snappy => {
                    out.push(SNAPPY_LITERAL_WITH_TWO_LENGTH_BYTES);
                    out.extend((length - 1).to_le_bytes());
                }
                Self::Lz4 => out.extend((LZ4_RAW | u32::from(length)).to_le_bytes()),
                Self::Zstd => {
                    out.extend(&(u32::from(length) << 3 | u32::from(is_last)).to_le_bytes()[..3])
                }
            }
            out.extend_from_slice(block);
        }
        match self {
            Self::Gzip(trailer) => trailer.followed_by(tail).put(out),
            Self::Lz4 => out.extend(LZ4_END_MARK),
            Self::Uncompressed | Self::Snappy | Self::Zstd => {}
        }
    }
}

impl GzipTrailer {
    fn of(bytes: &[u8]) -> Self {
        Self { crc: 0, length: 0 }.followed_by(bytes)
    }

    fn followed_by(self, bytes: &[u8]) -> Self {
        let mut digest =
            Digest::new_with_init_state(CrcAlgorithm::Crc32IsoHdlc, (!self.crc).into());
        digest.update(bytes);
        Self { crc: digest.finalize() as u32, length: self.length + bytes.len() as u32 }
    }

    fn put(self, out: &mut Vec<u8>) {
        out.extend(self.crc.to_le_bytes());
        out.extend(self.length.to_le_bytes());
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
