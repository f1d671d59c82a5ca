//! Syslog, as RFC 5424 and RFC 3164 give it and as rsyslog writes it to files.
//!
//! ```text
//! <priority>1 time host app pid msgid [structured data] message
//! <priority>Jan 13 06:10:59 host app[pid]: message
//! ```
//!
//! The second may lack its priority, and may have a time in RFC 3339.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use linerate_json::{JsonPath, Step};

use super::values::Values;
use crate::rejection::{Reason, Rejection};

const STRUCTURED_DATA: &str = "structured_data";
/// In the order that `parse` returns them, and then those that come from the priority.
const NAMES: [&[&str]; 10] = [
    &["priority", "pri"],
    &["time", "timestamp"],
    &["host", "hostname"],
    &["app", "app_name", "appname", "program", "tag"],
    &["pid", "procid"],
    &["msgid"],
    &[STRUCTURED_DATA, "sd"],
    &["message", "msg"],
    &["facility"],
    &["severity"],
];
const TIME: usize = 1;
const DATA: usize = 6;
const FACILITY: usize = 8;
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
/// A sender's clock or zone may put a line this far ahead of its file.
const AHEAD_MAX: SignedDuration = SignedDuration::from_hours(48);

type Parts<'a> = [Option<&'a str>; FACILITY];

#[derive(Clone)]
enum Wanted {
    Part(usize),
    /// An element's id, and a parameter's name.
    Parameter(String, String),
}

#[derive(Clone)]
pub(super) struct Reader {
    wanted: Vec<Wanted>,
}

impl Reader {
    pub(super) fn new(paths: &[&JsonPath]) -> Result<Self, String> {
        let index = |key: &str| {
            NAMES.iter().position(|names| names.contains(&&*key.to_lowercase().replace('-', "_")))
        };
        let wanted = |path: &&JsonPath| {
            let found = match path.steps() {
                [Step::Key(key)] => index(key).map(Wanted::Part),
                [Step::Key(key), Step::Key(id), Step::Key(name)] if index(key) == Some(DATA) => {
                    Some(Wanted::Parameter(id.clone(), name.clone()))
                }
                _ => None,
            };
            found.ok_or_else(|| format!("syslog has no field {path}; give one of {}, or $.{STRUCTURED_DATA}[\"ID\"].NAME", NAMES.map(|names| names[0]).join(", ")))
        };
        Ok(Self { wanted: paths.iter().map(wanted).collect::<Result<_, _>>()? })
    }

    /// `written_by` is in seconds since 1970, and is otherwise now.
    pub(super) fn read(
        &self,
        line: &str,
        written_by: Option<i64>,
        values: &mut Values,
    ) -> Result<(), Rejection> {
        let parts = parse(line).ok_or_else(|| {
            Reason::Malformed.because("it does not start with syslog's time and host")
        })?;
        for (field, wanted) in self.wanted.iter().enumerate() {
            let priority = || parts[0]?.parse::<u8>().ok();
            let made = match *wanted {
                Wanted::Part(TIME) => parts[TIME].map(|time| {
                    Self::dated(time, values.times.zone(), written_by)
                        .unwrap_or_else(|| time.to_owned())
                }),
                Wanted::Part(FACILITY) => priority().map(|priority| (priority / 8).to_string()),
                Wanted::Part(part) if part > FACILITY => {
                    priority().map(|priority| (priority % 8).to_string())
                }
                Wanted::Part(part) => {
                    parts[part].inspect(|text| values.set(field, text));
                    None
                }
                Wanted::Parameter(ref id, ref name) => {
                    parts[DATA].and_then(|data| parameter(data, id, name))
                }
            };
            made.inspect(|text| values.set(field, text));
        }
        Ok(())
    }

    /// A time without a year gets the latest that does not put it after its writing.
    fn dated(time: &str, zone: &TimeZone, written_by: Option<i64>) -> Option<String> {
        let mut words = time.split([' ', ':']).filter(|word| !word.is_empty());
        let month =
            words.next().and_then(|name| MONTHS.iter().position(|month| *month == name))? as i8 + 1;
        let [day, hour, minute] = [(); 3].map(|()| words.next()?.parse().ok());
        let second = words.next()?.parse::<f64>().ok()?;
        let latest = written_by
            .map_or(Some(Timestamp::now()), |seconds| Timestamp::from_second(seconds).ok())?
            .checked_add(AHEAD_MAX)
            .ok()?;
        let in_year = |year| {
            let time = DateTime::new(
                year,
                month,
                day?,
                hour?,
                minute?,
                (second as i8).min(59),
                (second.fract() * 1e6).round() as i32 * 1000,
            )
            .ok()?;
            zone.to_timestamp(time).ok().filter(|time| *time <= latest)
        };
        // February 29th may be eight years back.
        let year = zone.to_datetime(latest).year();
        (year - 8..=year).rev().find_map(in_year).map(|time| time.to_string())
    }
}

pub(super) fn parse(line: &str) -> Option<Parts<'_>> {
    let (priority, rest) = match line.strip_prefix('<') {
        Some(rest) => rest
            .split_once('>')
            .filter(|(digits, _)| digits.parse::<u8>().is_ok_and(|priority| priority < 192))
            .map(|(digits, rest)| (Some(digits), rest))?,
        None => (None, line),
    };
    let mut parts = rest.strip_prefix("1 ").map_or_else(|| traditional(rest), structured)?;
    parts[0] = priority;
    Some(parts)
}

fn structured(text: &str) -> Option<Parts<'_>> {
    let mut words = text.splitn(6, ' ');
    let [time, host, app, pid, msgid] = [(); 5].map(|()| words.next().filter(|word| *word != "-"));
    let rest = words.next()?;
    let (data, rest) =
        rest.split_at(if rest.starts_with('-') { 1 } else { walk(rest, |_, _, _| ())? });
    let message = if rest.is_empty() {
        None
    } else {
        Some(rest.strip_prefix(' ')?.trim_start_matches('\u{feff}'))
    };
    Some([None, time, host, app, pid, msgid, Some(data).filter(|data| *data != "-"), message])
}

fn traditional(text: &str) -> Option<Parts<'_>> {
    let time_end = match text.as_bytes() {
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..] => text.find(' ')?,
        [_, _, _, b' ', ..] if MONTHS.iter().any(|month| text.starts_with(month)) => {
            let colon = text.find(':').filter(|at| *at <= "Jan 13 06".len())?;
            colon + text[colon..].find(' ')?
        }
        _ => return None,
    };
    let time = &text[..time_end];
    let rest = &text[time_end + 1..];
    // A message from the same host may not name it.
    let (host, rest) = match rest.split_once(' ').unwrap_or((rest, "")) {
        (first, _) if first.ends_with(':') && !first.ends_with("::") => (None, rest),
        (host, rest) => (Some(host), rest),
    };
    // For a message that came in the other form, rsyslog writes no colon.
    let (tag, message) = rest.split_once([':', ' ']).unwrap_or((rest, ""));
    let has_colon = rest[tag.len()..].starts_with(':');
    let message = if has_colon { message.strip_prefix(' ').unwrap_or(message) } else { message };
    let (app, pid, message) = match tag
        .strip_suffix(']')
        .and_then(|tag| tag.rsplit_once('['))
        .filter(|(app, _)| !app.is_empty())
    {
        Some((app, pid)) => (Some(app), Some(pid), message),
        None if has_colon && !tag.is_empty() => (Some(tag), None, message),
        None => (None, None, rest),
    };
    Some([None, Some(time), host, app, pid, None, None, Some(message)])
}

/// Gives `visit` each element's id with each parameter's name and escaped value. Returns where the elements end.
fn walk<'a>(text: &'a str, mut visit: impl FnMut(&'a str, &'a str, &'a str)) -> Option<usize> {
    let mut rest = text;
    while let Some(element) = rest.strip_prefix('[') {
        let id;
        (id, rest) = element.split_at(element.find([' ', ']'])?);
        while let Some(parameter) = rest.strip_prefix(' ') {
            let (name, value) = parameter.split_once("=\"")?;
            let mut is_escaped = false;
            let end = value.find(|c| {
                let is_end = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                is_end
            })?;
            visit(id, name, &value[..end]);
            rest = &value[end + 1..];
        }
        rest = rest.strip_prefix(']')?;
    }
    Some(text.len() - rest.len()).filter(|length| *length > 0)
}

fn parameter(data: &str, id: &str, name: &str) -> Option<String> {
    let mut found = None;
    walk(data, |own_id, own_name, value| {
        found = found.or(((own_id, own_name) == (id, name)).then_some(value))
    });
    Some(
        Vec::from_iter(
            found?.split(r"\\").map(|piece| piece.replace("\\\"", "\"").replace("\\]", "]")),
        )
        .join(r"\"),
    )
}
