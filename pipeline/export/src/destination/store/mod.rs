//! Hive-partitioned Parquet in an object store or in HDFS as the destination.

mod commit_log;
mod connect;
#[cfg(feature = "hdfs")]
mod hdfs;
mod interface;
#[cfg(any(feature = "hdfs", feature = "s3"))]
mod runtime;
#[cfg(feature = "s3")]
mod s3;
#[cfg(feature = "s3")]
mod s3_errors;
mod table;
#[cfg(test)]
mod tests;
mod writer;

pub(super) use connect::connect;
pub(super) use table::stored_checkpoint;
pub(super) use writer::StoreTable;
