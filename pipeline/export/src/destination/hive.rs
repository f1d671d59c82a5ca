//! What Hive and Spark expect: the names of partitions, and the statement that declares a table.

use std::fmt::Write;
use std::path::Path;

use linerate_settings::is_url;

use crate::definition::{DEFAULT_PARTITION, Definition, Field, Kind, RECORD_COLUMN, Source};
use crate::error::{IoContext, Result};
use crate::rejection::{Reason, Rejection};

const FOLDER_NAME_BYTES_MAX: usize = 255;

/// A partition's path below the table. It ends with a slash, unless there are no partition keys.
pub(super) fn partition_folder(
    keys: &[Field],
    values: &[String],
) -> std::result::Result<String, Rejection> {
    let mut folder = String::new();
    for (Field { name, .. }, value) in keys.iter().zip(values) {
        let level = folder_name(name, value);
        if level.len() > FOLDER_NAME_BYTES_MAX {
            return Err(Reason::LongPartitionValue.because(format!(
                "with its `{name}`, a folder's name would be above {FOLDER_NAME_BYTES_MAX} bytes"
            )));
        }
        folder.extend([&level, "/"]);
    }
    Ok(folder)
}

/// One level of a partition's path. With its slashes escaped and a key in front, no value can
/// name another folder.
fn folder_name(key: &str, value: &str) -> String {
    let mut name = format!("{key}=");
    for c in if value.is_empty() { DEFAULT_PARTITION } else { value }.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) {
            write!(name, "%{:02X}", c as u8).expect("a string takes any write");
        } else {
            name.push(c);
        }
    }
    name
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Hive,
    Spark,
}

/// The SQL that creates the table and registers its existing partitions.
pub fn ddl(definition: &Definition, table: &Path, dialect: Dialect) -> Result<String> {
    definition.check()?;
    let (folder, scheme) = match is_url(table) {
        true => (table.to_owned(), ""),
        false => (
            table.canonicalize().or_else(|_| std::path::absolute(table)).writing(table)?,
            "file://",
        ),
    };
    let name = folder.file_name().unwrap_or("logs".as_ref()).to_string_lossy().to_lowercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let location = literal(&format!("{scheme}{}", folder.components().as_path().display()));

    let [part, position] = definition.source.columns();
    let fixed = [
        (RECORD_COLUMN, if definition.format.is_text() { "STRING" } else { "BINARY" }),
        (part, if definition.source == Source::Files { "STRING" } else { "INT" }),
        (position, "BIGINT"),
    ];
    let keys = Vec::from_iter(definition.partition_by.0.iter().map(typed));
    let mut columns =
        Vec::from_iter(fixed.into_iter().chain(definition.columns.0.iter().map(typed)));
    let declared = |(name, kind): &(&str, &str)| format!("`{name}` {kind}");
    let partitioned = |keys: Vec<String>| match keys.len() {
        0 => String::new(),
        _ => format!("PARTITIONED BY ({})\n", keys.join(", ")),
    };
    let (engine, kind, clauses) = match dialect {
        Dialect::Hive => {
            let by = partitioned(keys.iter().map(declared).collect());
            ("Hive", "EXTERNAL TABLE", format!("{by}STORED AS PARQUET\n"))
        }
        Dialect::Spark => {
            columns.extend(&keys);
            let by = partitioned(keys.iter().map(|(name, _)| format!("`{name}`")).collect());
            ("Spark", "TABLE", format!("USING PARQUET\n{by}"))
        }
    };
    let columns = Vec::from_iter(columns.iter().map(declared)).join(",\n  ");
    let repair =
        if keys.is_empty() { String::new() } else { format!("MSCK REPAIR TABLE `{name}`;\n") };
    Ok(format!(
        "-- {engine}\nCREATE {kind} IF NOT EXISTS `{name}` (\n  {columns}\n)\n{clauses}LOCATION {location};\n{repair}"
    ))
}

fn typed(field: &Field) -> (&str, &'static str) {
    let kind = match field.kind {
        Kind::String => "STRING",
        Kind::Int => "BIGINT",
        Kind::Double => "DOUBLE",
        Kind::Boolean => "BOOLEAN",
        Kind::Timestamp => "TIMESTAMP",
        Kind::Date => "DATE",
    };
    (&field.name, kind)
}

/// A quoted SQL string. `;` and `$` are escaped too, because the Hive and Spark shells act on them
/// even inside quotes.
fn literal(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '\'' | '\\' | ';' | '$' | ..' ' => format!("\\{:03o}", c as u8),
        plain => plain.to_string(),
    });
    format!("'{}'", String::from_iter(escaped))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Format;

    #[test]
    fn values_are_escaped_as_hive_escapes_them() {
        assert_eq!(folder_name("k", "../a b/é\0\n\x7f"), "k=..%2Fa b%2Fé%00%0A%7F");
        assert_eq!(
            folder_name("k", r##""#%'*:=?\{}[]^+~"##),
            "k=%22%23%25%27%2A%3A%3D%3F%5C%7B}%5B%5D%5E+~"
        );
        assert_eq!(folder_name("k", ""), "k=__HIVE_DEFAULT_PARTITION__");
    }

    #[test]
    fn a_folder_s_name_stays_text_in_the_statement() {
        let definition = Definition {
            partition_by: "ts=date($.t)".parse().unwrap(),
            columns: "n=$.n:int".parse().unwrap(),
            ..Definition::new(Source::Topic("logs".to_owned()), Format::Json)
        };
        assert_eq!(
            ddl(&definition, Path::new("/lake/It's`;${x}/"), Dialect::Hive).unwrap(),
            "-- Hive\nCREATE EXTERNAL TABLE IF NOT EXISTS `it_s____x_` (\n  `record` STRING,\n  \
             `source_partition` INT,\n  `source_offset` BIGINT,\n  `n` BIGINT\n)\n\
             PARTITIONED BY (`ts` DATE)\nSTORED AS PARQUET\n\
             LOCATION 'file:///lake/It\\047s`\\073\\044{x}';\nMSCK REPAIR TABLE `it_s____x_`;\n"
        );
    }
}
