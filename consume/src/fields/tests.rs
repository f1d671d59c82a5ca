//! Against simd-json, on random documents with everything that JSON allows.

use fastrand::Rng;
use simd_json::prelude::*;

use super::*;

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

fn paths(random: &mut Rng) -> Vec<FieldPath> {
    let path = |random: &mut Rng| {
        FieldPath(
            (0..random.usize(1..4)).map(|_| random.choice(KEYS).unwrap().to_owned()).collect(),
        )
    };
    (0..random.usize(1..6)).map(|_| path(random)).collect()
}

#[test]
fn it_agrees_with_simd_json_on_valid_documents() {
    let mut hits = 0;
    for seed in 0..40_000 {
        let mut random = Rng::with_seed(seed);
        let (text, paths) = (document(&mut random, 0), paths(&mut random));
        let mut ours = vec![None; paths.len()];
        let walk = Fields::new(&paths)
            .extract(text.as_bytes(), |path, raw| assert!(ours[path].replace(raw).is_none()));
        assert!(walk.is_some(), "seed {seed}: {text}");

        let mut copy = text.clone().into_bytes();
        let tape = simd_json::to_tape(&mut copy).unwrap();
        for (FieldPath(keys), ours) in paths.iter().zip(ours) {
            let theirs = keys
                .iter()
                .try_fold(tape.as_value(), |value, key| value.as_object()?.get(key.as_str()));
            let mut raw = ours.map(|raw| raw.bytes.to_vec());
            let reparsed =
                raw.as_mut().map(|raw| simd_json::to_tape(raw).unwrap().as_value().encode());
            assert_eq!(
                reparsed,
                theirs.map(|value| value.encode()),
                "seed {seed}: {keys:?} in {text}"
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
    let mut refused = 0;
    for seed in 0..20_000 {
        let mut random = Rng::with_seed(seed);
        let mut bytes = document(&mut random, 0).into_bytes();
        let at = random.usize(..bytes.len());
        bytes[at] = random.choice(*b"\"\\{}[],: \xff\0").unwrap();
        bytes.truncate(random.usize(..2 * bytes.len()));
        refused += u32::from(
            Fields::new(&paths(&mut random)).extract(&bytes, |_, raw| drop(raw.text())).is_none(),
        );
    }
    assert!(refused > 5000, "{refused}");
}

#[test]
fn it_reads_no_further_than_it_must_and_any_depth_will_do() {
    let fields = Fields::new(&["$.b.a".parse().unwrap()]);
    let document =
        format!(r#"{{"a":{}{},"b":{{"a":7,garbage"#, "[".repeat(1 << 20), "]".repeat(1 << 20));
    let mut found = Vec::new();
    assert!(fields.extract(document.as_bytes(), |_, raw| found.push(raw.bytes)).is_some());
    assert_eq!(found, [b"7"]);
    assert!(fields.extract(b"127.0.0.1 - - GET /", |_, _| {}).is_none());
}
