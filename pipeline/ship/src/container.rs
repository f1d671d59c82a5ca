//! A pod's log: the messages in its lines, and the names in its path.

use std::borrow::Cow;

use linerate_logfiles::{ByStream, ContainerLine};
use regex::bytes::Regex;

/// From a path like `/var/log/pods/NAMESPACE_POD_UID/CONTAINER/0.log`.
pub(crate) struct PodNames {
    pub(crate) namespace: String,
    pub(crate) pod: String,
    pub(crate) container: String,
    /// The three with slashes between them.
    pub(crate) key: String,
}

impl PodNames {
    pub(crate) fn of_path(path: &str) -> Option<Self> {
        let mut folders = path.rsplit('/').skip(1);
        let container = folders.next()?;
        // Kubernetes allows no underscore in a name.
        let [namespace, pod, _uid] = Vec::from_iter(folders.next()?.split('_'))[..] else {
            return None;
        };
        Some(Self {
            key: format!("{namespace}/{pod}/{container}"),
            namespace: namespace.to_owned(),
            pod: pod.to_owned(),
            container: container.to_owned(),
        })
    }
}

/// What a container has written between two line ends, or several such that are joined.
#[derive(Debug, PartialEq)]
pub(crate) struct Message<'a> {
    /// How many messages of its record ended before it.
    pub(crate) index: usize,
    /// Of its first piece.
    pub(crate) time: &'a [u8],
    pub(crate) is_stderr: bool,
    pub(crate) text: Cow<'a, [u8]>,
}

/// The fields of a [`linerate_logfiles::Record`] that its messages are made of.
#[derive(Default)]
pub(crate) struct Lines<'a> {
    pub(crate) earlier_pieces: &'a [u8],
    pub(crate) record: &'a [u8],
    pub(crate) is_taken_over: ByStream<bool>,
}

fn lines(record: &[u8]) -> impl Iterator<Item = ContainerLine<'_>> {
    record.split(|byte| *byte == b'\n').map(|line| {
        let text = line.strip_suffix(b"\r").unwrap_or(line);
        // Any other line is sent as it is.
        let whole = ContainerLine { time: b"", is_stderr: false, is_partial: false, text };
        ContainerLine::parse(text).unwrap_or(whole)
    })
}

/// The record's messages in the order in which they end, without those that end in its first
/// `sent_bytes`. One that does not match `start` joins the one before, if that is of its stream.
pub(crate) fn messages<'a>(
    Lines { earlier_pieces, record, mut is_taken_over }: Lines<'a>,
    sent_bytes: usize,
    start: Option<&Regex>,
) -> Vec<Message<'a>> {
    let line_count = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
    let earlier_lines = line_count(earlier_pieces);
    let sent_lines = earlier_lines + line_count(&record[..sent_bytes]);
    let all = lines(earlier_pieces).take(earlier_lines).chain(lines(record));
    // For stdout and for stderr.
    let mut open: [Option<Message<'_>>; 2] = [None, None];
    let mut messages = Vec::new();
    let mut count = 0;
    for (number, ContainerLine { time, is_stderr, is_partial, text }) in all.enumerate() {
        let own = &mut open[usize::from(is_stderr)];
        match own {
            Some(message) => message.text.to_mut().extend_from_slice(text),
            None => *own = Some(Message { index: 0, time, is_stderr, text: text.into() }),
        }
        if let Some(message) = own.take_if(|_| !is_partial) {
            if number >= sent_lines {
                add(&mut messages, Message { index: count, ..message }, start);
            }
            count += 1;
        }
    }
    let left = open.into_iter().flatten().filter(|message| !*is_taken_over.of(message.is_stderr));
    for (index, message) in (count..).zip(left) {
        add(&mut messages, Message { index, ..message }, start);
    }
    messages.retain(|message| !message.text.trim_ascii().is_empty());
    messages
}

fn add<'a>(messages: &mut Vec<Message<'a>>, message: Message<'a>, start: Option<&Regex>) {
    let is_continuation = start.is_some_and(|start| !start.is_match(&message.text));
    match messages.last_mut() {
        Some(last) if is_continuation && last.is_stderr == message.is_stderr => {
            last.text.to_mut().push(b'\n');
            last.text.to_mut().extend_from_slice(&message.text);
        }
        _ => messages.push(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(lines: &[&str], sent_lines: usize, start: Option<&str>) -> Vec<String> {
        let lines = Vec::from_iter(lines.iter().map(|line| format!("2026-01-13T06:10:59Z {line}")));
        let sent_bytes = lines[..sent_lines].iter().map(|line| line.len() + 1).sum();
        let start = start.map(|start| Regex::new(start).unwrap());
        let record = lines.join("\n");
        let lines = Lines { record: record.as_bytes(), ..Lines::default() };
        let found = messages(lines, sent_bytes, start.as_ref()).into_iter();
        found.map(|one| format!("{} {}", one.index, String::from_utf8_lossy(&one.text))).collect()
    }

    #[test]
    fn only_the_stream_that_goes_on_in_a_later_log_is_left_out() {
        let record = b"2026-01-13T06:10:59Z stdout P a\n2026-01-13T06:10:59Z stderr P b";
        let is_taken_over = ByStream { stdout: true, stderr: false };
        let found = messages(Lines { record, is_taken_over, ..Lines::default() }, 0, None);
        assert_eq!(Vec::from_iter(found.iter().map(|one| &*one.text)), [b"b"]);
    }

    #[test]
    fn each_stream_s_pieces_are_put_together() {
        let mixed = ["stdout P a ", "stderr F oops", "stdout P b", "stdout F"];
        assert_eq!(texts(&mixed, 0, None), ["0 oops", "1 a b"]);
        assert_eq!(texts(&mixed, 2, None), ["1 a b"]);
        assert_eq!(texts(&mixed[..3], 0, None), ["0 oops", "1 a b"]);
        let trace = ["stderr F 1 boom", "stderr P  at", "stderr F  a"];
        assert_eq!(texts(&trace, 0, Some("^[0-9]")), ["0 1 boom\n at a"]);
        let interleaved = ["stdout F 2 GET /", "stderr F  at a"];
        assert_eq!(texts(&interleaved, 0, Some("^[0-9]")), ["0 2 GET /", "1  at a"]);
    }
}
