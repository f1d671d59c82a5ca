//! Sends rows and rejected records to the database, inside the transaction of the next commit.

use std::io::{Result, Write};

use linerate_wire::Envelope;

use super::columns::Column;
use super::latest::Latest;
use super::values::{Row, Value, json_literal};
use crate::database::{Connection, Dialect, is_refused_value};
use crate::definition::Definition;
use crate::destination::interface::{Refusals, RejectedRecord};
use crate::destination::rows::Rows;
use crate::destination::table_files::rejected_line;
use crate::rejection::Reason;

/// A statement ends with the row that takes it past this.
const STATEMENT_BYTES: usize = 256 << 10;
/// The server works on one piece of a `COPY` while the next is made.
const COPY_PIECE_BYTES: usize = 64 << 10;
/// Of a longer rejected record an excerpt is kept, so that MySQL's default packet holds it however
/// it is escaped.
const REJECTED_RECORD_BYTES_MAX: usize = 1 << 20;
const DETAIL_CHARS_MAX: usize = 300;

/// The reason, and the same JSON as in a table's folder.
pub(super) struct RejectedRow(Reason, String);

impl RejectedRow {
    pub(super) fn new(rejected: RejectedRecord<'_>, definition: &Definition) -> Self {
        Self(
            rejected.rejection.reason,
            rejected_line(rejected, definition, Some(REJECTED_RECORD_BYTES_MAX)),
        )
    }

    pub(super) fn bytes(&self) -> usize {
        self.1.len()
    }
}

pub(super) struct Loader {
    pub(super) connection: Box<dyn Connection>,
    pub(super) definition: Definition,
    /// The table's bare name, and then quoted names.
    pub(super) name: String,
    pub(super) table: String,
    pub(super) rejected_table: String,
    pub(super) columns: Vec<Column>,
    pub(super) latest: Option<Latest>,
    pub(super) file_names: Vec<String>,
    pub(super) is_in_transaction: bool,
    pub(super) refusals: Refusals,
}

impl Loader {
    pub(super) fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_in_transaction, true) {
            // A deferred constraint would fail the whole commit, and not one record.
            self.connection.execute(
                self.connection.dialect().choose("BEGIN; SET CONSTRAINTS ALL IMMEDIATE", "BEGIN"),
            )?;
        }
        Ok(())
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        self.is_in_transaction = false;
        self.connection.execute("COMMIT").map(drop)
    }

    pub(super) fn load(&mut self, rows: &Rows, mut rejected: Vec<RejectedRow>) -> Result<()> {
        self.begin()?;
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
        let (start, name) = (
            format!("INSERT INTO {} (table_name, reason, rejection) VALUES ", self.rejected_table),
            self.connection.literal(&self.name),
        );
        execute_lists(
            &mut *self.connection,
            [&start, ""],
            &rejected,
            |connection, RejectedRow(reason, line)| {
                format!(
                    "({name}, {}, {})",
                    connection.literal(reason.name()),
                    json_literal(connection, line)
                )
            },
        )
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
        let mut envelope = Envelope::default();
        envelope.key =
            self.columns.iter().filter(|column| column.is_record_key).find_map(|column| match row
                .value(column.content)
            {
                Some(Value::Text(key)) => Some(key),
                _ => None,
            });
        *if row.is_tombstone { &mut self.refusals.tombstones } else { &mut self.refusals.rows } +=
            1;
        self.refusals.first.get_or_insert_with(|| (row.origin, rejection.clone()));
        let record = (!row.is_tombstone).then_some(row.record);
        let rejected = RejectedRecord {
            rejection: &rejection,
            origin: row.origin,
            file_name: row.file_name,
            record,
            envelope: &envelope,
        };
        RejectedRow::new(rejected, &self.definition)
    }

    fn apply(&mut self, rows: &[Row<'_>]) -> Result<()> {
        let names =
            Vec::from_iter(self.columns.iter().map(|column| self.connection.name(&column.name)));
        let (dialect, into) =
            (self.connection.dialect(), format!("{} ({})", self.table, names.join(", ")));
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
            let (start, content) = (
                format!("DELETE FROM {} WHERE {} IN (", self.table, names[column]),
                self.columns[column].content,
            );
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

/// Runs as many statements as it takes to list all `items` between `start` and `end`.
fn execute_lists<T>(
    connection: &mut dyn Connection,
    [start, end]: [&str; 2],
    items: &[T],
    text_of: impl Fn(&dyn Connection, &T) -> String,
) -> Result<()> {
    let mut list = String::new();
    for (number, item) in items.iter().enumerate() {
        list += &text_of(connection, item);
        if list.len() < STATEMENT_BYTES && number + 1 < items.len() {
            list.push(',');
        } else {
            connection.execute(&format!("{start}{list}{end}"))?;
            list.clear();
        }
    }
    Ok(())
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
