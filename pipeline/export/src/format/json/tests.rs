use fastrand::Rng;
use linerate_json::DEPTH_MAX;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::format::tests::{read, reader};
use crate::rejection::Reason;

const KEYS: [&str; 5] =
    ["a", "b", "é\"", "", "a long key that reaches into the next block of the scan"];
const PATHS: [(&str, &str); 6] = [
    ("$.a", "/a"),
    ("$.a.b", "/a/b"),
    ("$.b[1]", "/b/1"),
    ("$.b[0].a", "/b/0/a"),
    (r#"$["é\""]"#, "/é\""),
    (r#"$[""].a.a"#, "//a/a"),
];

fn any_value(random: &mut Rng, depth: u8) -> Value {
    let text = |random: &mut Rng| {
        let pieces = ["x", "xxxxxxxxxxxxxxxxxxxxx", "\\", "\"", "\n", "\u{1}", "é😀", "{[,:"];
        String::from_iter((0..random.u8(..8)).map(|_| random.choice(pieces).unwrap()))
    };
    match random.u8(..if depth == 0 { 5 } else { 9 }) {
        0 => random.choice([json!(null), json!(true), json!(false), json!(0)]).unwrap(),
        1 => json!(random.i64(..) >> random.u8(..64)),
        2 => json!(random.choice([-0.5, 1e20, 2.5e-8]).unwrap()),
        3 | 4 => json!(text(random)),
        5 | 6 => (0..random.u8(..4)).map(|_| any_value(random, depth - 1)).collect(),
        _ => any_object(random, depth - 1),
    }
}

fn any_object(random: &mut Rng, depth: u8) -> Value {
    (0..random.u8(..6)).map(|_| (random.choice(KEYS).unwrap(), any_value(random, depth))).collect()
}

fn all_paths() -> String {
    Vec::from_iter(PATHS.iter().zip(0..).map(|((path, _), number)| format!("c{number}={path}")))
        .join(",")
}

#[test]
fn it_finds_what_serde_json_finds() {
    let mut random = Rng::with_seed(1);
    let mut reader = reader("json", &all_paths());
    let mut found = 0;
    for _ in 0..10_000 {
        let document = any_object(&mut random, 3);
        let text = if random.bool() { format!("{document:#}") } else { document.to_string() };
        for (value, (_, pointer)) in read(&mut reader, &text).unwrap().into_iter().zip(PATHS) {
            found += usize::from(value.is_some());
            match document.pointer(pointer).filter(|value| !value.is_null()) {
                Some(Value::String(expected)) => {
                    assert_eq!(value.as_ref(), Some(expected), "{text}")
                }
                expected => {
                    let value = value.map(|json| serde_json::from_str::<Value>(&json).unwrap());
                    assert_eq!(value.as_ref(), expected, "{text}")
                }
            }
        }
    }
    assert!(found > 5000);
}

#[test]
fn it_refuses_what_serde_json_refuses() {
    let mut random = Rng::with_seed(2);
    let mut reader = reader("json", &all_paths());
    let mut valid = 0;
    for _ in 0..50_000 {
        let mut text = Vec::from_iter(any_object(&mut random, 3).to_string().chars());
        for _ in 0..random.u8(1..3) {
            let at = random.usize(1..=text.len());
            let stray = random.choice(*b"\"\\{}[],: \t\x0b\0-+.eE01ntu").unwrap();
            match random.u8(..8) {
                0 => text.truncate(at),
                1..4 if at < text.len() => _ = text.remove(at),
                _ => text.insert(at, stray.into()),
            }
        }
        let text = String::from_iter(text);
        let is_valid = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        assert_eq!(read(&mut reader, &text).is_ok(), is_valid, "{text}");
        valid += usize::from(is_valid);
    }
    assert!((5000..45_000).contains(&valid), "{valid}");
}

#[test]
fn keys_are_unescaped_and_the_first_of_two_counts() {
    let mut reader = reader("json", "id=$.StackId");
    for text in [
        r#"{"\u0053tack\u0049d":"\u00e9"}"#,
        r#"{"StackId":"é","StackId":"later"}"#,
        r#"{"\ud800":"\ud800","StackId":"é"}"#,
    ] {
        assert_eq!(read(&mut reader, text), Ok(vec![Some("é".to_owned())]), "{text}");
    }
    assert_eq!(read(&mut reader, r#"{"StackId":"\ud800"}"#), Ok(vec![Some("\u{fffd}".to_owned())]));
    for text in ["[1]", "7", "{} {}", r#"{"StackId":"a","cut":"of"#] {
        assert_eq!(read(&mut reader, text), Err(Reason::Malformed), "{text}");
    }
}

#[test]
fn nesting_has_its_stated_limit() {
    let nested =
        |levels: usize| format!("{{\"a\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1));
    let mut reader = reader("json", "");
    assert_eq!(read(&mut reader, nested(DEPTH_MAX)), Ok(vec![]));
    assert_eq!(read(&mut reader, nested(DEPTH_MAX + 1)), Err(Reason::TooDeep));
    assert_eq!(read(&mut reader, nested(1_000_000)), Err(Reason::TooDeep));
}
