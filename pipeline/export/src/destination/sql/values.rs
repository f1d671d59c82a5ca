//! Buffered rows as a database's values, for `COPY` and for `INSERT`.

use std::io::{Result, Write};

use super::columns::Content;
use crate::cell::Cell;
use crate::database::{Connection, Dialect};
use crate::definition::{Definition, Kind};
use crate::destination::pages::PlainPages;
use crate::destination::rows::{Origin, Rows, Span};
use crate::time::{self, DAY_US};

/// A statement ends with the row that takes it past this.
const STATEMENT_BYTES: usize = 256 << 10;
const IN_MEMORY: &str = "a vector takes any write";

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) origin: Origin,
    pub(super) file_name: Option<&'a str>,
    pub(super) record: &'a [u8],
    pub(super) is_tombstone: bool,
    cells: &'a [Cell<Span>],
    texts: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value<'a> {
    /// It is UTF-8.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    /// Bytes, as their digits.
    Hex(&'a [u8]),
    Int(i64),
    Unsigned(u64),
    /// By its bits, so that it can be a key.
    Double(u64),
    Microseconds(i64),
    Day(i32),
}

impl<'a> Row<'a> {
    /// `file_names` is empty if the source is a topic.
    pub(super) fn all_of(rows: &'a Rows, file_names: &'a [String]) -> Vec<Self> {
        let width = rows.cells.len() / rows.positions.len().max(1);
        let both = rows.origins().zip(PlainPages::records(&rows.records)).enumerate();
        let mut all = Vec::from_iter(both.map(|(number, (origin, record))| Self {
            origin,
            file_name: file_names.get(origin.part as usize).map(String::as_str),
            record,
            is_tombstone: false,
            cells: &rows.cells[number * width..][..width],
            texts: &rows.texts,
        }));
        rows.tombstones.iter().for_each(|number| all[*number].is_tombstone = true);
        all
    }

    /// Each field's value, for a rejected record.
    pub(super) fn exact_texts(&self, definition: &Definition) -> Vec<Option<String>> {
        let text = |span: Span| str::from_utf8(&self.texts[span.range()]).expect("a cell is text");
        let fields = definition.fields().zip(self.cells);
        fields.map(|(field, cell)| cell.map(text).exact_text(field.kind)).collect()
    }

    /// `None` is null.
    #[inline]
    pub(super) fn value(&self, content: Content) -> Option<Value<'a>> {
        Some(match content {
            Content::RecordText => Value::Text(self.record),
            Content::RecordBytes => Value::Bytes(self.record),
            Content::FileName => Value::Text(self.file_name?.as_bytes()),
            Content::Partition => Value::Int(self.origin.part.into()),
            Content::Position => Value::Int(self.origin.position),
            Content::HexCell(number) => match self.value(Content::Cell(number, Kind::String))? {
                Value::Text([b'\\', b'x', digits @ ..])
                    if digits.len() % 2 == 0 && digits.iter().all(u8::is_ascii_hexdigit) =>
                {
                    Value::Hex(digits)
                }
                other => other,
            },
            Content::DigitsCell(number) => match self.value(Content::Cell(number, Kind::String))? {
                text @ Value::Text(digits) => {
                    String::from_utf8_lossy(digits).parse().map_or(text, Value::Unsigned)
                }
                other => other,
            },
            Content::Cell(number, kind) => match self.cells[number] {
                Cell::Null => return None,
                Cell::Text(span) => Value::Text(&self.texts[span.range()]),
                Cell::Int(time_us) if kind == Kind::Timestamp => Value::Microseconds(time_us),
                Cell::Int(number) => Value::Int(number),
                Cell::Double(number) => Value::Double(number.to_bits()),
                Cell::Boolean(truth) => Value::Int(truth.into()),
                Cell::Day(day) => Value::Day(day),
            },
        })
    }
}

impl Value<'_> {
    /// In the text format of `COPY`, so that the server converts it to whatever type its column has.
    #[inline]
    pub(super) fn write_for_copy(self, output: &mut Vec<u8>) {
        match self {
            Self::Text(text) => {
                // Without an early exit, this is compiled to vector instructions.
                if !text.iter().fold(false, |found, byte| found | (*byte == b'\\') | (*byte < b' '))
                {
                    return output.extend_from_slice(text);
                }
                for byte in text {
                    match byte {
                        b'\\' => output.extend_from_slice(b"\\\\"),
                        b'\t' => output.extend_from_slice(b"\\t"),
                        b'\n' => output.extend_from_slice(b"\\n"),
                        b'\r' => output.extend_from_slice(b"\\r"),
                        other => output.push(*other),
                    }
                }
            }
            Self::Bytes(bytes) => write!(output, "\\\\x{}", hex::encode(bytes)).expect(IN_MEMORY),
            Self::Hex(digits) => output.extend(br"\\x".iter().chain(digits)),
            Self::Int(number) => {
                output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes())
            }
            Self::Unsigned(number) => write!(output, "{number}").expect(IN_MEMORY),
            Self::Double(bits) => write!(output, "{:?}", f64::from_bits(bits)).expect(IN_MEMORY),
            Self::Day(day) => write_day(day, output),
            Self::Microseconds(time_us) => {
                write_day(time_us.div_euclid(DAY_US) as i32, output);
                let seconds = time_us.rem_euclid(DAY_US) / 1_000_000;
                let fraction = time_us.rem_euclid(1_000_000);
                write_digits::<2>(b" ", seconds / 3600, output);
                write_digits::<2>(b":", seconds / 60 % 60, output);
                write_digits::<2>(b":", seconds % 60, output);
                if fraction > 0 {
                    write_digits::<6>(b".", fraction, output);
                }
            }
        }
    }

    /// PostgreSQL converts a quoted value to any type. MySQL would compare a quoted integer as a double.
    pub(super) fn literal(self, connection: &dyn Connection) -> String {
        match (self, connection.dialect()) {
            (Self::Text(text), _) => connection.literal(&String::from_utf8_lossy(text)),
            (Self::Bytes(bytes), Dialect::Postgres) => {
                connection.literal(&format!("\\x{}", hex::encode(bytes)))
            }
            (Self::Bytes(bytes), Dialect::Mysql) => format!("X'{}'", hex::encode(bytes)),
            (Self::Hex(digits), _) => format!("X'{}'", String::from_utf8_lossy(digits)),
            (Self::Int(number), Dialect::Mysql) => number.to_string(),
            (Self::Unsigned(number), _) => number.to_string(),
            _ => {
                let mut text = Vec::new();
                self.write_for_copy(&mut text);
                connection.literal(&String::from_utf8_lossy(&text))
            }
        }
    }
}

/// In ASCII, which a database of any encoding takes.
pub(super) fn json_literal(connection: &dyn Connection, json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => ascii.push(byte.into()),
            None => ascii += &format!("\\u{unit:04x}"),
        }
    }
    connection.literal(&ascii)
}

/// Runs as many statements as it takes to list all `items` between `start` and `end`.
pub(super) fn execute_lists<T>(
    connection: &mut dyn Connection,
    [start, end]: [&str; 2],
    items: &[T],
    text_of: impl Fn(&dyn Connection, &T) -> String,
) -> Result<()> {
    let mut list = String::new();
    for (number, item) in items.iter().enumerate() {
        list += &text_of(connection, item);
        if list.len() < STATEMENT_BYTES && number + 1 < items.len() {
            list.push(',');
        } else {
            connection.execute(&format!("{start}{list}{end}"))?;
            list.clear();
        }
    }
    Ok(())
}

fn write_day(day: i32, output: &mut Vec<u8>) {
    let date = time::date(day);
    write_digits::<4>(b"", date.year().into(), output);
    write_digits::<2>(b"-", date.month().into(), output);
    write_digits::<2>(b"-", date.day().into(), output);
}

/// With zeros in front. `write!` would take most of a row's time.
#[inline]
fn write_digits<const COUNT: usize>(before: &[u8], mut number: i64, output: &mut Vec<u8>) {
    let mut digits = [0; COUNT];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    output.extend_from_slice(before);
    output.extend_from_slice(&digits);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_can_end_its_column_or_its_row() {
        for (value, expected) in [
            (Value::Text("a\tb\r\n\\.\né\\N".as_bytes()), r"a\tb\r\n\\.\né\\N"),
            (Value::Bytes(b"\0\n"), r"\\x000a"),
            (Value::Double(1e300_f64.to_bits()), "1e300"),
            (Value::Day(-719_162), "0001-01-01"),
            (Value::Microseconds(-1), "1969-12-31 23:59:59.999999"),
            (Value::Microseconds(253_402_300_799_000_000), "9999-12-31 23:59:59"),
        ] {
            let mut output = Vec::new();
            value.write_for_copy(&mut output);
            assert_eq!(String::from_utf8(output).unwrap(), expected);
        }
    }
}
