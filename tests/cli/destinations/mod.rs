//! What an export's exit status promises, and how it treats its destination.

mod outcome;
mod retrying;
#[cfg(feature = "s3")]
mod s3;
mod several_topics;
#[cfg(any(feature = "mysql", feature = "postgres"))]
mod trust;

use std::fs::File;
use std::ops::Range;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::support::Sandbox;

fn records(numbers: Range<i64>) -> String {
    numbers.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}

/// Returns all that it printed.
#[track_caller]
fn export(sandbox: &Sandbox, arguments: &str, exit_code: i32) -> String {
    let output = sandbox.spawn(&format!("export --column n=$.n:int {arguments}")).finish();
    assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn send(sandbox: &Sandbox, address: &str, topic: &str, lines: &str) {
    sandbox.write("payloads", lines);
    let flags = format!("--records {} --payload-file payloads --rate max", lines.lines().count());
    let place = format!("--brokers {address} --topic {topic} --partitions 1 --producers 1");
    sandbox.run(&format!("produce {place} {flags}"), "sent", 0);
}

/// The values of `column` in a table without partitions, sorted. Nulls are left out.
fn integers(sandbox: &Sandbox, table: &str, column: &str) -> Vec<i64> {
    let mut values = Vec::new();
    for entry in sandbox.path(table).read_dir().into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.extension() == Some("parquet".as_ref()) {
            for row in SerializedFileReader::new(File::open(path).unwrap())
                .unwrap()
                .get_row_iter(None)
                .unwrap()
            {
                values.extend(row.unwrap().get_column_iter().filter_map(
                    |(name, cell)| match cell {
                        Field::Long(value) | Field::TimestampMicros(value) if name == column => {
                            Some(*value)
                        }
                        _ => None,
                    },
                ));
            }
        }
    }
    values.sort_unstable();
    values
}
