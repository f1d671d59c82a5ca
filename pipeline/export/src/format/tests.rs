use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto,
    FileDescriptorProto, FileDescriptorSet, MessageOptions,
};

use super::*;
use crate::definition::{Definition, Format, Source};
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::Reason;

pub(super) fn definition(format: &str, columns: &str) -> Definition {
    let format = <Format as clap::ValueEnum>::from_str(format, false).unwrap();
    let columns = columns.parse().unwrap();
    Definition { columns, ..Definition::new(Source::Files, format) }
}

pub(super) fn reader(format: &str, columns: &str) -> Reader {
    Reader::new(definition(format, columns), None).unwrap()
}

fn read_under(
    reader: &mut Reader,
    heading: &W3cHeader,
    record: &[u8],
) -> Result<Vec<Option<String>>, Reason> {
    reader.read(record, heading).map_err(|rejection| rejection.reason)?;
    Ok((0..reader.values.spans.len())
        .map(|field| reader.values.get(field).map(str::to_owned))
        .collect())
}

pub(super) fn read(
    reader: &mut Reader,
    record: impl AsRef<[u8]>,
) -> Result<Vec<Option<String>>, Reason> {
    read_under(reader, &W3cHeader::default(), record.as_ref())
}

pub(super) fn joined(values: Result<Vec<Option<String>>, Reason>) -> String {
    match values {
        Ok(values) => {
            Vec::from_iter(values.into_iter().map(|value| value.unwrap_or("null".into()))).join("|")
        }
        Err(reason) => reason.name().to_owned(),
    }
}

#[test]
fn apache_lines_give_their_fields() {
    let mut reader = reader(
        "apache",
        "h=host,u=user,m=method,p=path,v=protocol,s=Status,b=bytes,r=referrer,a=user-agent",
    );
    let at = "[17/May/2015:10:05:03 +0000]";
    for (line, expected) in [
        (
            format!(r#"::1 - - {at} "GET /a b HTTP/1.1" 200 -"#),
            "::1|null|GET|/a b|HTTP/1.1|200|null|null|null",
        ),
        (
            format!(
                r#"h - jo an {at} "GET /\"x\\" 404 7 "-" "say \"hi\" \xe4" "10.0.0.1"{}"#,
                "\r"
            ),
            r#"h|jo an|GET|/"x\|null|404|7|null|say "hi" \xe4"#,
        ),
        (format!(r#"h - a [b {at} "-" 408 0 345"#), "h|a [b|null|null|null|408|0|null|null"),
        (format!(r#"h - - {at} "-" 408 0 "" """#), "h|null|null|null|null|408|0||"),
        (format!(r#"h - - {at} "GET / HTTP/1.1" 200 7 "-" "Mozil"#), "malformed"),
        (format!(r#"h - - {at} "GET / HTTP/1.1" 200 7 "-""#), "malformed"),
        (format!(r#"h - - {at} "GET / HTTP/1.1" 200"#), "malformed"),
        (format!(r#"h - - {at} "GET /\"#), "malformed"),
        (
            format!(r#"site:80 h - - {at} "GET / HTTP/1.1" 200 7"#),
            "h|null|GET|/|HTTP/1.1|200|7|null|null",
        ),
        (format!(r#"a.test ::1 - jo {at} "-" 200 7"#), "::1|jo|null|null|null|200|7|null|null"),
        (format!(r#"h:80 - jo an {at} "-" 200 7"#), "h:80|jo an|null|null|null|200|7|null|null"),
        (
            format!(r#"a:80 h, i - - {at} "-" 200 7 "-" "caf\xC3\xA9 \x22\t""#),
            "h, i|null|null|null|null|200|7|null|café \"\t",
        ),
        (format!(r#"a b c d {at} "-" 200 7"#), "malformed"),
    ] {
        assert_eq!(joined(read(&mut reader, &line)), expected, "{line}");
    }
}

#[test]
fn w3c_lines_go_by_the_last_heading() {
    let mut reader = reader("w3c", "t=timestamp,s=SC-Status,a=cs(User-Agent)");
    let mut heading = W3cHeader::default();
    let lines = [
        "early 200",
        "\u{feff}#Software: IIS",
        "#Fields: date time sc-status cs(User-Agent)",
        "2014-01-13 06:10:59 200 curl",
        "2014-01-13\t06:11:00\t-\t\"a \"\"b\"\"\"",
        "2014-01-13 06:11:00 200",
        "2014-01-13 06:11:00 200 a b",
        "2014-01-13 06:11:00 200 \"cut",
        "#fields:  sc-status date\r",
        "#Remark: changed",
        "404 2014-01-14\r",
    ];
    let mut found = Vec::new();
    for line in lines.map(str::as_bytes) {
        if !take_directive(Format::W3c, line, &mut heading) {
            found.push(joined(read_under(&mut reader, &heading, line)));
        }
    }
    let first = "2014-01-13T06:10:59Z|200|curl";
    let second = "2014-01-13T06:11:00Z|null|a \"b\"";
    assert_eq!(
        found,
        ["malformed", first, second, "malformed", "malformed", "malformed", "null|404|null"]
    );
}

#[test]
fn w3c_values_between_tabs_may_be_empty_or_have_spaces() {
    let mut reader = reader("w3c", "a=a,b=b,c=c");
    let mut heading = W3cHeader::default();
    heading.take_directive(b"#Fields: a b c");
    for (line, expected) in [
        ("1\t\t3", "1||3"),
        ("1\tx y\t3\r\n", "1|x y|3"),
        ("1\tx y\t", "1|x y|"),
        ("\tx y\t-", "|x y|null"),
        (" 1 2\t3 ", "1|2|3"),
    ] {
        assert_eq!(joined(read_under(&mut reader, &heading, line.as_bytes())), expected);
    }
}

#[test]
fn size_and_encoding_have_their_own_reasons() {
    let sized = |bytes: usize| format!("{{\"a\":\"{}\"}}", "x".repeat(bytes - 8));
    let mut one = reader("json", "a=a");
    let mut three = reader("json", "a=a,b=a,c=a");
    assert!(read(&mut one, sized(RECORD_BYTES_MAX)).is_ok());
    assert_eq!(read(&mut one, sized(RECORD_BYTES_MAX + 1)), Err(Reason::TooLarge));
    assert_eq!(read(&mut three, sized(RECORD_BYTES_MAX / 2)), Err(Reason::TooLarge));
    assert_eq!(read(&mut one, b"{\"a\":\"caf\xe9\"}"), Err(Reason::NotUtf8));
    assert_eq!(read(&mut one, " \r"), Err(Reason::Empty));
}

/// `logs.Event`, with a time, a level, a source, tags and a map.
fn protobuf_reader(columns: &str, message: Option<&str>) -> Result<Reader, String> {
    let field = |number, name: &str, kind: Type, of: &str, label: Label| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        label: Some(label.into()),
        r#type: Some(kind.into()),
        type_name: (!of.is_empty()).then(|| of.into()),
        ..Default::default()
    };
    let single = |number, name, kind| field(number, name, kind, "", Label::Optional);
    let named = |name: &str, field| DescriptorProto {
        name: Some(name.into()),
        field,
        ..Default::default()
    };
    let file = |package: &str, message_type| FileDescriptorProto {
        name: Some(package.into()),
        package: Some(package.into()),
        syntax: Some("proto3".into()),
        message_type,
        ..Default::default()
    };
    let mut event = named(
        "Event",
        vec![
            field(1, "time", Type::Message, ".google.protobuf.Timestamp", Label::Optional),
            field(2, "level", Type::Enum, ".logs.Level", Label::Optional),
            field(3, "source", Type::Message, ".logs.Source", Label::Optional),
            field(4, "tags", Type::String, "", Label::Repeated),
            field(5, "counts", Type::Message, ".logs.Event.CountsEntry", Label::Repeated),
        ],
    );
    event.nested_type.push(DescriptorProto {
        options: Some(MessageOptions { map_entry: Some(true), ..Default::default() }),
        ..named(
            "CountsEntry",
            vec![single(1, "key", Type::String), single(2, "value", Type::Int32)],
        )
    });
    let mut logs =
        file("logs", vec![event, named("Source", vec![single(1, "stack_id", Type::String)])]);
    let value = |(name, number): (&str, i32)| EnumValueDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        options: None,
    };
    let value = Vec::from([("INFO", 0), ("WARN", 1)].map(value));
    logs.enum_type.push(EnumDescriptorProto {
        name: Some("Level".into()),
        value,
        ..Default::default()
    });
    logs.dependency.push("google.protobuf".into());
    let time = named(
        "Timestamp",
        vec![single(1, "seconds", Type::Int64), single(2, "nanos", Type::Int32)],
    );
    let set = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &set,
        FileDescriptorSet { file: vec![file("google.protobuf", vec![time]), logs] }.encode_to_vec(),
    )
    .unwrap();
    let message = message.map(str::to_owned);
    Reader::new(Definition { message, ..definition("protobuf", columns) }, Some(set.path()))
        .map_err(|error| error.to_string())
}

#[test]
fn protobuf_fields_are_found_by_their_descriptors() {
    let mut reader =
        protobuf_reader("t=time,l=level,s=source.stackId,g=tags[1],c=counts.k", Some("Event"))
            .unwrap();
    let event = b"\x0a\x04\x08\x3c\x10\x05\x10\x01\x1a\x04\x0a\x02s1\x22\x01a\x22\x01b\x2a\x05\x0a\x01k\x10\x07";
    assert_eq!(joined(read(&mut reader, event)), "1970-01-01T00:01:00.000000005Z|WARN|s1|b|7");
    assert_eq!(joined(read(&mut reader, b"\x22\x00")), "null|INFO|null|null|null");
    assert_eq!(joined(read(&mut reader, b"")), "empty");
    for (prefix, expected) in [
        (&b"\0\0\0\0\x2a\0"[..], "null|WARN|null|null|null"),
        (b"\0\0\0\0\x2a\x02\x02", "malformed"),
    ] {
        assert_eq!(joined(read(&mut reader, [prefix, b"\x10\x01"].concat())), expected);
    }
    assert_eq!(joined(read(&mut reader, &event[..event.len() - 1])), "malformed");
}

#[test]
fn a_path_that_no_record_can_have_is_refused_with_those_that_exist() {
    let plain = |format, columns| {
        Reader::new(definition(format, columns), None).map_err(|error| error.to_string())
    };
    for (outcome, expected) in [
        (plain("apache", "a=$.code"), "one of host, ident"),
        (plain("w3c", "a=$.a.b"), "#Fields"),
        (plain("protobuf", ""), "--descriptor-set"),
        (plain("json", "Record=$.a"), "already has a column"),
        (protobuf_reader("", None), "one of logs.Event, logs.Source"),
        (protobuf_reader("a=stack", Some("logs.Event")), "one of time, level"),
        (protobuf_reader("a=tags", Some("Event")), "holds many values"),
        (protobuf_reader("a=source", Some("Event")), "name one of its fields"),
        (protobuf_reader("a=level.x", Some("Event")), "past a single value"),
    ] {
        let message = outcome.err().unwrap();
        assert!(message.contains(expected), "{message}");
    }
}
