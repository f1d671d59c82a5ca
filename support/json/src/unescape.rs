//! The text of a JSON string that has escapes. serde_json would allocate twice for each.

/// Makes `out` the text of the string whose contents, without quotes, are `escaped`. `None` for an
/// escape that JSON lacks, or half of a surrogate pair.
pub(crate) fn unescape(mut escaped: &str, out: &mut String) -> Option<()> {
    out.clear();
    while let Some(at) = memchr::memchr(b'\\', escaped.as_bytes()) {
        out.push_str(&escaped[..at]);
        let letter = *escaped.as_bytes().get(at + 1)?;
        escaped = escaped.get(at + 2..)?;
        out.push(match letter {
            b'"' | b'\\' | b'/' => letter.into(),
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => take_character(&mut escaped)?,
            _ => return None,
        });
    }
    out.push_str(escaped);
    Some(())
}

/// What follows a `\u`.
fn take_character(escaped: &mut &str) -> Option<char> {
    let first = take_unit(escaped)?;
    char::from_u32(first.into()).or_else(|| {
        *escaped = escaped.strip_prefix("\\u")?;
        char::decode_utf16([first, take_unit(escaped)?]).next()?.ok()
    })
}

fn take_unit(escaped: &mut &str) -> Option<u16> {
    let digits;
    (digits, *escaped) = escaped.split_at_checked(4)?;
    digits.chars().try_fold(0, |unit, digit| Some(unit << 4 | digit.to_digit(16)? as u16))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_mix_of_escapes_reads_as_in_serde_json() {
        let pieces = r#"a é \n \" \\ \/ \b \f \r \t \u00e9 \ud83d \uDE00 \u12 \u+123 \x \é 東"#;
        let pieces = Vec::from_iter(pieces.split(' '));
        let mut random = fastrand::Rng::with_seed(1);
        let mut out = String::new();
        for _ in 0..5000 {
            let count = random.usize(..5);
            let escaped =
                String::from_iter((0..count).map(|_| pieces[random.usize(..pieces.len())]));
            let expected: Option<String> = serde_json::from_str(&format!("\"{escaped}\"")).ok();
            assert_eq!(unescape(&escaped, &mut out).map(|()| &out), expected.as_ref(), "{escaped}");
        }
    }
}
