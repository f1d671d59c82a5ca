//! Reads Apache's `LogFormat`.

use regex::Regex;

use super::layout::{Layout, canonical};

const LETTERS: [(&str, &[&str]); 29] = [
    ("a", &["host", "client_ip"]),
    ("A", &["local_ip"]),
    ("b", &["bytes"]),
    ("B", &["bytes"]),
    ("D", &["duration_us"]),
    ("f", &["filename"]),
    ("h", &["host"]),
    ("H", &["protocol"]),
    ("I", &["bytes_received"]),
    ("k", &["keepalive_requests"]),
    ("l", &["ident"]),
    ("L", &["log_id"]),
    ("m", &["method"]),
    ("O", &["bytes", "bytes_sent"]),
    ("p", &["port"]),
    ("P", &["pid"]),
    ("q", &["query"]),
    ("r", &["request"]),
    ("R", &["handler"]),
    ("s", &["status"]),
    ("S", &["bytes_transferred"]),
    ("T", &["duration_s"]),
    ("u", &["user"]),
    ("U", &["path"]),
    ("v", &["vhost"]),
    ("V", &["vhost", "canonical_vhost"]),
    ("X", &["connection_status"]),
    ("^FB", &["first_byte_us"]),
    ("t", &["time"]),
];

/// `text` is the format, or the whole directive.
pub(super) fn parse(text: &str) -> Result<Layout, String> {
    let [directive, parts] = [
        r#"(?is)^\s*(?:LogFormat\s+|CustomLog\s+\S+\s+(?:\\\s+)?)?"((?:[^"\\]|\\.)*)"(?:\s+[\w-]+)?\s*$"#,
        r"(?s)%[!\d,<>]*(?:\{([^}]*)\})?[<>]?(\^..|.|$)|\\\r?\n|\\.|[^%]",
    ]
    .map(|pattern| Regex::new(pattern).expect("it is valid"));
    let text = directive.captures(text).map_or(text, |found| found.extract::<1>().1[0]);
    let mut layout = Layout::default();
    for part in parts.captures_iter(text) {
        let argument = part.get(1).map(|found| found.as_str());
        let letter = part.get(2).map(|found| found.as_str());
        match (letter, argument) {
            (None | Some("%"), _) => layout.push_text(match &part[0] {
                "%%" => "%",
                "\\t" => "\t",
                "\\\n" | "\\\r\n" | "\\n" => "",
                escaped @ ("\\\"" | "\\\\") => &escaped[1..],
                plain => plain,
            }),
            (Some("t"), None) => {
                layout.push_text("[");
                layout.push_field(&["time"]);
                layout.push_text("]");
            }
            (Some("t"), Some(format)) => push_time(&mut layout, format),
            (Some("T"), Some(unit)) => _ = layout.push_field(&[&format!("duration_{unit}")]),
            (Some("i"), Some(header)) => _ = layout.push_field(&header_names(&canonical(header))),
            (Some("o"), Some(header)) => _ = layout.push_field(&[&format!("response_{header}")]),
            (Some("C"), Some(cookie)) => _ = layout.push_field(&[&format!("cookie_{cookie}")]),
            (Some("p"), Some(end @ ("remote" | "local"))) => {
                _ = layout.push_field(&[&format!("{end}_port")])
            }
            (Some("e" | "n" | "x" | "^ti" | "^to"), Some(name)) => _ = layout.push_field(&[name]),
            (Some(letter), _) => {
                let known = LETTERS.iter().find(|(known, _)| *known == letter);
                layout.push_field(known.ok_or_else(|| format!("--log-format has `{}`, which linerate does not know; write it as %{{name}}e", &part[0]))?.1);
            }
        }
    }
    Ok(layout)
}

fn header_names(header: &str) -> Vec<&str> {
    match header {
        "user_agent" => vec!["agent"],
        "host" => vec!["host_header", "vhost"],
        header => vec![header],
    }
}

fn push_time(layout: &mut Layout, format: &str) {
    match format.trim_start_matches("begin:").trim_start_matches("end:") {
        "sec" | "msec" | "usec" => _ = layout.push_field(&["time"]),
        fraction @ ("msec_frac" | "usec_frac") => _ = layout.push_field(&[fraction]),
        zone @ "%z" => _ = layout.push_field(&["zone"]).time_format.insert(zone.to_owned()),
        format => {
            let field = layout.push_field(&["time"]);
            field.spaces = format.matches(' ').count();
            field.time_format = Some(format.to_owned());
        }
    }
}
