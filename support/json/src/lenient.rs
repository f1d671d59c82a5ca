//! The paths of `--fields`: every [`JsonPath`], and also keys with unquoted punctuation.
//!
//! `--fields` has no `:TYPE` or `date()` around its paths, so it can take `$.dc:title` or `$.it's`
//! as they are. Saved scenarios rely on that, so text without `[`, `*`, `"` or `\` is read first as
//! literal keys between dots. Only two such spellings differ from the strict grammar: in `$.'a'`
//! the quotes are part of the key, and `$.$.a` is `$.a`.

use crate::path::{JsonPath, Step};

/// `None` if the text is not a path.
pub fn parse_lenient(text: &str) -> Option<JsonPath> {
    literal_keys(text).or_else(|| text.parse().ok())
}

/// Parses paths with commas between them. `None` if any of them is not a path.
pub fn parse_lenient_list(text: &str) -> Option<Vec<JsonPath>> {
    if let Some(paths) = text.split(',').map(literal_keys).collect() {
        return Some(paths);
    }
    let pieces = Vec::from_iter(text.split(','));
    let mut rest = &pieces[..];
    let mut paths = Vec::new();
    while let Some(first) = rest.first() {
        // A quoted key may hold commas, so a path may span several pieces.
        let joined = |count: usize| Some((rest[..count].join(",").parse().ok()?, count));
        let (path, count) =
            match first.contains(['"', '\'']).then(|| (2..=rest.len()).find_map(joined)) {
                Some(Some(spanning)) => spanning,
                _ => (parse_lenient(first)?, 1),
            };
        paths.push(path);
        rest = &rest[count..];
    }
    Some(paths)
}

fn literal_keys(text: &str) -> Option<JsonPath> {
    let step = |key: &str| {
        let is_literal = !key.is_empty() && !key.contains(['[', '*', '"', '\\']);
        is_literal.then(|| Step::Key(key.to_owned()))
    };
    JsonPath::new(text.trim().trim_start_matches("$.").split('.').map(step).collect::<Option<_>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonical(list: &str) -> Option<String> {
        let paths = parse_lenient_list(list)?;
        Some(Vec::from_iter(paths.iter().map(JsonPath::to_string)).join(" "))
    }

    #[test]
    fn strict_paths_mean_the_same() {
        for text in [
            "a.b",
            ".a",
            "$.a[0]",
            "$[2][ 3 ].b",
            "$oid",
            "$.cs(User-Agent)",
            r#"$.zones["hg.nginx.org"]"#,
            r#"$."a,b".c"#,
            "$['a,b,c']",
            "$.'a,b'[0]",
        ] {
            let strict: JsonPath = text.parse().unwrap();
            assert_eq!(parse_lenient(text).as_ref(), Some(&strict), "{text}");
            assert_eq!(parse_lenient_list(text), Some(vec![strict]), "{text}");
        }
    }

    #[test]
    fn unquoted_punctuation_is_part_of_a_key() {
        for (list, expected) in [
            ("$.dc:title, a)", r#"$["dc:title"] $["a)"]"#),
            ("$.it's,o'clock", r#"$["it's"] $["o'clock"]"#),
            ("$.'a'", r#"$["'a'"]"#),
            ("$,$.$.a", r#"$["$"] $.a"#),
            ("it's, a[0], o'clock", r#"$["it's"] $.a[0] $["o'clock"]"#),
            (r#"$["a,b"],$["c"],d:e"#, r#"$["a,b"] $.c $["d:e"]"#),
        ] {
            assert_eq!(canonical(list).as_deref(), Some(expected), "{list}");
        }
    }

    #[test]
    fn a_list_with_a_bad_path_is_refused() {
        for list in ["", "a,", "a,,b", "a..b", "a[*]", "a[0],b[", r#"$["a,b"#] {
            assert_eq!(canonical(list), None, "{list}");
        }
    }
}
