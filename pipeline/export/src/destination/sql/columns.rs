//! The columns that an export fills, and where each gets its value.

use crate::database::{Dialect, ExistingColumn};
use crate::definition::{Attribute, Definition, Kind, RECORD_COLUMN, Source};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    RecordText,
    RecordBytes,
    FileName,
    Partition,
    Position,
    /// A field, by its number.
    Cell(usize, Kind),
    /// A string field for a binary column of MySQL, in which `\x00ff` is two bytes as in PostgreSQL.
    HexCell(usize),
    /// A string field for a `bit` column of MySQL, which would take quoted digits for bytes.
    DigitsCell(usize),
}

#[derive(Debug, Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) content: Content,
    /// The user asked for it, so the table must have it.
    is_chosen: bool,
    /// It holds the record's key in Kafka.
    pub(super) is_record_key: bool,
}

impl Column {
    pub(super) fn sql_type(&self, dialect: Dialect) -> &'static str {
        match self.content {
            Content::RecordText | Content::FileName | Content::Cell(_, Kind::String) => {
                dialect.choose("text", "longtext")
            }
            Content::RecordBytes | Content::HexCell(_) => dialect.choose("bytea", "longblob"),
            Content::DigitsCell(_) => "bit(64)",
            Content::Partition => "integer",
            Content::Position | Content::Cell(_, Kind::Int) => "bigint",
            Content::Cell(_, Kind::Double) => "double precision",
            Content::Cell(_, Kind::Boolean) => "boolean",
            Content::Cell(_, Kind::Timestamp) => dialect.choose("timestamptz", "datetime(6)"),
            Content::Cell(_, Kind::Date) => "date",
        }
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.content, Content::Cell(_, Kind::String))
    }
}

/// All that a table can have, with names in lower case.
fn all_columns(definition: &Definition) -> impl Iterator<Item = Column> {
    let chosen = definition.chosen_fields().count();
    let fields = definition.fields().enumerate().map(move |(number, field)| Column {
        name: field.name.to_lowercase(),
        content: Content::Cell(number, field.kind),
        is_chosen: number < chosen,
        is_record_key: field.attribute == Some(Attribute::Key),
    });
    let [part, position] = definition.source.columns();
    let fixed = [
        (
            part,
            if definition.source == Source::Files { Content::FileName } else { Content::Partition },
        ),
        (position, Content::Position),
        (
            RECORD_COLUMN,
            if definition.format.is_text() { Content::RecordText } else { Content::RecordBytes },
        ),
    ];
    fields.chain(fixed.map(|(name, content)| Column {
        name: name.to_owned(),
        content,
        is_chosen: false,
        is_record_key: false,
    }))
}

/// A new table holds the whole record only if no column is taken out of it.
pub(super) fn new_columns(definition: &Definition) -> Vec<Column> {
    let is_parsed = definition
        .chosen_fields()
        .skip(definition.partition_by.0.len())
        .any(|field| field.attribute.is_none());
    all_columns(definition).filter(|column| !(is_parsed && column.name == RECORD_COLUMN)).collect()
}

/// Those that the table has, by its own spelling. The error is a cause and its cure.
pub(super) fn fitted_columns(
    definition: &Definition,
    existing: &[ExistingColumn],
) -> Result<Vec<Column>, String> {
    let mut columns = Vec::new();
    for column in all_columns(definition) {
        match existing.iter().find(|other| other.name.eq_ignore_ascii_case(&column.name)) {
            Some(other) => {
                let content = match column.content {
                    Content::Cell(number, Kind::String) if other.is_mysql_binary() => {
                        Content::HexCell(number)
                    }
                    Content::Cell(number, Kind::String) if other.data_type == "bit64 unsigned" => {
                        Content::DigitsCell(number)
                    }
                    content => content,
                };
                columns.push(Column { name: other.name.clone(), content, ..column });
            }
            None if column.is_chosen => {
                return Err(format!(
                    "has no column `{}`; add it, or write to another table",
                    column.name
                ));
            }
            None => {}
        }
    }
    let is_filled = |other: &ExistingColumn| columns.iter().any(|column| column.name == other.name);
    match existing.iter().find(|other| other.is_required && !is_filled(other)) {
        Some(other) => Err(format!(
            "needs a value for `{}`; add a --column of that name, or give it a default",
            other.name
        )),
        None if !columns
            .iter()
            .any(|column| column.is_chosen || column.name.eq_ignore_ascii_case(RECORD_COLUMN)) =>
        {
            Err(format!(
                "has no column `{RECORD_COLUMN}`; say what goes into its columns with --column"
            ))
        }
        None => Ok(columns),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::Format;

    fn definition(columns: &str) -> Definition {
        let source = Source::Topic("logs".into());
        let partition_by = Default::default();
        Definition {
            partition_by,
            columns: columns.parse().unwrap(),
            ..Definition::new(source, Format::Json)
        }
        .with_default_columns()
    }

    fn names(columns: Vec<Column>) -> String {
        Vec::from_iter(columns.into_iter().map(|column| column.name)).join(" ")
    }

    #[test]
    fn a_new_table_keeps_the_record_unless_it_is_taken_apart() {
        let origin = "source_key source_timestamp source_partition source_offset";
        assert_eq!(names(new_columns(&definition("ID=@key"))), format!("id {origin} record"));
        assert_eq!(names(new_columns(&definition("n=$.n"))), format!("n {origin}"));
    }

    #[test]
    fn a_table_of_the_user_s_is_filled_as_far_as_it_has_columns() {
        let existing =
            [("N", true), ("source_offset", false), ("note", false)].map(|(name, is_required)| {
                ExistingColumn { name: name.into(), data_type: "text".into(), is_required }
            });
        let fitted = |columns| fitted_columns(&definition(columns), &existing).map(names);
        assert_eq!(fitted("n=$.n").unwrap(), "N source_offset");
        assert!(fitted("n=$.n,m=$.m").unwrap_err().contains("has no column `m`"));
        assert!(fitted("note=$.n").unwrap_err().contains("needs a value for `N`"));
    }
}
