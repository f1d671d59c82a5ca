//! A database's table as an input: its columns, and the query for its changed rows.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use linerate_settings::without_credentials;
use twox_hash::XxHash3_64;

use super::open_work::is_replica;
use crate::checkpoint::SinceMark;
use crate::checkpoint::recent_rows::Witness;
use crate::database::{Connection, Dialect, ExistingColumn, TableName, connect};
use crate::definition::{Definition, Field, Kind};
use crate::error::refusal;
use crate::limits::{COLUMNS_MAX, RECORD_BYTES_MAX};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// It holds a password, and so is not `Debug`.
#[derive(Clone)]
pub struct DatabaseInput {
    pub url: PathBuf,
    /// `NAME` or `SCHEMA.NAME`.
    pub table: String,
    /// Its value rises with each new or changed row.
    pub since_column: String,
    /// So many of the newest rows are read again in the next run, even if no transaction is open.
    /// `None` takes the default, and refuses a replica.
    pub overlap_rows: Option<u64>,
    /// The longest wait for open transactions.
    pub timeout: Duration,
}

impl DatabaseInput {
    pub fn new(url: PathBuf, table: String, since_column: String) -> Self {
        Self { url, table, since_column, overlap_rows: None, timeout: DEFAULT_TIMEOUT }
    }

    pub(super) fn connect(&self) -> io::Result<Box<dyn Connection>> {
        let mut connection = connect(&self.url)?;
        if self.overlap_rows.is_none() && is_replica(&mut *connection)? {
            return Err(refusal(
                "it is a replica, which cannot see its primary's open transactions, so a long one's changes could be missed",
                "read the primary, or give --since-overlap more rows than change during its longest transaction",
            ));
        }
        Ok(connection)
    }

    pub(super) fn shown(&self) -> PathBuf {
        format!("`{}` at {}", self.table, without_credentials(&self.url)).into()
    }
}

/// What the since-column holds.
#[derive(Debug, Clone, Copy)]
pub(super) enum Scale {
    Integer,
    Instant,
    /// A time without a zone.
    LocalTime,
    Day,
}

impl Scale {
    fn of(column: &ExistingColumn) -> Option<Self> {
        Some(match (kind_of(column), column.data_type.as_str()) {
            (_, "bit unsigned") => return None,
            (Kind::Int, _) | (_, "bigint unsigned") => Self::Integer,
            (_, "datetime" | "timestamp without time zone") => Self::LocalTime,
            (Kind::Timestamp, _) => Self::Instant,
            (Kind::Date, _) => Self::Day,
            _ => return None,
        })
    }
}

pub(super) struct InputTable {
    pub(super) connection: Box<dyn Connection>,
    table: TableName,
    columns: Vec<ExistingColumn>,
    /// The names of those that a record has.
    pub(super) read_columns: Vec<String>,
    /// As a query names it.
    since_column: String,
    pub(super) scale: Scale,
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

fn name_in_query(connection: &dyn Connection, column: &ExistingColumn) -> String {
    format!("input.{}", connection.name(&column.name))
}

fn takes_whole(field: &Field, column: &ExistingColumn) -> bool {
    field_of(column, "any".to_owned()).is_some_and(|own| field.path == own.path)
}

impl InputTable {
    pub(super) fn open(input: &DatabaseInput) -> io::Result<Self> {
        let mut connection = input.connect()?;
        let table = TableName::find(&mut *connection, &input.table)?;
        let columns = table.columns(&mut *connection)?;
        if columns.is_empty() {
            return Err(refusal(
                "this user sees no such table",
                "give --table as NAME or SCHEMA.NAME, in the database's letter case",
            ));
        }
        // The catalog leaves out the columns that this user may not read, and this query does not.
        connection.query(&format!("SELECT * FROM {} WHERE FALSE", table.quoted))?;
        let since =
            columns.iter().find(|column| column.name.eq_ignore_ascii_case(&input.since_column));
        let (since, scale) =
            since.and_then(|since| Some((since, Scale::of(since)?))).ok_or_else(|| {
                refusal(
                    format!("it has no column `{}` of times or integers", input.since_column),
                    "give --since-column one that rises with each change",
                )
            })?;
        Ok(Self {
            since_column: name_in_query(&*connection, since),
            scale,
            connection,
            table,
            read_columns: columns.iter().map(|column| column.name.clone()).collect(),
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
        let is_taken = |column| definition.fields().any(|field| takes_whole(field, column));
        self.columns
            .iter()
            .filter(|column| !is_taken(column))
            .map(|column| column.name.as_str())
            .collect()
    }

    /// The name of a field of `definition` that takes none of the columns.
    pub(super) fn lacked_field<'d>(&self, definition: &'d Definition) -> Option<&'d str> {
        let is_lacked =
            |field: &&Field| !self.columns.iter().any(|column| takes_whole(field, column));
        definition
            .columns
            .0
            .iter()
            .filter(|field| field.path.steps().len() == 1)
            .find(is_lacked)
            .map(|field| field.name.as_str())
    }

    /// From now on it reads only the since-column and the columns that `definition` takes, so that a
    /// change to another exports no row again. Any path that is not one whole column keeps them all.
    pub(super) fn narrow_to(&mut self, definition: &Definition) {
        let is_plain = |field| self.columns.iter().any(|column| takes_whole(field, column));
        if !definition.fields().all(is_plain) {
            return;
        }
        let needed = self.columns.iter().filter(|column| {
            name_in_query(&*self.connection, column) == self.since_column
                || definition.fields().any(|field| takes_whole(field, column))
        });
        self.read_columns = needed.map(|column| column.name.clone()).collect();
    }

    /// `None` if one has been dropped.
    fn columns_named(&self, names: &[String]) -> Option<Vec<&ExistingColumn>> {
        names.iter().map(|name| self.columns.iter().find(|column| column.name == *name)).collect()
    }

    /// A condition on the since-column.
    pub(super) fn compared(&self, operator: &str, value: &str) -> String {
        // MySQL may compare a quoted integer as a double.
        let literal = match value.parse::<i128>() {
            Ok(number) => number.to_string(),
            Err(_) => self.connection.literal(value),
        };
        format!("{} {operator} {literal}", self.since_column)
    }

    /// The condition for the rows that have a value, and are not settled by `mark`.
    pub(super) fn beyond(&self, mark: Option<&SinceMark>) -> String {
        match mark {
            None => format!("{} IS NOT NULL", self.since_column),
            Some(SinceMark { value, rows: Some(_) }) => self.compared(">=", value),
            Some(SinceMark { value, rows: None }) => self.compared(">", value),
        }
    }

    /// The condition for values that a clock can have given, and will not give again. Zones reach from
    /// 12 hours behind UTC to 14 ahead. A time without one is taken to be in UTC or in the server's.
    pub(super) fn in_the_past(&mut self) -> io::Result<String> {
        let dialect = self.connection.dialect();
        let now = dialect.choose("now()", "now(6)");
        let local_now = dialect.choose(
            "(SELECT now() AT TIME ZONE reset_val FROM pg_settings WHERE name = 'TimeZone')",
            "coalesce(convert_tz(now(6), '+00:00', @@global.time_zone), now(6))",
        );
        let utc_now = dialect.choose("now() AT TIME ZONE 'UTC'", "now(6)");
        let since = &self.since_column;
        let condition = match self.scale {
            Scale::Integer => "TRUE".to_owned(),
            Scale::Instant => format!("{since} <= {now}"),
            Scale::LocalTime => format!("{since} <= greatest({utc_now}, {local_now})"),
            Scale::Day => format!("{since} < CAST({now} - INTERVAL '12' HOUR AS date)"),
        };
        if !matches!(self.scale, Scale::LocalTime) {
            return Ok(condition);
        }
        // For two hours on either side of the moment at which the server's own zone goes back.
        let before_repeated_hour = self.connection.value(dialect.choose(
            "SELECT concat((now() AT TIME ZONE reset_val) - INTERVAL '2' HOUR) FROM pg_settings WHERE name = 'TimeZone' \
             AND ((now() + INTERVAL '2' HOUR) AT TIME ZONE reset_val) \
             < ((now() - INTERVAL '2' HOUR) AT TIME ZONE reset_val) + INTERVAL '4' HOUR",
            "SELECT concat(convert_tz(now(), '+00:00', @@global.time_zone) - INTERVAL 2 HOUR) FROM DUAL \
             WHERE convert_tz(now() + INTERVAL 2 HOUR, '+00:00', @@global.time_zone) \
             < convert_tz(now() - INTERVAL 2 HOUR, '+00:00', @@global.time_zone) + INTERVAL 4 HOUR",
        ))?;
        Ok(match before_repeated_hour.as_str() {
            "" => condition,
            time => self.compared("<", time),
        })
    }

    /// Whether no clock has reached `value` yet, in any zone.
    pub(super) fn is_in_the_future(&mut self, value: &str) -> io::Result<bool> {
        let now = self.connection.dialect().choose("now()", "now(6)");
        let latest = match self.scale {
            Scale::Integer => return Ok(false),
            Scale::Instant => now.to_owned(),
            Scale::LocalTime | Scale::Day => format!("{now} + INTERVAL '14' HOUR"),
        };
        let value = self.connection.literal(value);
        let query = format!("SELECT CASE WHEN {value} > {latest} THEN 'future' END");
        Ok(!self.connection.value(&query)?.is_empty())
    }

    /// Among the rows that meet `condition`, the value of the one that has `rank` others above it.
    pub(super) fn highest(&mut self, condition: &str, rank: u64) -> io::Result<Option<String>> {
        let since = &self.since_column;
        let value = self.connection.value(&format!(
            "SELECT concat({since}) FROM {} input WHERE {condition} ORDER BY {since} DESC LIMIT 1 OFFSET {rank}",
            self.table.quoted
        ))?;
        Ok(Some(value).filter(|value| !value.is_empty()))
    }

    pub(super) fn count_settled(&mut self, mark: Option<&SinceMark>) -> io::Result<u64> {
        if mark.is_none() {
            return Ok(0);
        }
        let condition = format!("NOT ({})", self.beyond(mark));
        let query =
            format!("SELECT concat(count(*)) FROM {} input WHERE {condition}", self.table.quoted);
        self.connection.value(&query)?.parse().map_err(io::Error::other)
    }

    /// `None` unless exactly one row has `value`.
    pub(super) fn witness(&mut self, value: &str) -> io::Result<Option<Witness>> {
        let read = self.columns_named(&self.read_columns).expect("they are among its columns");
        let shape = String::from_iter(
            read.iter().map(|column| format!("{}\0{}\0", column.name, column.data_type)),
        );
        let query = format!(
            "SELECT {} FROM {} input WHERE {} LIMIT 2",
            self.json_object(&read),
            self.table.quoted,
            self.compared("=", value)
        );
        let mut hashes = Vec::new();
        self.connection.for_each_row(&query, &mut |values| {
            hashes.push(XxHash3_64::oneshot(values[0].unwrap_or_default().as_bytes()));
            true
        })?;
        let [row_hash] = hashes[..] else { return Ok(None) };
        let columns_hash =
            XxHash3_64::oneshot(format!("{shape}{}", self.keeps_text_form).as_bytes());
        Ok(Some(Witness { value: value.to_owned(), columns_hash, row_hash }))
    }

    /// The queries for the rows beyond `mark` in the order of their values, and for those without one.
    ///
    /// Each gives a row's value, `s` if that is `settled`, and the row as a JSON object. If
    /// `earlier_columns` are others than it reads now, a last object has those. An empty list means all.
    pub(super) fn queries(
        &self,
        mark: Option<&SinceMark>,
        settled: Option<&str>,
        earlier_columns: Option<&[String]>,
    ) -> [String; 2] {
        let since = &self.since_column;
        let is_settled = settled.map_or("FALSE".to_owned(), |value| self.compared("<=", value));
        let read = self.columns_named(&self.read_columns).expect("they are among its columns");
        let mut objects = self.json_object(&read);
        let earlier = earlier_columns.and_then(|names| match names {
            [] => Some(Vec::from_iter(&self.columns)),
            names => self.columns_named(names),
        });
        if let Some(earlier) = earlier
            && !earlier.iter().map(|column| &column.name).eq(&self.read_columns)
        {
            objects = format!("{objects}, {}", self.json_object(&earlier));
        }
        let select = format!(
            "SELECT concat({since}), CASE WHEN {is_settled} THEN 's' END, {objects} FROM {} input",
            self.table.quoted
        );
        [
            format!("{select} WHERE {} ORDER BY {since}", self.beyond(mark)),
            // To MySQL, `IS NULL` can also mean the date 0000-00-00.
            format!("{select} WHERE {since} IS NULL AND coalesce({since}) IS NULL"),
        ]
    }

    fn json_object(&self, columns: &[&ExistingColumn]) -> String {
        match self.connection.dialect() {
            Dialect::Postgres => self.postgres_object(columns),
            Dialect::Mysql => self.mysql_object(columns),
        }
    }

    fn postgres_object(&self, columns: &[&ExistingColumn]) -> String {
        let values = columns.iter().map(|ExistingColumn { name, data_type, .. }| {
            let is_nested =
                ["json", "jsonb", "array", "user-defined"].contains(&data_type.as_str());
            let cast = if is_nested && self.keeps_text_form { "::text" } else { "" };
            format!("input.{}{cast}", self.connection.name(name))
        });
        format!(
            "(SELECT row_to_json(chosen.*)::text FROM (SELECT {}) chosen)",
            Vec::from_iter(values).join(", ")
        )
    }

    /// The server would put null in place of one value that outgrows its packets. So the whole object
    /// is null if its long values together come near that, or near the limit of a record.
    fn mysql_object(&self, columns: &[&ExistingColumn]) -> String {
        let connection = &*self.connection;
        let members = columns.iter().map(|column| {
            format!("{}, {}", connection.literal(&column.name), self.mysql_value(column))
        });
        let lengths = columns.iter().filter_map(|column| {
            let is_text = ["text", "json"].iter().any(|end| column.data_type.ends_with(end));
            let factor = if column.is_mysql_binary() { 2 } else { is_text.then_some(1)? };
            Some(format!(" + {factor} * coalesce(length({}), 0)", connection.name(&column.name)))
        });
        format!(
            "CASE WHEN 0{} < {} THEN JSON_OBJECT({}) END",
            String::from_iter(lengths),
            connection.statement_bytes_max().min(RECORD_BYTES_MAX),
            Vec::from_iter(members).join(", ")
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
}
