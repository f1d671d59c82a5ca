//! Rewrites the values that loggers write and JSON lacks: `NaN` and `Infinity`, nginx's `\xC3`, and
//! half of a surrogate pair. It runs only for a record that is not valid as it is.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// `None` if the text has none of them.
pub(super) fn rewritten(text: &str) -> Option<String> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let escapes = r"(?<bytes>(?:\\x[[:xdigit:]]{2})+)|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|(?<half>\\u[dD][89a-fA-F][[:xdigit:]]{2})|\\.";
        [r#"(?s)"(?:[^"\\]|\\.)*(?:"|\\?$)|(?<word>-?(?:NaN|nan|Infinity|[Ii]nf))"#, escapes]
            .map(|pattern| Regex::new(pattern).expect("it is valid"))
    });
    let [values, escapes] = &*PATTERNS;
    if !["NaN", "nan", "Inf", "inf", "\\x", "\\ud", "\\uD"].iter().any(|sign| text.contains(sign)) {
        return None;
    }
    let escape = |found: &Captures<'_>| match (found.name("bytes"), found.name("half")) {
        (Some(bytes), _) => {
            let bytes = Vec::from_iter(
                bytes
                    .as_str()
                    .split("\\x")
                    .filter_map(|digits| u8::from_str_radix(digits, 16).ok()),
            );
            let quoted = serde_json::Value::from(String::from_utf8_lossy(&bytes)).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        (_, Some(_)) => char::REPLACEMENT_CHARACTER.to_string(),
        _ => found[0].to_owned(),
    };
    let value = |found: &Captures<'_>| match found.name("word") {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => escapes.replace_all(&found[0], escape).into_owned(),
    };
    Some(values.replace_all(text, value).into_owned()).filter(|new| new != text)
}
