//! Finds a layout's fields in a line. A value ends where the text after it begins.

use std::borrow::Cow;
use std::net::Ipv6Addr;
use std::ops::Range;

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use linerate_json::JsonPath;

use super::layout::{Escapes, Field, Layout, canonical};
use super::{apache, nginx};
use crate::format::apache::{NAMES, request_parts};
use crate::format::escapes::unescape;
use crate::format::values::Values;
use crate::rejection::{Reason, Rejection};

const REQUEST_PARTS: [&str; 3] = ["method", "path", "protocol"];
/// These may follow a path with nothing between, since they begin with `?` or are empty.
const AFTER_A_PATH: [&str; 2] = ["query", "is_args"];
/// A line in which one of these is no number has been cut, or has another layout.
const NUMBERS: [&str; 11] = [
    "status",
    "bytes",
    "port",
    "remote_port",
    "local_port",
    "pid",
    "request_length",
    "request_time",
    "duration_s",
    "duration_ms",
    "duration_us",
];

/// A field's number in the layout, and for a request which of its parts.
#[derive(Clone)]
struct Wanted(usize, Option<usize>);

#[derive(Clone)]
pub(crate) struct Reader {
    layout: Layout,
    wanted: Vec<Wanted>,
    /// Of the current line, by field.
    spans: Vec<Range<usize>>,
}

impl Reader {
    pub(crate) fn new(format: &str, paths: &[&JsonPath]) -> Result<Self, String> {
        let layout = if format.contains('$') && !format.contains("%{") {
            nginx::parse(format)
        } else {
            apache::parse(format)?
        };
        if layout.fields.is_empty() {
            return Err("--log-format has no field like %h or $remote_addr; give the format itself, in single quotes for the shell, or --format apache for `common` and `combined`".to_owned());
        }
        let is_joined = |pair: &&[Field]| {
            pair[0].after.is_empty() && !AFTER_A_PATH.contains(&&*pair[1].names[0])
        };
        if let Some([one, other]) = layout.fields.windows(2).find(is_joined) {
            return Err(format!(
                "in --log-format, nothing parts `{}` from `{}`; write the two as one field",
                one.names[0], other.names[0]
            ));
        }
        let wanted = paths.iter().map(|path| resolve(&layout, path)).collect::<Result<_, _>>()?;
        Ok(Self { layout, wanted, spans: Vec::new() })
    }

    pub(crate) fn read(&mut self, line: &str, values: &mut Values) -> Result<(), Rejection> {
        self.split(line)?;
        for (number, Wanted(field, part)) in self.wanted.iter().enumerate() {
            let text = &line[self.spans[*field].clone()];
            let text = part.map_or(text, |part| request_parts(text)[part]);
            let own = &self.layout.fields[*field];
            let value = match self.layout.escapes {
                _ if own.names[0] == "time" && own.time_format.is_some() => {
                    self.time(*field, line, values.times.zone()).into()
                }
                // Such an nginx writes nothing for a variable without a value.
                Escapes::Json | Escapes::None if text.is_empty() => continue,
                Escapes::Json if text == "-" && part.is_none() => text.into(),
                _ if text == "-" => continue,
                Escapes::Usual if text == "\"\"" && own.names[0] == "user" => "".into(),
                Escapes::Usual => unescape(text),
                Escapes::Json if text.contains('\\') => {
                    serde_json::from_str::<String>(&format!("\"{text}\""))
                        .map_or(text.into(), Cow::from)
                }
                Escapes::Json | Escapes::None => text.into(),
            };
            values.set(number, &value);
        }
        Ok(())
    }

    fn split(&mut self, line: &str) -> Result<(), Rejection> {
        let Layout { before, fields, escapes } = &self.layout;
        let mut at = line.starts_with(before).then_some(before.len()).ok_or_else(|| {
            Reason::Malformed.because(format!("it does not start with `{before}`"))
        })?;
        self.spans.clear();
        for (number, field) in fields.iter().enumerate() {
            let rest = &line[at..];
            let name = &*field.names[0];
            let length = match &fields[number..] {
                [last] => rest.strip_suffix(&last.after).map(str::len).filter(|_| {
                    *escapes == Escapes::None
                        || !last.after.starts_with('"')
                        || value_length(rest, last, *escapes) == Some(rest.len() - last.after.len())
                }),
                _ if !field.after.is_empty() => value_length(rest, field, *escapes),
                _ if name == "is_args" => Some(usize::from(rest.starts_with('?'))),
                later => {
                    let end = later
                        .iter()
                        .find(|field| !field.after.is_empty())
                        .map_or(Some(rest.len()), |last| value_length(rest, last, *escapes));
                    end.map(|end| rest[..end].find('?').unwrap_or(end))
                }
            };
            let length = length.ok_or_else(|| {
                Reason::Malformed.because(format!(
                    "its `{name}` is not followed by `{}`, as in --log-format",
                    field.after
                ))
            })?;
            let is_number = match &rest[..length] {
                "" => *escapes != Escapes::Usual,
                value => value.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.')),
            };
            if !is_number && NUMBERS.contains(&name) {
                return Err(Reason::Malformed.because(format!(
                    "its `{name}` is no number, so it is not as in --log-format"
                )));
            }
            self.spans.push(at..at + length);
            at += length + field.after.len();
        }
        Ok(())
    }

    /// As RFC 3339, with the fraction and the zone that other fields may have. A time that does not
    /// fit its format stays as it is.
    fn time(&self, field: usize, line: &str, local: &TimeZone) -> String {
        let named = |name: &str| {
            self.layout
                .fields
                .iter()
                .position(|field| field.names[0] == name)
                .map(|at| &line[self.spans[at].clone()])
        };
        let text = &line[self.spans[field].clone()];
        let format = self.layout.fields[field].time_format.as_deref().unwrap_or_default();
        let parsed = match named("zone") {
            Some(zone) => BrokenDownTime::parse(format!("{format} %z"), format!("{text} {zone}")),
            None => BrokenDownTime::parse(format, text),
        };
        let time = parsed.and_then(|time| {
            time.to_timestamp().or_else(|_| local.to_timestamp(time.to_datetime()?))
        });
        let fraction = named("usec_frac")
            .or(named("msec_frac"))
            .map(|digits| format!(".{digits}"))
            .unwrap_or_default();
        time.map_or_else(
            |_| text.to_owned(),
            |time| format!("{}{fraction}Z", time.strftime("%Y-%m-%dT%H:%M:%S")),
        )
    }
}

/// A value without quotes may still have spaces: a time, a request, or a list like `0.1, 0.2 : 0.3`.
fn value_length(
    text: &str,
    Field { after, spaces, .. }: &Field,
    escapes: Escapes,
) -> Option<usize> {
    if after == ":"
        && let Some(length) = ipv6_length(text)
    {
        return Some(length);
    }
    let bytes = text.as_bytes();
    let is_escaped = |at: usize| {
        escapes != Escapes::None
            && bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1
    };
    let is_in_list = |at: usize| {
        after == " "
            && (bytes[..at].ends_with(b",")
                || bytes[..at].ends_with(b" :")
                || bytes[at..].starts_with(b" : "))
    };
    let ends = memchr::memchr_iter(after.as_bytes()[0], bytes)
        .filter(|at| bytes[*at..].starts_with(after.as_bytes()));
    let mut ends =
        ends.filter(|at| !(after.starts_with('"') && is_escaped(*at) || is_in_list(*at)));
    ends.nth(if after == " " && !text.starts_with("- ") { *spaces } else { 0 })
}

/// Of an IPv6 address, in brackets or not, that a colon follows.
fn ipv6_length(text: &str) -> Option<usize> {
    let end = text.find(|letter: char| !letter.is_ascii_hexdigit() && !":.[]".contains(letter));
    let mut colons = text[..end.unwrap_or(text.len())].rmatch_indices(':').map(|(at, _)| at);
    colons.find(|at| text[..*at].trim_matches(['[', ']']).parse::<Ipv6Addr>().is_ok())
}

fn resolve(layout: &Layout, path: &JsonPath) -> Result<Wanted, String> {
    let key = canonical(path.only_key().unwrap_or_default());
    let common = NAMES.iter().find(|names| names.contains(&&*key)).map_or(&*key, |names| names[0]);
    let position = |name: &str| {
        layout.fields.iter().position(|field| field.names.iter().any(|own| own == name))
    };
    let in_request = || {
        Some(Wanted(
            position("request")?,
            Some(REQUEST_PARTS.iter().position(|part| *part == common)?),
        ))
    };
    let forwarded = || position("x_forwarded_for").filter(|_| common == "host");
    let own = position(&key).or_else(|| position(common)).or_else(forwarded);
    own.map(|field| Wanted(field, None)).or_else(in_request).ok_or_else(|| {
        let parts = REQUEST_PARTS.into_iter().filter(|_| position("request").is_some());
        let all = Vec::from_iter(layout.fields.iter().map(|field| &*field.names[0]).chain(parts));
        format!("--log-format has no field {path}; give one of {}", all.join(", "))
    })
}
