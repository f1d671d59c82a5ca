//! Against simd-json, on random documents with everything that JSON allows.

use fastrand::Rng;
use simd_json::prelude::*;

use super::*;
use crate::{Step, parse_lenient_list};

/// Few, so that paths hit and keys repeat.
const KEYS: [&str; 8] = [
    "a",
    "StackId",
    "StackIe",
    "TimeStamp",
    "TimeStamq",
    "é/😀",
    "a b",
    "a key that is longer than one chunk",
];
const TEXTS: [&str; 6] =
    ["", "\"", "\\", "}],\"a\":1", "\n\u{1}\\\"", "fifteen bytes..\\\\\" and more"];
const SCALARS: [&str; 7] = ["0", "-12", "1.5e-3", "2E+2", "true", "false", "null"];

fn space(random: &mut Rng) -> &'static str {
    ["", "", "", " ", "\r\n\t "][random.usize(..5)]
}

fn quoted(random: &mut Rng, text: &str) -> String {
    let escapes = random.u8(..4) == 0;
    let spell = |letter: char| match letter {
        '"' | '\\' | '/' if random.bool() => format!("\\{letter}"),
        _ if matches!(letter, '"' | '\\' | ..' ') || (escapes && random.bool()) => {
            letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect()
        }
        _ => letter.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(spell)))
}

fn document(random: &mut Rng, depth: u32) -> String {
    let members = |random: &mut Rng, has_keys: bool| {
        let count = random.usize(..6);
        let member = |_| {
            let key = random.choice(KEYS).unwrap();
            let key = format!("{}{}{}:", space(random), quoted(random, key), space(random));
            format!("{}{}", if has_keys { &key } else { "" }, document(random, depth + 1))
        };
        Vec::from_iter((0..count).map(member)).join(",") + space(random)
    };
    let value = match random.u32(..3 + 2 * depth) {
        0 | 1 if depth < 5 => format!("{{{}}}", members(random, true)),
        2 if depth < 5 => format!("[{}]", members(random, false)),
        kind if kind % 2 == 0 => random.choice(SCALARS).unwrap().to_owned(),
        _ => {
            let text = random.choice(TEXTS).unwrap();
            quoted(random, text)
        }
    };
    format!("{}{value}{}", space(random), space(random))
}

fn any_key(random: &mut Rng) -> Step {
    Step::Key(random.choice(KEYS).unwrap().to_owned())
}

fn any_step(random: &mut Rng) -> Step {
    if random.bool() { any_key(random) } else { Step::Index(random.usize(..4)) }
}

fn paths(random: &mut Rng, step: fn(&mut Rng) -> Step) -> Vec<JsonPath> {
    let path = |random: &mut Rng| {
        JsonPath::new((0..random.usize(1..4)).map(|_| step(random)).collect()).unwrap()
    };
    (0..random.usize(1..6)).map(|_| path(random)).collect()
}

#[test]
fn it_agrees_with_simd_json_on_valid_documents() {
    compare_with_simd_json(any_key);
}

#[test]
fn it_agrees_with_simd_json_on_paths_with_indexes() {
    compare_with_simd_json(any_step);
}

fn compare_with_simd_json(step: fn(&mut Rng) -> Step) {
    let mut hits = 0;
    for seed in 0..40_000 {
        let mut random = Rng::with_seed(seed);
        let text = document(&mut random, 0);
        let paths = paths(&mut random, step);
        let mut ours = vec![None; paths.len()];
        let walk = FieldSearch::new(&paths)
            .extract(text.as_bytes(), |path, raw| assert!(ours[path].replace(raw).is_none()));
        assert!(walk.is_some(), "seed {seed}: {text}");

        let mut copy = text.clone().into_bytes();
        let tape = simd_json::to_tape(&mut copy).unwrap();
        for (path, ours) in paths.iter().zip(ours) {
            let theirs = path.steps().iter().try_fold(tape.as_value(), |value, step| match step {
                Step::Key(key) => value.as_object()?.get(key.as_str()),
                Step::Index(index) => value.as_array()?.iter().nth(*index),
            });
            let mut raw = ours.map(|raw| raw.bytes.to_vec());
            let reparsed =
                raw.as_mut().map(|raw| simd_json::to_tape(raw).unwrap().as_value().encode());
            assert_eq!(
                reparsed,
                theirs.map(|value| value.encode()),
                "seed {seed}: {path} in {text}"
            );
            if let Some(string) = theirs.as_ref().and_then(|value| value.as_str()) {
                assert_eq!(ours.unwrap().text().unwrap(), string.as_bytes(), "seed {seed}");
            }
            hits += u32::from(theirs.is_some());
        }
    }
    assert!(hits > 5000, "{hits}");
}

#[test]
fn a_damaged_document_gives_an_answer_and_no_panic() {
    let refused = read_damaged_documents(any_key);
    assert!(refused > 5000, "{refused}");
}

#[test]
fn a_damaged_array_gives_an_answer_and_no_panic() {
    let refused = read_damaged_documents(any_step);
    assert!(refused > 2000, "{refused}");
}

/// Returns how many were refused.
fn read_damaged_documents(step: fn(&mut Rng) -> Step) -> u32 {
    let mut refused = 0;
    for seed in 0..20_000 {
        let mut random = Rng::with_seed(seed);
        let mut bytes = document(&mut random, 0).into_bytes();
        let at = random.usize(..bytes.len());
        bytes[at] = random.choice(*b"\"\\{}[],: \xff\0").unwrap();
        bytes.truncate(random.usize(..2 * bytes.len()));
        refused += u32::from(
            FieldSearch::new(&paths(&mut random, step))
                .extract(&bytes, |_, raw| drop(raw.text()))
                .is_none(),
        );
    }
    refused
}

#[test]
fn it_reads_no_further_than_it_must_and_any_depth_will_do() {
    let fields = FieldSearch::new(&["$.b.a".parse().unwrap()]);
    let document =
        format!(r#"{{"a":{}{},"b":{{"a":7,garbage"#, "[".repeat(1 << 20), "]".repeat(1 << 20));
    let mut found = Vec::new();
    assert!(fields.extract(document.as_bytes(), |_, raw| found.push(raw.bytes)).is_some());
    assert_eq!(found, [b"7"]);
    assert!(fields.extract(b"127.0.0.1 - - GET /", |_, _| {}).is_none());
}

#[test]
fn indexes_and_quoted_keys_give_their_values() {
    let document = br#"{"a":[10,{"b":"x"},[true,7]],"c.d,e":1,"f":{"0":2},"g":[],"h":[3]}"#;
    for (list, expected) in [
        ("$.a[0], a[1].b, $.a[2][1]", vec![Some("10"), Some("x"), Some("7")]),
        ("$.a[2], $.a[2][0]", vec![Some("[true,7]"), Some("true")]),
        (r#"$["c.d,e"], $['f'].0"#, vec![Some("1"), Some("2")]),
        ("$.a[3], $.g[0], $.h[0]", vec![None, None, Some("3")]),
        ("$.f[0], $.a.0, $[0]", vec![None, None, None]),
    ] {
        let paths = parse_lenient_list(list).unwrap();
        let mut found = vec![None; paths.len()];
        let keep = |number: usize, raw: Raw<'_>| {
            found[number] = String::from_utf8(raw.text().unwrap().into_owned()).ok()
        };
        FieldSearch::new(&paths).extract(document, keep).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(Option::as_deref)), expected, "{list}");
    }
}

#[test]
fn it_reads_an_array_no_further_than_the_wanted_element() {
    let fields = FieldSearch::new(&["$[1][0]".parse().unwrap()]);
    let mut found = Vec::new();
    assert!(fields.extract(b"[0, [7, garbage", |_, raw| found.push(raw.bytes)).is_some());
    assert_eq!(found, [b"7"]);
}
