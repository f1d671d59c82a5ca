//! Creates the tables that an export needs, or checks those that are there.

use std::io;
use std::path::Path;

use super::checkpoints::{CHECKPOINT_TABLE, Checkpoints};
use super::columns::{Column, Content, fitted_columns, new_columns};
use super::latest::Latest;
use super::rejected::{REJECTED_TABLE, Rejections, id_column};
use crate::checkpoint::Checkpoint;
use crate::database::{Connection, Dialect, NAME_BYTES_MAX, Purpose, TableName, is_missing_table};
use crate::definition::{KEY_COLUMN, Kind, Source};
use crate::error::{ExportError, IoContext, Result};

/// The most that InnoDB can index.
const MYSQL_KEY_TYPE: &str = "varchar(768)";
/// A cluster of MySQL needs a primary key in every table. Each server reads only its own comment, and
/// then leaves the column out of `SELECT *`. No field's name can start with `_`.
const MYSQL_ROW_ID: &str =
    "_row_id bigint AUTO_INCREMENT /*!80023 INVISIBLE */ /*M! INVISIBLE */ PRIMARY KEY";

pub(super) struct Prepared {
    pub(super) columns: Vec<Column>,
    pub(super) latest: Option<Latest>,
    pub(super) checkpoint: Checkpoint,
}

pub(super) struct Setup<'a> {
    pub(super) connection: &'a mut dyn Connection,
    pub(super) table: &'a TableName,
    pub(super) wanted: &'a Checkpoint,
    /// For messages.
    pub(super) location: &'a Path,
}

impl Setup<'_> {
    /// It ends with the claim. Exports take turns at it, since workers start at the same moment.
    pub(super) fn prepare(mut self, checkpoints: &Checkpoints) -> Result<Prepared> {
        if [CHECKPOINT_TABLE, REJECTED_TABLE].contains(&&*self.table.name) {
            return Err(self.unfit("is for the export's own use; choose another --table"));
        }
        let [lock, unlock] = self.connection.dialect().choose(
            ["SELECT pg_advisory_xact_lock(hashtext('linerate'))", "SELECT 1"],
            ["DO GET_LOCK('linerate', 600)", "DO RELEASE_LOCK('linerate')"],
        );
        self.check_names()?;
        self.connection.begin(Purpose::Writing).writing(self.location)?;
        self.execute(lock)?;
        self.create_bookkeeping(&checkpoints.table).writing(self.location)?;
        if self.is_missing().writing(self.location)? {
            checkpoints.forget(self.connection)?;
            let columns = new_columns(&self.wanted.definition);
            let latest = self.latest(&columns)?;
            self.create_table(&columns, latest).writing(self.location)?;
        }
        // A changed option explains a missing column best.
        checkpoints.check(self.connection, self.wanted)?;
        let existing = self.table.columns(self.connection).writing(self.location)?;
        let columns = fitted_columns(&self.wanted.definition, &existing)
            .map_err(|reason| self.unfit(&reason))?;
        let latest = self.latest(&columns)?;
        if self.connection.dialect() == Dialect::Mysql {
            self.check_mysql_engine()?;
            if let Some(latest) = latest {
                self.check_mysql_indexes(&columns, &columns[latest.key].name)?;
                for key in [Some(latest.key), latest.record_key].into_iter().flatten() {
                    self.check_mysql_collation(&columns[key])?;
                }
            }
        }
        if checkpoints.are_none(self.connection)? {
            self.check_is_not_exported(&columns)?;
            let rejections = Rejections::new(self.connection, self.table);
            rejections.set_aside(self.connection).writing(self.location)?;
        }
        let checkpoint = checkpoints.claim(self.connection, self.wanted)?;
        self.execute("COMMIT")?;
        self.execute(unlock)?;
        Ok(Prepared { columns, latest, checkpoint })
    }

    fn check_names(&self) -> Result<()> {
        let mut names = self.wanted.definition.fields().map(|field| &field.name);
        match names.find(|name| name.len() > NAME_BYTES_MAX) {
            Some(name) if self.connection.dialect() == Dialect::Postgres => Err(self.unfit(&format!(
                "cannot have the column `{name}`, since PostgreSQL cuts names at {NAME_BYTES_MAX} bytes; give it a shorter one with --column"
            ))),
            _ => Ok(()),
        }
    }

    /// The catalog also leaves out a table that this user may not see. In PostgreSQL creating it
    /// then fails the whole transaction, but MySQL would commit what came before.
    fn is_missing(&mut self) -> io::Result<bool> {
        if self.connection.dialect() == Dialect::Postgres {
            return Ok(self.table.columns(self.connection)?.is_empty());
        }
        match self.table.has_row(self.connection, "FALSE") {
            Err(error) if is_missing_table(&error) => Ok(true),
            outcome => outcome,
        }
    }

    /// A table that was renamed or copied has left its checkpoint behind.
    fn check_is_not_exported(&mut self, columns: &[Column]) -> Result<()> {
        let Some(position) = columns.iter().find(|column| column.content == Content::Position)
        else {
            return Ok(());
        };
        if self.wanted.latest_by.is_some()
            || !self.has_row(&format!("{} IS NOT NULL", self.connection.name(&position.name)))?
        {
            return Ok(());
        }
        Err(self.unfit(&format!(
            "has exported rows and no checkpoint, so rows could be doubled; if it was renamed, change its table_name in {CHECKPOINT_TABLE} too"
        )))
    }

    fn has_row(&mut self, condition: &str) -> Result<bool> {
        self.table.has_row(self.connection, condition).writing(self.location)
    }

    fn execute(&mut self, statement: &str) -> Result<()> {
        self.connection.execute(statement).map(drop).writing(self.location)
    }

    fn unfit(&self, reason: &str) -> ExportError {
        ExportError::Definition(format!("{} {reason}", self.location.display()))
    }

    fn latest(&self, columns: &[Column]) -> Result<Option<Latest>> {
        let Some(name) = &self.wanted.latest_by else { return Ok(None) };
        let is_key = |column: &Column| {
            column.name.eq_ignore_ascii_case(name)
                && matches!(
                    column.content,
                    Content::Cell(..) | Content::HexCell(_) | Content::DigitsCell(_)
                )
        };
        let Some(key) = columns.iter().position(is_key) else {
            return Err(ExportError::Definition(format!(
                "--latest-by names no --column; add one like --column {name}=@key"
            )));
        };
        let record_key = Some(key)
            .filter(|key| columns[*key].is_record_key)
            .or(columns.iter().position(|column| column.is_record_key));
        if record_key.is_none() && self.wanted.definition.source != Source::Files {
            return Err(self.unfit(&format!("has no column by which a tombstone could find its row; add a text column `{KEY_COLUMN}`")));
        }
        Ok(Some(Latest { key, record_key }))
    }

    fn check_mysql_engine(&mut self) -> Result<()> {
        let table = self.table.in_catalog(self.connection);
        let query = format!(
            "SELECT 'found' FROM information_schema.tables JOIN information_schema.engines USING (engine) WHERE {table} AND savepoints = 'YES'"
        );
        if self.connection.query(&query).writing(self.location)?.is_empty() {
            return Err(self.unfit(
                "has no transactions, so a crash could double rows; use a table with ENGINE=InnoDB",
            ));
        }
        Ok(())
    }

    /// MySQL replaces whichever row conflicts in any unique index, and adds a row if none does.
    fn check_mysql_indexes(&mut self, columns: &[Column], key: &str) -> Result<()> {
        let query = format!(
            "SELECT concat(index_name), concat(column_name), concat(sub_part) FROM information_schema.statistics \
             WHERE {} AND non_unique = 0 ORDER BY index_name",
            self.table.in_catalog(self.connection)
        );
        let parts = self.connection.query(&query).writing(self.location)?;
        let indexes = || parts.chunk_by(|a, b| a[0] == b[0]);
        let is_key = |part: &Vec<String>| part[1] == key && part[2].is_empty();
        let is_filled = |part: &Vec<String>| columns.iter().any(|column| column.name == part[1]);
        if !indexes().any(|index| index.iter().all(is_key)) {
            return Err(self
                .unfit(&format!("has no unique index on `{key}` alone; add one for --latest-by")));
        }
        match indexes().find(|index| !index.iter().any(is_key) && index.iter().any(is_filled)) {
            Some(other) => Err(self.unfit(&format!(
                "has the unique index `{}`, by which one key's record could replace another's row; make it a plain index",
                other[0][0]
            ))),
            None => Ok(()),
        }
    }

    /// Most collations take `a`, `A`, `á` or `a ` for one key, and a column of fixed width pads its values.
    fn check_mysql_collation(&mut self, key: &Column) -> Result<()> {
        if !matches!(key.content, Content::Cell(_, Kind::String) | Content::HexCell(_)) {
            return Ok(());
        }
        let query = format!(
            "SELECT concat(data_type), concat(collation_name) FROM information_schema.columns WHERE {} AND column_name = {}",
            self.table.in_catalog(self.connection),
            self.connection.literal(&key.name)
        );
        let found = self.connection.query(&query).writing(self.location)?.concat();
        let [data_type, collation] = &found[..] else { return Ok(()) };
        let is_exact = collation.is_empty()
            || ["_nopad_bin", "_0900_bin"].iter().any(|ending| collation.ends_with(ending));
        if is_exact && data_type != "char" {
            return Ok(());
        }
        let exact = self.mysql_exact_collation().writing(self.location)?;
        Err(self.unfit(&format!(
            "compares `{}` as {data_type} in {collation}, so different keys could share a row; make it a varchar with COLLATE {exact}",
            key.name
        )))
    }

    /// The one that compares bytes. The two servers name it differently.
    fn mysql_exact_collation(&mut self) -> io::Result<&'static str> {
        let is_mariadb = self.connection.value("SELECT VERSION()")?.contains("MariaDB");
        Ok(if is_mariadb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" })
    }

    fn create_bookkeeping(&mut self, checkpoints: &TableName) -> io::Result<()> {
        let text = self.connection.dialect().choose("text", "longtext");
        let name = "table_name varchar(64) NOT NULL";
        let id = id_column(self.connection.dialect());
        let rejected = self.table.beside(self.connection, REJECTED_TABLE);
        for (table, columns) in [
            (
                checkpoints,
                format!(
                    "{name}, worker integer NOT NULL, claim bigint NOT NULL, checkpoint {text} NOT NULL, PRIMARY KEY (table_name, worker)"
                ),
            ),
            (
                &rejected,
                format!("{name}, reason varchar(64) NOT NULL, rejection {text} NOT NULL, {id}"),
            ),
        ] {
            // `IF NOT EXISTS` would need the right to create even then.
            if table.columns(self.connection)?.is_empty() {
                self.create(table, &columns)?;
            }
        }
        Ok(())
    }

    /// Under `--latest-by` it has indexes for a key, for a tombstone, and for a range of its first time.
    fn create_table(&mut self, columns: &[Column], latest: Option<Latest>) -> io::Result<()> {
        let dialect = self.connection.dialect();
        let key = latest.map(|latest| latest.key);
        let mut parts = Vec::from_iter(columns.iter().enumerate().map(|(number, column)| {
            let name = self.connection.name(&column.name);
            match (key == Some(number), dialect) {
                (true, Dialect::Mysql) if column.is_text() => {
                    format!("{name} {MYSQL_KEY_TYPE} PRIMARY KEY")
                }
                (true, _) => format!("{name} {} PRIMARY KEY", column.sql_type(dialect)),
                (false, _) => format!("{name} {}", column.sql_type(dialect)),
            }
        }));
        if dialect == Dialect::Mysql && key.is_none() {
            parts.push(MYSQL_ROW_ID.to_owned());
        }
        let time = columns
            .iter()
            .position(|column| matches!(column.content, Content::Cell(_, Kind::Timestamp)));
        let indexed = latest
            .iter()
            .flat_map(|latest| [latest.record_key, time])
            .flatten()
            .filter(|column| Some(*column) != key);
        let mut statements = Vec::new();
        for column in indexed.map(|column| &columns[column]) {
            let name = self.connection.name(&column.name);
            // Text can be too long for a plain index.
            let (method, prefix) = if column.is_text() { ("hash", "(191)") } else { ("btree", "") };
            match dialect {
                Dialect::Postgres => statements
                    .push(format!("CREATE INDEX ON {} USING {method} ({name})", self.table.quoted)),
                Dialect::Mysql => parts.push(format!("INDEX ({name}{prefix})")),
            }
        }
        self.create(self.table, &parts.join(", "))?;
        statements.iter().try_for_each(|statement| self.connection.execute(statement).map(drop))
    }

    fn create(&mut self, table: &TableName, columns: &str) -> io::Result<()> {
        let mut statement = format!("CREATE TABLE {} ({columns})", table.quoted);
        if self.connection.dialect() == Dialect::Mysql {
            statement += &format!(" COLLATE {} ENGINE=InnoDB", self.mysql_exact_collation()?);
        }
        self.connection.execute(&statement).map(drop)
    }
}
