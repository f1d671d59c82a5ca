//! Encodes rows as Parquet.

mod chunk;
mod file;
mod part_column;
mod record_column;

pub(super) use file::{ParquetFile, Schema};
pub(super) use record_column::Compressor;
