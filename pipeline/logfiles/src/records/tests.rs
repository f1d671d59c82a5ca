use std::io::Write;

use super::*;

/// Each record after its line, with `…` if it is unfinished.
fn cut(text: &str, framing: &Framing, bytes_max: usize) -> Vec<String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let mut records = Records::open(&Arc::new(file), framing, bytes_max).unwrap();
    let mut found = Vec::new();
    while records.advance().unwrap() {
        let end = if records.is_unfinished { "…" } else { "" };
        found.push(format!(
            "{} {}{end}",
            records.start.line,
            String::from_utf8_lossy(records.record()).replace('"', "'")
        ));
    }
    found
}

#[test]
fn json_objects_are_found_in_every_layout() {
    for (text, expected) in [
        ("{'a':1}\r\n\n {'a':'}{'}\n", &["1 {'a':1}", "3  {'a':'}{'}"][..]),
        ("{'a':1}{'a':2} {'a':3}", &["1 {'a':1}", "1 {'a':2}", "1 {'a':3}"]),
        (
            "[{'a':[{},{}]},null,{'a':'\\']'}]\n[]\n[{}]",
            &["1 {'a':[{},{}]}", "1 null", "1 {'a':'\\']'}", "3 {}"],
        ),
        ("{}\n{\n  'a': NaN\n}\n{}\n", &["1 {}", "2 {\n  'a': NaN\n}", "5 {}"]),
        ("[\r\n  {\r\n    'a': 1\r\n  },\r\n  {}\r\n]", &["2 {\r\n    'a': 1\r\n  }", "5 {}"]),
        ("\x1e{'a':1}\n\x1e{'a':2}\n", &["1 {'a':1}", "2 {'a':2}"]),
        ("{'a':1},\n{'a':2},\n", &["1 {'a':1}", "2 {'a':2}"]),
        ("[INFO] up, at last\n{}\n", &["1 [INFO] up, at last", "2 {}"]),
    ] {
        assert_eq!(cut(&text.replace('\'', "\""), &Framing::Json, 100), expected, "{text}");
    }
}

#[test]
fn a_broken_object_costs_no_other_and_gives_no_inner_one() {
    for (text, expected) in [
        ("{'a':\n{'b':1}\n{'c':2}\n", &["1 {'a':", "2 {'b':1}", "3 {'c':2}"][..]),
        ("{'a':\n{'b':1}\n", &["1 {'a':", "2 {'b':1}"]),
        ("{'a':'cu\n{'b':1}\n{'c'", &["1 {'a':'cu", "2 {'b':1}", "3 {'c'…"]),
        ("{\n 'a':'cu\n 'b':[\n  {}\n ]\n}\n{}\n", &["1 {\n 'a':'cu\n 'b':[\n  {}\n ]\n}", "7 {}"]),
        ("[{'a':1},{'b':[", &["1 {'a':1}", "1 {'b':[…"]),
    ] {
        assert_eq!(cut(&text.replace('\'', "\""), &Framing::Json, 100), expected, "{text}");
    }
}

#[test]
fn a_record_that_is_too_long_keeps_its_start_and_costs_no_other() {
    let long = "x".repeat(200_000);
    assert_eq!(cut(&format!("a\n{long}\r\nb"), &Framing::Lines, 3), ["1 a", "2 xxxx", "3 b…"]);
    assert_eq!(
        cut(&format!("[{{\"{long}\":[{{}}]}},{{}}]"), &Framing::Json, 3),
        ["1 {'xx", "1 {}"]
    );
    assert_eq!(cut(&format!("{{\"{long}\":1}}\n{{}}\n"), &Framing::Json, 3), ["1 {'xx", "2 {}"]);
}

#[test]
fn a_shipped_line_keeps_its_bytes_and_a_trace_its_lines() {
    assert_eq!(
        cut("a\rb \r\n\n\0\0c\n", &Framing::Shipped(Style::Plain, None), 100),
        ["1 a\rb ", "3 c"]
    );
    let joined = Framing::Shipped(
        Style::Plain,
        Some(Joining { start: regex::bytes::Regex::new("^[0-9]").unwrap(), bytes_max: 100 }),
    );
    assert_eq!(
        cut("at 0\n1 boom\n at a\n\n at b\n\n2 fine\n", &joined, 100),
        ["1 at 0", "2 1 boom\n at a\n\n at b", "7 2 fine"]
    );
    assert_eq!(cut("1 boom\n at a\n at b\n", &joined, 12), ["1 1 boom\n at a", "3  at b"]);
}
