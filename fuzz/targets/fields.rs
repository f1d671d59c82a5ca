//! Any record, through both parsers, with serde_json as the oracle.
#![no_main]

use linerate_consume::{Parse, Parser};
use linerate_json::{FieldSearch, JsonPath};
use serde_json::Value;

const PATHS: [(&str, &str); 3] = [("$.a", "/a"), ("$.b.c", "/b/c"), ("$.b.a", "/b/a")];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let paths = PATHS.map(|(path, _)| path.parse::<JsonPath>().unwrap());
    for how in [Parse::Fields, Parse::Full] {
        Parser::new(how, &paths).unwrap().take(input);
    }
    let Ok(document) = serde_json::from_slice::<Value>(input) else { return };
    let fields = FieldSearch::new(&paths);
    assert!(fields.extract(input, |_, _| {}).is_some(), "sound JSON was refused");

    // Written afresh it has no repeated keys, of which the two may take different ones.
    let written = serde_json::to_vec_pretty(&document).unwrap();
    let mut found = [const { None }; 3];
    fields
        .extract(&written, |number, raw| found[number] = Some(raw.text().unwrap().into_owned()))
        .unwrap();
    for ((_, pointer), found) in PATHS.into_iter().zip(found) {
        match document.pointer(pointer) {
            Some(Value::String(text)) => assert_eq!(found.as_deref(), Some(text.as_bytes())),
            expected => assert_eq!(found.is_some(), expected.is_some()),
        }
    }
});
