//! A database's table as an input: its columns, and the query for its changed rows.

use std::io;
use std::path::{Path, PathBuf};

use crate::backend::without_credentials;
use crate::checkpoint::SinceMark;
use crate::database::{Connection, Dialect, ExistingColumn, TableName, connect};
use crate::definition::{Definition, Field, Kind};
use crate::error::refusal;
use crate::limits::COLUMNS_MAX;

/// It holds a password, and so is not `Debug`.
#[derive(Clone)]
#[non_exhaustive]
pub struct DatabaseInput {
    pub url: PathBuf,
    /// `NAME` or `SCHEMA.NAME`.
    pub table: String,
    /// Its value rises with each new or changed row.
    pub since_column: String,
}

impl DatabaseInput {
    pub fn new(url: PathBuf, table: String, since_column: String) -> Self {
        Self { url, table, since_column }
    }

    pub(super) fn shown(&self) -> PathBuf {
        format!("`{}` at {}", self.table, without_credentials(&self.url)).into()
    }
}

pub(super) struct InputTable {
    pub(super) connection: Box<dyn Connection>,
    table: TableName,
    columns: Vec<ExistingColumn>,
    /// Quoted.
    since_column: String,
    /// JSON and arrays are read as their text, which a column of their own type takes again.
    pub(super) keeps_text_form: bool,
}

fn kind_of(column: &ExistingColumn) -> Kind {
    match column.data_type.split(' ').next().unwrap_or_default() {
        // It may not fit into 63 bits.
        _ if column.data_type == "bigint unsigned" => Kind::String,
        _ if column.data_type == "bit unsigned" => Kind::Int,
        "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" => Kind::Int,
        "real" | "float" | "double" => Kind::Double,
        "boolean" => Kind::Boolean,
        "timestamp" | "datetime" => Kind::Timestamp,
        "date" => Kind::Date,
        _ => Kind::String,
    }
}

fn field_of(column: &ExistingColumn, name: String) -> Option<Field> {
    format!("{name}=$[{}]:{}", serde_json::json!(column.name), kind_of(column).name()).parse().ok()
}

impl InputTable {
    pub(super) fn open(input: &DatabaseInput) -> io::Result<Self> {
        let mut connection = connect(&input.url)?;
        let table = TableName::find(&mut *connection, &input.table)?;
        let columns = table.columns(&mut *connection)?;
        if columns.is_empty() {
            return Err(refusal(
                "this user sees no such table",
                "give --table as NAME or SCHEMA.NAME, in the database's letter case",
            ));
        }
        let since =
            columns.iter().find(|column| column.name.eq_ignore_ascii_case(&input.since_column));
        let since = since.filter(|column| {
            matches!(kind_of(column), Kind::Int | Kind::Timestamp | Kind::Date)
                || column.data_type == "bigint unsigned"
        });
        let since = since.ok_or_else(|| {
            refusal(
                format!("it has no column `{}` of times or integers", input.since_column),
                "give --since-column one that rises with each change",
            )
        })?;
        Ok(Self {
            since_column: connection.name(&since.name),
            connection,
            table,
            columns,
            keeps_text_form: false,
        })
    }

    pub(super) fn full_name(&mut self) -> io::Result<String> {
        self.table.in_full(&mut *self.connection)
    }

    /// Whether it is the table `name` at `url`.
    pub(super) fn is(&mut self, url: &Path, name: &str) -> io::Result<bool> {
        let mut other = connect(url)?;
        Ok(TableName::find(&mut *other, name)?.identity(&mut *other)?
            == self.table.identity(&mut *self.connection)?)
    }

    /// `definition` with as many of the table's columns as it can take. A name that is not plain or
    /// not free is changed, and never to that of another column.
    pub(super) fn with_all_columns(&self, mut definition: Definition) -> Definition {
        for column in &self.columns {
            let plain = column.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let prefix =
                if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "c" };
            let suffixes = [String::new()]
                .into_iter()
                .chain((2..=self.columns.len() + 1).map(|number| format!("_{number}")));
            let names = suffixes.map(|suffix| format!("{prefix}{plain}{suffix}")).filter(|name| {
                *name == column.name
                    || !self.columns.iter().any(|other| other.name.eq_ignore_ascii_case(name))
            });
            let widened = |name| {
                let mut wider = definition.clone();
                wider.columns.0.push(field_of(column, name)?);
                wider.check().is_ok().then_some(wider)
            };
            if definition.columns.0.len() < COLUMNS_MAX
                && let Some(wider) = names.filter_map(widened).next()
            {
                definition = wider;
            }
        }
        definition
    }

    /// The names of the columns that no field of `definition` takes whole.
    pub(super) fn left_out_of(&self, definition: &Definition) -> Vec<&str> {
        let is_taken = |column| {
            field_of(column, "any".to_owned())
                .is_some_and(|own| definition.fields().any(|field| field.path == own.path))
        };
        self.columns
            .iter()
            .filter(|column| !is_taken(column))
            .map(|column| column.name.as_str())
            .collect()
    }

    /// Gives each row's since-column as text, and the row as a JSON object, in the order of that column.
    pub(super) fn query_after(&self, mark: Option<&SinceMark>) -> String {
        let (connection, since) = (&*self.connection, &self.since_column);
        let condition = match mark {
            None => "IS NOT NULL".to_owned(),
            Some(SinceMark { value, rows: Some(_) }) => format!(">= {}", connection.literal(value)),
            Some(SinceMark { value, rows: None }) => format!("> {}", connection.literal(value)),
        };
        let row = match connection.dialect() {
            Dialect::Postgres => {
                let values =
                    self.columns.iter().map(|ExistingColumn { name, data_type, .. }| {
                        let is_nested = ["json", "jsonb", "array", "user-defined"]
                            .contains(&data_type.as_str());
                        format!(
                            "input.{}{}",
                            connection.name(name),
                            if is_nested && self.keeps_text_form { "::text" } else { "" }
                        )
                    });
                format!(
                    "(SELECT row_to_json(chosen.*)::text FROM (SELECT {}) chosen)",
                    Vec::from_iter(values).join(", ")
                )
            }
            Dialect::Mysql => {
                let members = self.columns.iter().map(|column| {
                    format!("{}, {}", connection.literal(&column.name), self.mysql_value(column))
                });
                format!("JSON_OBJECT({})", Vec::from_iter(members).join(", "))
            }
        };
        format!(
            "SELECT concat(input.{since}), {row} FROM {} input WHERE input.{since} {condition} ORDER BY input.{since}",
            self.table.quoted
        )
    }

    /// In a form that JSON holds without loss. Bytes are written as PostgreSQL writes them.
    fn mysql_value(&self, column: &ExistingColumn) -> String {
        let name = self.connection.name(&column.name);
        match column.data_type.as_str() {
            "float" | "float unsigned" => format!("{name} + 0e0"),
            // `ZEROFILL` would put zeros in front.
            other if other.ends_with("unsigned") || other == "year" => format!("{name} + 0"),
            _ if column.is_mysql_binary() => format!(r"concat('\\x', lower(hex({name})))"),
            "json" | "longtext" if self.keeps_text_form => format!("cast({name} AS char)"),
            _ => name,
        }
    }

    pub(super) fn has_rows_without_since(&mut self) -> io::Result<bool> {
        self.table.has_row(&mut *self.connection, &format!("{} IS NULL", self.since_column))
    }

    pub(super) fn reaches(&mut self, SinceMark { value, .. }: &SinceMark) -> io::Result<bool> {
        let condition = format!("{} >= {}", self.since_column, self.connection.literal(value));
        self.table.has_row(&mut *self.connection, &condition)
    }
}
