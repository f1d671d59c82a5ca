use super::tests::{definition, joined, read, reader};
use super::*;
use crate::definition::Definition;

fn access_log(format: &str) -> Definition {
    Definition { log_format: Some(format.to_owned()), ..definition("apache", "") }
}

fn text(pattern: Option<&str>) -> Definition {
    Definition { pattern: pattern.map(str::to_owned), ..definition("text", "") }
}

fn with_columns(layout: Definition, columns: &str) -> Result<Reader, crate::error::ExportError> {
    Reader::new(Definition { columns: columns.parse().unwrap(), ..layout }, None)
}

fn with_layout(layout: Definition, fields: &str) -> Reader {
    let columns = Vec::from_iter(
        fields.split(' ').enumerate().map(|(number, path)| format!("c{number}={path}")),
    );
    with_columns(layout, &columns.join(",")).unwrap()
}

fn assert_reads(mut reader: Reader, cases: &[(&str, &str)]) {
    cases.iter().for_each(|(line, expected)| {
        assert_eq!(joined(read(&mut reader, line)), *expected, "{line}")
    });
}

fn log_format(format: &str, fields: &str) -> Reader {
    with_layout(access_log(format), fields)
}

#[test]
fn apache_s_own_format_string_is_followed() {
    let format = r#"LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O \"%{User-Agent}i\" %D" timed"#;
    assert_reads(
        log_format(format, "vhost host user time path size agent duration_us"),
        &[
            (
                r#"a:80 h, i - jo an [at +0] "GET /\"x HTTP/1.1" 200 7 "say \"hi\" \\" 15"#,
                r#"a|h, i|jo an|at +0|/"x|7|say "hi" \|15"#,
            ),
            (r#"a:80 h - "" [at] "-" 408 - "-" 15"#, "a|h||at|null|null|null|15"),
            (r#"a:80 h - - [at] "-" 200 7 "Mozil"#, "malformed"),
            (r#"a:80 h - - [at] "-" ok 7 "-" 1"#, "malformed"),
        ],
    );
    assert_reads(
        log_format(r"%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t %U%q\t%{Host}i", "time path query vhost"),
        &[
            (
                "13/Jan/2014 07:10:59.250 +0100 /a?b=c\tsite",
                "2014-01-13T06:10:59.250Z|/a|?b=c|site",
            ),
            ("13/Jan/2014 07:10:59.250 +0100 /a\t-", "2014-01-13T06:10:59.250Z|/a||null"),
        ],
    );
}

#[test]
fn nginx_s_own_format_string_is_followed_with_its_escapes() {
    let format = "log_format main '$remote_addr $time_local \"$request\" '\n  '$upstream_response_time ${status}x \"$http_user_agent\"';";
    assert_reads(
        log_format(format, "host time method upstream_response_time status http_user_agent"),
        &[
            (
                r#"h 13/Jan/2014:06:10:59 +0000 "GET / HTTP/1.1" 0.1, 0.2 : 0.3 502x "caf\xC3\xA9 \x22""#,
                "h|13/Jan/2014:06:10:59 +0000|GET|0.1, 0.2 : 0.3|502|café \"",
            ),
            (r#"h at +0 "\x16\x03" - 400x "\xFF\x22""#, r#"h|at +0|null|null|400|\xFF""#),
        ],
    );
    assert_reads(
        log_format(
            r#"escape=json $host $uri$is_args$args "$http_referer" "$http_user_agent""#,
            "vhost path query referer agent",
        ),
        &[
            (r#"a /b?c=d "" "\"\u0001\"""#, "a|/b|c=d|null|\"\u{1}\""),
            (r#"a /b "-" "x""#, "a|/b|null|-|x"),
        ],
    );
}

#[test]
fn an_address_keeps_its_colons_and_a_last_number_takes_no_other_line() {
    for format in [
        "log_format a '$remote_addr:$remote_port ' # who\n '$request_time';",
        "CustomLog logs/a \\\n \"%a:%{remote}p %T\"",
    ] {
        assert_reads(
            log_format(format, "host remote_port"),
            &[
                ("2001:db8::1:2817 0.5", "2001:db8::1|2817"),
                ("[::1]:80 0.5", "[::1]|80"),
                ("10.0.0.1:80 0.5", "10.0.0.1|80"),
                ("10.0.0.1:80 0.10.0.0.2:80 0.5", "malformed"),
                ("10.0.0.1:80 ", "malformed"),
            ],
        );
    }
}

#[test]
fn a_format_that_cannot_be_followed_is_refused() {
    for (layout, columns, cause) in [
        (access_log(" - "), "", "single quotes"),
        (access_log("%h%u"), "", "nothing parts `host` from `user`"),
        (access_log("%h %Z"), "", "`%Z`"),
        (access_log("$status $request"), "a=agent", "one of status, request, method"),
        (text(Some("(")), "", "unclosed group"),
        (text(None), "a=level", "(?<level>"),
    ] {
        let message = with_columns(layout, columns).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn syslog_is_read_in_both_forms_and_dated_by_its_writing() {
    let reader = with_layout(
        definition("syslog", ""),
        r#"facility severity time host app pid sd["a@1"].k message"#,
    );
    let options = TimeOptions { zone: Some("+01:00".into()), ..TimeOptions::default() };
    let mut reader = reader.with_times(&options).unwrap();
    // 2014-01-13.
    reader.written_by = Some(1_389_593_459);
    assert_reads(
        reader,
        &[
            (
                "<34>Jan  3 07:10:59 web su[12]: no: really",
                "4|2|2014-01-03T06:10:59Z|web|su|12|null|no: really",
            ),
            (
                "Dec 31 23:00:00 web last message repeated",
                "null|null|2013-12-31T22:00:00Z|web|null|null|null|last message repeated",
            ),
            (
                "Jan 13 07:00:00 web su[12] a: b",
                "null|null|2014-01-13T06:00:00Z|web|su|12|null|a: b",
            ),
            ("Feb 29 01:00:00 cron: up", "null|null|2012-02-29T00:00:00Z|null|cron|null|null|up"),
            (
                "2014-01-13T06:10:59.25+00:00 web kernel: [1.0] up",
                "null|null|2014-01-13T06:10:59.25+00:00|web|kernel|null|null|[1.0] up",
            ),
            (
                "<165>1 2014-01-13T06:10:59Z web app - ID [b][a@1 j=\"]\" k=\"\\\"\\]\\\\\"] \u{feff}hi",
                r#"20|5|2014-01-13T06:10:59Z|web|app|null|"]\|hi"#,
            ),
            ("<165>1 - - - - - -", "20|5|null|null|null|null|null|null"),
            ("<165>1 - web app - - [a@1 k=\"cu", "malformed"),
            ("Janitor came: twice", "malformed"),
        ],
    );
}

#[test]
fn a_pattern_s_groups_are_the_fields() {
    let reader =
        with_layout(text(Some(r"^(?<level>[A-Z]+)(?: #(?<id>\d+))? (?<text>.*)")), "level id text");
    assert_reads(
        reader,
        &[
            ("WARN #7 boom\n at a\r\n", "WARN|7|boom\n at a"),
            ("INFO up", "INFO|null|up"),
            (" at b", "malformed"),
        ],
    );
}

#[test]
fn one_odd_value_does_not_cost_a_record() {
    let mut json = reader("json", "n=n,s=s");
    for (record, expected, stored) in [
        (&br#"{"n":-Infinity,"s":"NaN \\x41","r":[NaN]}"#[..], r"-Infinity|NaN \x41", None),
        (br#"{"n":-inf,"s":"inf","r":nan}"#, "-inf|inf", None),
        (br#"{"n":1,"s":"caf\xC3\xA9 \x22a\x22"}"#, "1|café \"a\"", None),
        (br#"{"n":1,"s":"\ud83d\ude00 \ud83d"}"#, "1|😀 \u{fffd}", None),
        (b"{\"n\":1,\"s\":\"a\xe2\x82\"}", "1|a\u{fffd}", Some(r#"{"n":1,"s":"a\\xE2\\x82"}"#)),
        (b"{\"n\":1,\"other\":\"M\xfcller\"}", "1|null", Some(r#"{"n":1,"other":"M\\xFCller"}"#)),
        (b"\0\0\0\0\x2a{\"n\":1}", "1|null", Some(r#"{"n":1}"#)),
    ] {
        assert_eq!(joined(read(&mut json, record)), expected);
        assert_eq!(json.stored(record), stored.map_or(record, str::as_bytes));
    }
    for (record, reason) in [
        (&br#"{"n":NaN,"s":"cu"#[..], "malformed"),
        (br#"{"n":NaNa}"#, "malformed"),
        (b"{\"n\":1,\"s\":\"M\xfcller\"}", "not_utf8"),
    ] {
        assert_eq!(joined(read(&mut json, record)), reason);
    }
}

#[test]
fn to_iis_a_quote_is_only_a_character() {
    let mut w3c = reader("w3c", "a=a,b=b");
    let mut heading = W3cHeader::default();
    heading.take_directive(b"#Software: Microsoft Internet Information Services 10.0");
    heading.take_directive(b"#Fields: a b");
    for (line, expected) in [(r#""x y""#, [r#""x"#, r#"y""#]), (r#""x" "y"#, [r#""x""#, r#""y"#])] {
        w3c.read(line.as_bytes(), &heading).unwrap();
        assert_eq!([0, 1].map(|field| w3c.values.get(field).unwrap()), expected);
    }
}

#[test]
fn a_rejected_line_names_the_flag_that_would_read_it() {
    for (format, line, flag) in [
        ("json", r#"h - - [13/Jan/2014:06:10:59 +0000] "GET / HTTP/1.1" 200 7"#, "--format apache"),
        ("apache", r#"{"a":1}"#, "--format json"),
        ("apache", r#"h [13/Jan/2014:06:10:59 +0000] GET / HTTP/1.1 200"#, "--log-format"),
        ("json", "#Software: IIS", "--format w3c"),
        ("json", "Jan 13 06:10:59 web cron[1]: up", "--format syslog"),
        ("json", "\x08\x01", "--format protobuf"),
        ("json", "INFO up", "--format text"),
    ] {
        let mut reader = reader(format, "");
        let reason = read(&mut reader, line).unwrap_err();
        assert!(
            Hint::about(line.as_bytes(), reason, &reader).advice.unwrap().contains(flag),
            "{line}"
        );
    }
}
