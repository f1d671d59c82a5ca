//! Apache's common and combined log formats, which are also nginx's default.
//!
//! ```text
//! [vhost:port] host ident user [time] "method path protocol" status bytes "referer" "agent"
//! ```

use std::net::IpAddr;

use linerate_json::JsonPath;
use memchr::{memchr_iter, memrchr_iter};

use super::escapes::unescape;
use super::values::Values;
use crate::rejection::{Reason, Rejection};

/// The fields in the order that `parse` returns them, each with its other spellings.
pub(super) const NAMES: [&[&str]; 14] = [
    &["host", "client", "ip", "remote_addr"],
    &["ident"],
    &["user", "remote_user"],
    &["time", "timestamp"],
    &["request"],
    &["method"],
    &["path", "url", "uri"],
    &["protocol"],
    &["status"],
    &["bytes", "size"],
    &["referer", "referrer"],
    &["agent", "user_agent"],
    &["vhost", "server_name"],
    &["port", "server_port"],
];

#[derive(Clone)]
pub(super) struct Reader {
    /// For each field, its index in `NAMES`.
    wanted: Vec<usize>,
}

impl Reader {
    pub(super) fn new(paths: &[&JsonPath]) -> Result<Self, String> {
        let index_of = |path: &&JsonPath| {
            let key = path.only_key().unwrap_or_default().to_lowercase().replace('-', "_");
            NAMES.iter().position(|names| names.contains(&key.as_str())).ok_or_else(|| {
                let all = NAMES.map(|names| names[0]).join(", ");
                format!("an Apache log has no field {path}; give one of {all}")
            })
        };
        Ok(Self { wanted: paths.iter().map(index_of).collect::<Result<_, _>>()? })
    }

    pub(super) fn read(&self, line: &str, values: &mut Values) -> Result<(), Rejection> {
        let parts = parse(line).map_err(|detail| Reason::Malformed.because(detail))?;
        for (field, index) in self.wanted.iter().enumerate() {
            if parts[*index] != "-" {
                values.set(field, &unescape(parts[*index]));
            }
        }
        Ok(())
    }
}

/// A missing part is `-`, as in the log itself.
pub(super) fn parse(line: &str) -> Result<[&str; NAMES.len()], &'static str> {
    // Setting up a search for several bytes would take longer than these searches for one.
    let time_end = memchr_iter(b']', line.as_bytes()).find(|at| line[*at..].starts_with("] \""));
    let (front, rest) = line.split_at(time_end.ok_or("it has no [time] and \"request\"")?);
    let bracket = memrchr_iter(b'[', front.as_bytes()).find(|at| front[..*at].ends_with(' '));
    let bracket = bracket.ok_or("it has no [time]")?;
    let who = &front[..bracket - 1];
    let time = &front[bracket + 1..];
    let [vhost, port, host, ident, user] =
        who_asked(who).ok_or("it does not start with a host, an ident and a user")?;
    let (request, rest) = quoted(&rest[2..]).ok_or("its request is cut off")?;
    let mut words = rest.splitn(3, ' ');
    let mut number = || {
        let is_number = |word: &&str| *word == "-" || word.parse::<u64>().is_ok();
        words.next().filter(is_number).ok_or("it has no status and size after its request")
    };
    let status = number()?;
    let bytes = number()?;
    // Many sites append fields of their own, to either format.
    let (referer, agent) = match words.next().filter(|rest| rest.starts_with('"')) {
        None => ("-", "-"),
        Some(rest) => {
            let (referer, rest) = quoted(rest).ok_or("its referer is cut off")?;
            (referer, quoted(rest).ok_or("its user agent is cut off or has no quotes")?.0)
        }
    };
    let [method, path, protocol] = request_parts(request);
    Ok([
        host, ident, user, time, request, method, path, protocol, status, bytes, referer, agent,
        vhost, port,
    ])
}

/// The method, the path and the protocol. A server logs whatever it was sent, and that need not be HTTP.
pub(super) fn request_parts(request: &str) -> [&str; 3] {
    let (method, target) = request.split_once(' ').unwrap_or(("-", "-"));
    let versioned = target.rsplit_once(' ').filter(|(_, protocol)| protocol.starts_with("HTTP/"));
    let (path, protocol) = versioned.unwrap_or((target, "-"));
    [method, path, protocol]
}

/// The virtual host and its port, the host, the ident and the user.
fn who_asked(text: &str) -> Option<[&str; 5]> {
    let (first, rest) = text.split_once(' ')?;
    let has_vhost =
        !rest.starts_with("- ") && !first.ends_with(',') && rest.split(' ').count() >= 3;
    let (vhost, port, text) = match first
        .rsplit_once(':')
        .filter(|(name, port)| !name.contains(':') && port.parse::<u16>().is_ok())
    {
        Some((name, port)) if has_vhost => (name, port, rest),
        None if has_vhost && rest.split([' ', ',']).next()?.parse::<IpAddr>().is_ok() => {
            (first, "-", rest)
        }
        _ => ("-", "-", text),
    };
    // Behind proxies, the host may be a list of addresses.
    let host_end =
        text.match_indices(' ').map(|(at, _)| at).find(|at| !text[..*at].ends_with(','))?;
    let (ident, user) = text[host_end + 1..].split_once(' ')?;
    // A user name may have spaces, but only after the ident `-`. Otherwise they mean an extra field.
    (ident == "-" || !user.contains(' ')).then_some([
        vhost,
        port,
        &text[..host_end],
        ident,
        if user == "\"\"" { "" } else { user },
    ])
}

/// The contents of the quotes that `text` starts with, and the rest from the next field on.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('"')?;
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            let rest = &text[at + 1..];
            return Some((
                &text[..at],
                if rest.is_empty() { rest } else { rest.strip_prefix(' ')? },
            ));
        }
        at += 2;
    }
}
