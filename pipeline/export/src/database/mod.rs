//! Connections to PostgreSQL and MySQL, for the source and for the destination.

#[cfg(feature = "sql")]
mod address;
mod catalog;
mod connect;
mod connection;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "mysql")]
mod mysql_defaults;
#[cfg(feature = "mysql")]
mod mysql_tunnel;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_defaults;
#[cfg(feature = "sql")]
mod trust;

pub(crate) use catalog::{ExistingColumn, NAME_BYTES_MAX, TableName};
pub(crate) use connect::connect;
pub(crate) use connection::{Connection, Dialect, Purpose, is_missing_table, is_refused_value};
