//! Any file, through each way to cut it into records and each parser of a line, and as a format
//! string. A file of JSON objects must give those that serde_json finds.
#![no_main]

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};

use linerate_export::{Definition, Format, Reader, Source};
use linerate_logfiles::{Framing, Records, Style};
use serde_json::Value;

const APACHE: &str = r#"%v:%p %h %u %t \"%r\" %>s %{%d/%b/%Y %T}t %U%q \"%{User-Agent}i\""#;
const NGINX: &str =
    r#"escape=json $remote_addr $time_local $request $uri$is_args$args "$http_user_agent""#;

static FILE: LazyLock<Arc<File>> = LazyLock::new(|| Arc::new(tempfile::tempfile().unwrap()));
static JOINED: LazyLock<Framing> = LazyLock::new(|| {
    Framing::Shipped(
        Style::Plain,
        regex::bytes::Regex::new("^[0-9]")
            .ok()
            .map(|start| linerate_logfiles::Joining { start, bytes_max: 1000 }),
    )
});

fn definition(format: Format, columns: &str) -> Definition {
    Definition { columns: columns.parse().unwrap(), ..Definition::new(Source::Files, format) }
}

fn access_log(format: &str, columns: &str) -> Option<Reader> {
    let log_format = Some(format.to_owned());
    Reader::new(Definition { log_format, ..definition(Format::Apache, columns) }, None).ok()
}

thread_local! {
    static READERS: RefCell<[Reader; 5]> = RefCell::new([
        Reader::new(definition(Format::Json, "a=a,c=b.c[0]"), None).unwrap(),
        Reader::new(definition(Format::Apache, "a=host,b=vhost,c=path,d=agent"), None).unwrap(),
        access_log(APACHE, "a=host,b=time,c=method,d=query,e=agent").unwrap(),
        access_log(NGINX, "a=host,b=time,c=protocol,d=query,e=agent").unwrap(),
        Reader::new(definition(Format::Syslog, "a=time,b=severity,c=sd.a.k,d=message"), None).unwrap(),
    ]);
}

fn records(framing: &Framing, bytes_max: usize) -> Vec<Vec<u8>> {
    let (Ok(mut records), mut all) = (Records::open(&FILE, framing, bytes_max), Vec::new()) else {
        return Vec::new();
    };
    while records.advance().unwrap_or(false) && all.len() < 10_000 {
        assert!(records.record().len() <= bytes_max + 1);
        all.push(records.record().to_vec());
    }
    all
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    READERS
        .with_borrow_mut(|readers| readers.iter_mut().for_each(|reader| _ = reader.accepts(input)));
    // Compiling a format is slow, so only a few inputs are taken for one.
    if let Some((format, line)) =
        str::from_utf8(input).ok().and_then(|text| text.strip_prefix("format ")?.split_once('\n'))
    {
        access_log(format, "").map(|mut reader| reader.accepts(line.as_bytes()));
    }
    FILE.set_len(0).and_then(|()| FILE.write_all_at(input, 0)).unwrap();
    for framing in [&Framing::Lines, &Framing::W3c, &Framing::Json, &Framing::Messages, &JOINED] {
        records(framing, 24);
    }
    for style in [Style::AnyEnd, Style::Container] {
        records(&Framing::Shipped(style, None), 100);
    }
    let found = records(&Framing::Json, 1 << 20);
    let Ok(values) =
        serde_json::Deserializer::from_slice(input).into_iter().collect::<Result<Vec<Value>, _>>()
    else {
        return;
    };
    let objects = Vec::from_iter(
        values.into_iter().flat_map(|value| value.as_array().cloned().unwrap_or(vec![value])),
    );
    if objects.iter().all(Value::is_object) {
        assert_eq!(
            Vec::from_iter(
                found.iter().map(|record| serde_json::from_slice(record).unwrap_or(Value::Null))
            ),
            objects
        );
    }
});
