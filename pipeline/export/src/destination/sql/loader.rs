//! Sends rows and rejected records to the database, inside the transaction of the next commit.

use std::io::{Result, Write};

use linerate_wire::Envelope;

use super::columns::Column;
use super::latest::Latest;
use super::rejected::{RejectedRow, Rejections};
use super::values::{Row, Value, execute_lists};
use crate::database::{Connection, Dialect, Purpose, TableName, is_refused_value};
use crate::definition::Definition;
use crate::destination::interface::{Progress, Refusals, RejectedRecord};
use crate::destination::rows::Rows;
use crate::destination::table_files::key_bytes;
use crate::rejection::Reason;

/// The server works on one piece of a `COPY` while the next is made.
const COPY_PIECE_BYTES: usize = 64 << 10;
const DETAIL_CHARS_MAX: usize = 300;

pub(super) struct Loader {
    pub(super) connection: Box<dyn Connection>,
    pub(super) definition: Definition,
    pub(super) table: TableName,
    pub(super) rejections: Rejections,
    pub(super) columns: Vec<Column>,
    pub(super) latest: Option<Latest>,
    pub(super) file_names: Vec<String>,
    pub(super) is_in_transaction: bool,
    /// Whether tombstones have been applied since `take_refusals`.
    pub(super) has_deleted: bool,
    pub(super) refusals: Refusals,
}

impl Loader {
    pub(super) fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_in_transaction, true) {
            self.connection.begin(Purpose::Writing)?;
        }
        Ok(())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.is_in_transaction = false;
        self.connection.execute("COMMIT").map(drop)
    }

    pub(super) fn is_empty(&mut self) -> Result<bool> {
        Ok(!self.table.has_row(&mut *self.connection, "TRUE")?)
    }

    pub(super) fn take_refusals(&mut self) -> Result<Refusals> {
        let is_empty =
            std::mem::take(&mut self.has_deleted).then(|| self.is_empty()).transpose()?;
        Ok(Refusals { is_empty, ..std::mem::take(&mut self.refusals) })
    }

    pub(super) fn load(&mut self, rows: &Rows, mut rejected: Vec<RejectedRow>) -> Result<()> {
        self.begin()?;
        self.has_deleted |= !rows.tombstones.is_empty();
        let file_names = std::mem::take(&mut self.file_names);
        let mut rows = Row::all_of(rows, &file_names);
        if let Some(key) = self.latest.map(|latest| self.columns[latest.key].content) {
            let keyless = rows.extract_if(.., |row| !row.is_tombstone && row.value(key).is_none());
            rejected
                .extend(keyless.map(|row| self.refuse(&row, "it has no value for --latest-by")));
        }
        let outcome = self.load_or_split(&rows, &mut rejected);
        self.file_names = file_names;
        outcome?;
        self.rejections.insert(&mut *self.connection, &rejected)
    }

    /// A refusal does not say reliably which row it is about, so the rows are halved until it is alone.
    fn load_or_split(&mut self, rows: &[Row<'_>], rejected: &mut Vec<RejectedRow>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.connection.execute("SAVEPOINT linerate")?;
        let refusal = match self.apply(rows) {
            Ok(()) => None,
            Err(error) if is_refused_value(&error) => {
                Some(self.connection.execute("ROLLBACK TO SAVEPOINT linerate").map(|_| error)?)
            }
            Err(error) => return Err(error),
        };
        self.connection.execute("RELEASE SAVEPOINT linerate")?;
        match (refusal, rows) {
            (None, _) => {}
            (Some(error), [row]) => rejected.push(self.refuse(row, &error.to_string())),
            (Some(_), _) => rows
                .chunks(rows.len().div_ceil(2))
                .try_for_each(|half| self.load_or_split(half, rejected))?,
        }
        Ok(())
    }

    fn refuse(&mut self, row: &Row<'_>, detail: &str) -> RejectedRow {
        let rejection = Reason::Refused.because(format!("{detail:.DETAIL_CHARS_MAX$}"));
        let mut key_columns = self.columns.iter().filter(|column| column.is_record_key);
        let key = key_columns.find_map(|column| match row.value(column.content) {
            Some(Value::Text(key)) => Some(key_bytes(&String::from_utf8_lossy(key))),
            _ => None,
        });
        let mut envelope = Envelope::default();
        envelope.key = key.as_deref();
        *if row.is_tombstone { &mut self.refusals.tombstones } else { &mut self.refusals.rows } +=
            1;
        self.refusals.first.get_or_insert_with(|| (row.origin, rejection.clone()));
        let record = (!row.is_tombstone).then_some(row.record);
        let texts = row.exact_texts(&self.definition);
        let rejected = RejectedRecord {
            rejection: &rejection,
            origin: row.origin,
            file_name: row.file_name,
            record,
            envelope: &envelope,
            progress: Progress::Converted(&texts),
        };
        RejectedRow::new(rejected, &self.definition, self.connection.statement_bytes_max())
    }

    fn apply(&mut self, rows: &[Row<'_>]) -> Result<()> {
        let names =
            Vec::from_iter(self.columns.iter().map(|column| self.connection.name(&column.name)));
        let dialect = self.connection.dialect();
        let into = format!("{} ({})", self.table.quoted, names.join(", "));
        let Some(latest) = self.latest else {
            return match dialect {
                Dialect::Postgres => {
                    self.connection.copy(&format!("COPY {into} FROM STDIN"), &|output| {
                        write_copy(rows, &self.columns, output)
                    })
                }
                Dialect::Mysql => self.insert(&into, rows, ""),
            };
        };
        let changes = latest.changes(rows, &self.columns);
        for (column, rows) in latest
            .record_key
            .map(|column| (column, &changes.tombstones))
            .into_iter()
            .chain([(latest.key, &changes.deleted)])
        {
            let start = format!("DELETE FROM {} WHERE {} IN (", self.table.quoted, names[column]);
            let content = self.columns[column].content;
            execute_lists(&mut *self.connection, [&start, ")"], rows, |connection, row| {
                literal(connection, row.value(content))
            })?;
        }
        let updates = names.iter().map(|name| {
            dialect.choose(format!("{name} = excluded.{name}"), format!("{name} = VALUES({name})"))
        });
        let on_conflict = dialect.choose(
            format!("ON CONFLICT ({}) DO UPDATE SET", names[latest.key]),
            "ON DUPLICATE KEY UPDATE".to_owned(),
        );
        self.insert(
            &into,
            &changes.upserts,
            &format!(" {on_conflict} {}", Vec::from_iter(updates).join(", ")),
        )
    }

    fn insert(&mut self, into: &str, rows: &[Row<'_>], ending: &str) -> Result<()> {
        execute_lists(
            &mut *self.connection,
            [&format!("INSERT INTO {into} VALUES "), ending],
            rows,
            |connection, row| {
                let values = self
                    .columns
                    .iter()
                    .map(|column| literal(connection, row.value(column.content)));
                format!("({})", Vec::from_iter(values).join(","))
            },
        )
    }
}

fn literal(connection: &dyn Connection, value: Option<Value<'_>>) -> String {
    value.map_or_else(|| "NULL".to_owned(), |value| value.literal(connection))
}

fn write_copy(rows: &[Row<'_>], columns: &[Column], output: &mut dyn Write) -> Result<()> {
    let mut piece = Vec::new();
    for row in rows {
        for column in columns {
            match row.value(column.content) {
                Some(value) => value.write_for_copy(&mut piece),
                None => piece.extend_from_slice(b"\\N"),
            }
            piece.push(b'\t');
        }
        *piece.last_mut().expect("a table has a column") = b'\n';
        if piece.len() >= COPY_PIECE_BYTES {
            output.write_all(&piece)?;
            piece.clear();
        }
    }
    output.write_all(&piece)
}
