//! Reads nginx's `log_format`.

use regex::Regex;

use super::layout::{Escapes, Layout};

/// Each variable also keeps its own name.
const COMMON_NAMES: [(&str, &str); 19] = [
    ("remote_addr", "host"),
    ("remote_user", "user"),
    ("time_local", "time"),
    ("time_iso8601", "time"),
    ("msec", "time"),
    ("request_method", "method"),
    ("request_uri", "path"),
    ("uri", "path"),
    ("server_protocol", "protocol"),
    ("body_bytes_sent", "bytes"),
    ("bytes_sent", "bytes"),
    ("http_referer", "referer"),
    ("http_user_agent", "agent"),
    ("server_name", "vhost"),
    ("http_host", "vhost"),
    ("server_port", "port"),
    ("args", "query"),
    ("query_string", "query"),
    ("http_x_forwarded_for", "x_forwarded_for"),
];

/// `text` is the format, or the whole directive, whose format is in one or more quoted pieces.
pub(super) fn parse(text: &str) -> Layout {
    let [directive, pieces, parts] = [
        r"(?s)^\s*(?:log_format\s+\S+\s+(?:escape=(\w+)\s+)?|escape=(\w+)\s+)(.*?)[\s;]*$",
        r#"(?s)'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|#[^\n]*()|([^\s'"]+)"#,
        r"(?s)\$\{?(\w+)|\\.|.",
    ]
    .map(|pattern| Regex::new(pattern).expect("it is valid"));
    let mut layout = Layout::default();
    let found = directive.captures(text);
    layout.escapes = match found
        .as_ref()
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|name| name.as_str())
    {
        Some("json") => Escapes::Json,
        Some("none") => Escapes::None,
        _ => Escapes::Usual,
    };
    let rest = found.as_ref().map_or(text, |found| &found[3]);
    let format =
        match text.trim_start().starts_with("log_format") || rest.trim_start().starts_with('\'') {
            true => pieces
                .captures_iter(rest.trim_end_matches(';'))
                .map(|piece| piece.extract::<1>().1[0])
                .collect(),
            false => rest.to_owned(),
        };
    let mut is_in_braces = false;
    for part in parts.captures_iter(&format) {
        match (part.get(1).map(|name| name.as_str()), &part[0]) {
            // The common name `host` is the client's.
            (Some("host"), _) => _ = layout.push_field(&["vhost"]),
            (Some(name), _) => {
                let common = COMMON_NAMES
                    .iter()
                    .filter(|(variable, _)| *variable == name)
                    .map(|(_, common)| *common);
                layout.push_field(&Vec::from_iter(common.chain([name])));
            }
            (None, "}") if is_in_braces => {}
            (None, "\\t") => layout.push_text("\t"),
            (None, escaped @ ("\\\"" | "\\'" | "\\\\")) => layout.push_text(&escaped[1..]),
            (None, plain) => layout.push_text(plain),
        }
        is_in_braces = part[0].starts_with("${");
    }
    layout
}
