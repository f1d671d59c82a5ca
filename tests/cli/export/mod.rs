//! `linerate export`, and runs whose consumer exports.

mod attributes;
mod copies;
mod files;
mod following;
mod formats;
mod hostile;
mod kills;
mod last_lines;
mod model;
mod odd_files;
mod origins;
mod pipeline;
mod refusals;
mod resuming;
mod sharing;
mod shipping;
mod small_files;
mod times;
mod topic_changes;
mod topics;

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::Value;

use crate::support::Sandbox;

const KEYS: &str =
    "--partition-by 'ts=date($.TimeStamp)' --partition-by 'stackid=$.Properties.StackId'";

/// They fall into two days and three stacks.
fn events(numbers: Range<usize>) -> String {
    let event = |n: usize| {
        let day = 13 + n % 2;
        let stack = n % 3;
        format!(
            "{{\"TimeStamp\":\"2014-01-{day}T06:10:59.97746Z\",\"Properties\":{{\"StackId\":\"Server{stack}\"}},\"n\":{n}}}\n"
        )
    };
    numbers.map(event).collect()
}

#[derive(Debug, Clone, PartialEq)]
struct Row {
    folder: String,
    cells: Vec<String>,
}

impl Sandbox {
    /// Returns what it printed.
    fn export(&self, arguments: &str, exit_code: i32) -> String {
        let output = self.spawn(&format!("export {arguments}")).finish();
        assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The table `t` then has each of the first `count` events once.
    #[track_caller]
    fn assert_exports(&self, inputs: &str, count: usize) {
        self.export(&format!("--to t {KEYS} --input {inputs}"), 0);
        assert_eq!(self.numbers("t"), Vec::from_iter(0..count), "after {inputs}");
        self.counters("t");
    }

    /// The same, for inputs that also have lines which are rejected.
    #[track_caller]
    fn assert_exports_beside_junk(&self, inputs: &str, count: usize) {
        self.assert_exports(&format!("{inputs} --max-rejected 100%"), count);
    }

    fn rename(&self, old: &str, new: &str) {
        std::fs::rename(self.path(old), self.path(new)).unwrap();
    }

    fn append(&self, name: &str, contents: impl AsRef<[u8]>) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(contents.as_ref()).unwrap();
    }

    /// In order of their names.
    fn matching(&self, folder: &str, pattern: &str) -> Vec<PathBuf> {
        let folder = glob::Pattern::escape(self.path(folder).to_str().unwrap());
        glob::glob(&format!("{folder}/{pattern}")).unwrap().map(Result::unwrap).collect()
    }

    fn rows(&self, table: &str) -> Vec<Row> {
        let mut rows = Vec::new();
        for path in self.matching(table, "**/*.parquet") {
            let folder = path.parent().unwrap().strip_prefix(self.path(table)).unwrap();
            let reader = SerializedFileReader::new(File::open(&path).unwrap()).unwrap();
            for row in reader.get_row_iter(None).unwrap() {
                let cells = row.unwrap().into_columns().into_iter().map(|(_, cell)| match cell {
                    Field::Str(text) => text,
                    other => other.to_string(),
                });
                rows.push(Row {
                    folder: folder.to_str().unwrap().to_owned(),
                    cells: cells.collect(),
                });
            }
        }
        rows
    }

    /// Each row's cell with this index.
    fn column(&self, table: &str, index: usize) -> Vec<String> {
        self.rows(table).into_iter().map(|mut row| row.cells.swap_remove(index)).collect()
    }

    fn records(&self, table: &str) -> Vec<String> {
        self.column(table, 0)
    }

    /// The `n` of each event in a table, sorted.
    fn numbers(&self, table: &str) -> Vec<usize> {
        let number = |row: &Row| {
            row.cells[0].rsplit(':').next().unwrap().trim_end_matches('}').parse().unwrap()
        };
        let mut numbers = Vec::from_iter(self.rows(table).iter().map(number));
        numbers.sort_unstable();
        numbers
    }

    fn rejected(&self, table: &str) -> Vec<Value> {
        let files = self.matching(table, "_rejected/*").into_iter();
        let lines = String::from_iter(files.map(|path| std::fs::read_to_string(path).unwrap()));
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The checkpoint's counters, once they are found to agree with the manifests and the files.
    fn counters(&self, table: &str) -> Value {
        let checkpoint: Value =
            serde_json::from_str(&self.read(&format!("{table}/_checkpoint.json"))).unwrap();
        let mut listed = Vec::new();
        let mut rows = 0;
        for path in self.matching(table, "_manifests/*") {
            let manifest: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            for file in manifest["files"].as_array().unwrap() {
                let path = self.path(table).join(file["path"].as_str().unwrap());
                assert_eq!(file["bytes"], path.metadata().unwrap().len());
                rows += file["records"].as_u64().unwrap() as usize;
                listed.push(path);
            }
        }
        listed.sort();
        assert_eq!((listed, rows), (self.matching(table, "**/*.parquet"), self.rows(table).len()));
        let counters = &checkpoint["counters"];
        assert_eq!(
            [&counters["written"], &counters["read"]],
            [rows, rows + self.rejected(table).len()]
        );
        counters.clone()
    }
}

/// Within a folder, each file's or Kafka partition's rows are in the order in which they were read.
fn assert_in_source_order(rows: &[Row]) {
    let mut last = std::collections::HashMap::new();
    for Row { folder, cells } in rows {
        let position: i64 = cells[2].parse().unwrap();
        assert!(last.insert((folder, &cells[1]), position) < Some(position), "{folder}: {cells:?}");
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
