//! What a database says about a table.

use std::io::Result;

use super::connection::Connection;
use crate::error::refusal;

/// PostgreSQL would cut a longer name short.
pub(crate) const NAME_BYTES_MAX: usize = 63;

pub(crate) struct TableName {
    schema: String,
    pub(crate) name: String,
    /// Both, for a statement.
    pub(crate) quoted: String,
}

pub(crate) struct ExistingColumn {
    pub(crate) name: String,
    /// In lower case and without its size, like `varchar`. MySQL's may end in `unsigned` or `geometry`.
    pub(crate) data_type: String,
    /// A row cannot be inserted without it.
    pub(crate) is_required: bool,
}

impl ExistingColumn {
    pub(crate) fn is_mysql_binary(&self) -> bool {
        ["blob", "binary", "geom", "vector"].iter().any(|part| self.data_type.contains(part))
    }
}

impl TableName {
    /// `typed` is `NAME` or `SCHEMA.NAME`, in the letter case that the database has.
    pub(crate) fn find(connection: &mut dyn Connection, typed: &str) -> Result<Self> {
        let (schema, name) = match typed.split_once('.') {
            Some((schema, name)) => (schema.to_owned(), name),
            None => {
                // As in a statement, a table anywhere on the search path comes before a new one.
                let on_path = format!(
                    "SELECT coalesce((SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace \
                     WHERE pg_class.oid = to_regclass({})), current_schema())::text",
                    connection.literal(&connection.name(typed))
                );
                let query = connection.dialect().choose(on_path.as_str(), "SELECT DATABASE()");
                (connection.value(query)?, typed)
            }
        };
        if schema.is_empty() {
            return Err(refusal(
                "no database or schema is chosen",
                "end the URL with a database, or give --table SCHEMA.NAME",
            ));
        } else if !(1..=NAME_BYTES_MAX).contains(&name.len()) {
            return Err(refusal(
                format!("a table's name has 1 to {NAME_BYTES_MAX} bytes"),
                "give another --table",
            ));
        }
        Ok(Self::new(connection, schema, name))
    }

    fn new(connection: &dyn Connection, schema: String, name: &str) -> Self {
        let quoted = format!("{}.{}", connection.name(&schema), connection.name(name));
        Self { schema, name: name.to_owned(), quoted }
    }

    /// Another table in its schema.
    pub(crate) fn beside(&self, connection: &dyn Connection, name: &str) -> Self {
        Self::new(connection, self.schema.clone(), name)
    }

    /// With its database, as in `shop.public.orders`.
    pub(crate) fn in_full(&self, connection: &mut dyn Connection) -> Result<String> {
        let query = connection.dialect().choose("SELECT current_database() || '.'", "SELECT ''");
        Ok(format!("{}{}.{}", connection.query(query)?.concat().concat(), self.schema, self.name))
    }

    /// The same for one table, however its server's address was written.
    pub(crate) fn identity(&self, connection: &mut dyn Connection) -> Result<(String, String)> {
        let query = connection.dialect().choose(
            "SELECT extract(epoch FROM pg_postmaster_start_time())::text",
            "SELECT concat(@@hostname, @@port, @@datadir)",
        );
        Ok((connection.query(query)?.concat().concat(), self.in_full(connection)?))
    }

    pub(crate) fn has_row(&self, connection: &mut dyn Connection, condition: &str) -> Result<bool> {
        let query = format!("SELECT 'found' FROM {} WHERE {condition} LIMIT 1", self.quoted);
        Ok(!connection.query(&query)?.is_empty())
    }

    /// The condition that finds it in `information_schema`.
    pub(crate) fn in_catalog(&self, connection: &dyn Connection) -> String {
        format!(
            "table_schema = {} AND table_name = {}",
            connection.literal(&self.schema),
            connection.literal(&self.name)
        )
    }

    /// Empty if there is no such table, or this user may not see it.
    pub(crate) fn columns(&self, connection: &mut dyn Connection) -> Result<Vec<ExistingColumn>> {
        let (sign, is_computed) = connection.dialect().choose(
            ("''", "is_identity = 'YES' OR is_generated <> 'NEVER'"),
            (
                "CASE WHEN column_type = 'bit(64)' THEN '64 unsigned' \
              WHEN column_type LIKE '% unsigned%' AND data_type NOT IN ('enum', 'set') OR data_type = 'bit' THEN ' unsigned' \
              WHEN data_type REGEXP 'point|linestring|polygon' THEN ' geometry' ELSE '' END",
                "extra <> ''",
            ),
        );
        let query = format!(
            "SELECT concat(column_name), concat(data_type, {sign}), \
             CASE WHEN is_nullable = 'YES' OR column_default IS NOT NULL OR {is_computed} THEN '' ELSE 'required' END \
             FROM information_schema.columns WHERE {} ORDER BY ordinal_position",
            self.in_catalog(connection)
        );
        let column = |row: Vec<String>| ExistingColumn {
            name: row[0].clone(),
            data_type: row[1].to_lowercase(),
            is_required: !row[2].is_empty(),
        };
        Ok(connection.query(&query)?.into_iter().map(column).collect())
    }
}
