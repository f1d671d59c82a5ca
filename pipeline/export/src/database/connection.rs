//! What an export needs from a database's driver.
//!
//! Statements are text, so that one piece of code writes them for both databases. Every name goes
//! through [`Connection::name`], and every value through [`Connection::literal`].

use std::io::{Error, ErrorKind, Result, Write};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Postgres,
    Mysql,
}

impl Dialect {
    pub(crate) fn choose<T>(self, postgres: T, mysql: T) -> T {
        if self == Self::Postgres { postgres } else { mysql }
    }
}

/// What a transaction is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Each statement sees what has been committed before it.
    Writing,
    /// All statements see the same rows, and fail if a policy would hide any.
    Snapshot,
}

/// Takes a row, in which `None` is null, and returns whether it wants more.
pub(crate) type RowHandler<'a> = dyn FnMut(&[Option<&str>]) -> bool + 'a;

pub(crate) trait Connection: Send {
    fn dialect(&self) -> Dialect;

    /// Quotes the name of a table or a column.
    fn name(&self, name: &str) -> String;

    /// Quotes a string.
    fn literal(&self, text: &str) -> String;

    /// The server refuses a longer statement.
    fn statement_bytes_max(&self) -> usize;

    /// Begins a transaction. Only inside one are times sure to be in UTC and in ISO's form.
    fn begin(&mut self, purpose: Purpose) -> Result<()>;

    /// Returns how many rows it changed.
    fn execute(&mut self, statement: &str) -> Result<u64>;

    /// Hands on the rows as they arrive. Every column must be text.
    fn for_each_row(&mut self, query: &str, each: &mut RowHandler<'_>) -> Result<()>;

    /// Runs a `COPY ... FROM STDIN` with what `fill` writes. Only PostgreSQL has it.
    fn copy(
        &mut self,
        _statement: &str,
        _fill: &dyn Fn(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    /// All of a small result, in which null is empty.
    fn query(&mut self, query: &str) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.for_each_row(query, &mut |row| {
            rows.push(row.iter().map(|value| value.unwrap_or_default().to_owned()).collect());
            true
        })?;
        Ok(rows)
    }

    /// The first value of a result. It is empty if it is null, or if there is no row.
    fn value(&mut self, query: &str) -> Result<String> {
        Ok(self.query(query)?.into_iter().flatten().next().unwrap_or_default())
    }
}

/// The database refused a statement for a value in it, and can take others.
#[cfg(feature = "sql")]
pub(super) fn refused_value(cause: impl ToString) -> Error {
    crate::error::refusal_of_kind(
        ErrorKind::InvalidData,
        cause,
        "check the table's types and constraints",
    )
}

pub(crate) fn is_refused_value(error: &Error) -> bool {
    error.kind() == ErrorKind::InvalidData
}

/// Only MySQL's driver tells this from other errors.
pub(crate) fn is_missing_table(error: &Error) -> bool {
    error.kind() == ErrorKind::NotFound
}
