//! How a checkpoint stores a definition: as two keys. Every format of plain lines is `apache` in
//! `definition`, and `layout` tells them apart.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::definition::{Definition, Fields, Format, Source};

#[derive(Serialize, Deserialize)]
struct Keys {
    definition: StoredDefinition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    layout: Option<Layout>,
}

#[derive(Serialize, Deserialize)]
struct StoredDefinition {
    source: Source,
    format: Format,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    partition_by: Fields,
    columns: Fields,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Layout {
    LogFormat(String),
    /// With its zone.
    Syslog(Option<String>),
    /// With its pattern.
    Text(Option<String>),
}

pub(super) fn serialize<S: Serializer>(
    definition: &Definition,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let Definition {
        source,
        format,
        log_format,
        pattern,
        syslog_zone,
        message,
        partition_by,
        columns,
    } = definition.clone();
    let layout = match format {
        Format::Syslog => Some(Layout::Syslog(syslog_zone)),
        Format::Text => Some(Layout::Text(pattern)),
        _ => log_format.map(Layout::LogFormat),
    };
    let format = if format.is_plain_lines() { Format::Apache } else { format };
    let definition = StoredDefinition { source, format, message, partition_by, columns };
    Keys { definition, layout }.serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Definition, D::Error> {
    let Keys { definition, layout } = Keys::deserialize(deserializer)?;
    let StoredDefinition { source, format, message, partition_by, columns } = definition;
    let plain = Definition { message, partition_by, columns, ..Definition::new(source, format) };
    Ok(match layout {
        None => plain,
        Some(Layout::LogFormat(text)) => Definition { log_format: Some(text), ..plain },
        Some(Layout::Syslog(syslog_zone)) => {
            Definition { format: Format::Syslog, syslog_zone, ..plain }
        }
        Some(Layout::Text(pattern)) => Definition { format: Format::Text, pattern, ..plain },
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_layout_reads_as_its_format_and_is_written_as_it_was() {
        for (layout, format) in [
            (json!({"log_format": "%h"}), Format::Apache),
            (json!({"syslog": null}), Format::Syslog),
            (json!({"syslog": "Europe/Paris"}), Format::Syslog),
            (json!({"text": null}), Format::Text),
            (json!({"text": "(?<a>.)"}), Format::Text),
        ] {
            let none = json!(Fields::default());
            let definition = json!({"source": "files", "format": "apache", "partition_by": none, "columns": none});
            let stored: Value = json!({"definition": definition, "layout": layout});
            let read = deserialize(&stored).unwrap();
            assert_eq!(read.format, format);
            assert_eq!(serialize(&read, serde_json::value::Serializer).unwrap(), stored);
        }
    }
}
