//! A database's table as an input: its columns, and the query for its changed rows.

use std::io;
use std::path::PathBuf;

use crate::backend::without_credentials;
use crate::checkpoint::SinceMark;
use crate::database::{Connection, Dialect, ExistingColumn, TableName, connect};
use crate::definition::{Definition, Field, Kind};
use crate::error::refusal;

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
}

fn kind_of(column: &ExistingColumn) -> Kind {
    match column.data_type.split(' ').next().unwrap_or_default() {
        // It may not fit into 63 bits.
        _ if column.data_type == "bigint unsigned" => Kind::String,
        "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" => Kind::Int,
        "real" | "float" | "double" => Kind::Double,
        "boolean" => Kind::Boolean,
        "timestamp" | "datetime" => Kind::Timestamp,
        "date" => Kind::Date,
        _ => Kind::String,
    }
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
        Ok(Self { since_column: connection.name(&since.name), connection, table, columns })
    }

    /// `definition` with each of the table's columns that it can take. The rest are only in the record.
    pub(super) fn with_all_columns(&self, mut definition: Definition) -> Definition {
        for column in &self.columns {
            let name = column.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let prefix = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "c" };
            let field = format!(
                "{prefix}{name}=$[{}]:{}",
                serde_json::json!(column.name),
                kind_of(column).name()
            );
            let mut wider = definition.clone();
            wider.columns.0.extend(field.parse::<Field>());
            if wider.check().is_ok() {
                definition = wider;
            }
        }
        definition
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
            Dialect::Postgres => "row_to_json(input.*)::text".to_owned(),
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

    /// In a form that JSON holds without loss.
    fn mysql_value(&self, ExistingColumn { name, data_type, .. }: &ExistingColumn) -> String {
        let name = self.connection.name(name);
        match data_type.as_str() {
            "bit" => format!("{name} + 0"),
            "float" | "float unsigned" => format!("{name} + 0e0"),
            other
                if ["blob", "binary", "geom", "point", "linestring", "polygon"]
                    .iter()
                    .any(|part| other.contains(part)) =>
            {
                format!("HEX({name})")
            }
            _ => name,
        }
    }

    pub(super) fn has_rows_without_since(&mut self) -> io::Result<bool> {
        let query = format!(
            "SELECT 'found' FROM {} WHERE {} IS NULL LIMIT 1",
            self.table.quoted, self.since_column
        );
        Ok(!self.connection.query(&query)?.is_empty())
    }
}
