//! Connections to PostgreSQL and MySQL, for the source and for the destination.

#[cfg(feature = "sql")]
mod address;
mod catalog;
mod connect;
mod connection;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod postgres;

pub(crate) use catalog::{ExistingColumn, TableName};
pub(crate) use connect::connect;
pub(crate) use connection::{Connection, Dialect, is_missing_table, is_refused_value};
