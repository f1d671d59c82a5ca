//! The options of `sasl.jaas.config`.

use regex::Regex;

use crate::properties::Properties;

pub(super) struct Jaas(Vec<(String, String)>);

impl Jaas {
    pub(super) fn take(properties: &mut Properties) -> Self {
        Self::parse(&properties.take("sasl.jaas.config").unwrap_or_default())
    }

    /// From an entry like `LoginModule required username="a" password='b';`.
    fn parse(entry: &str) -> Self {
        let [option, escape] =
            [r#"([\w.-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#, r"\\(.)"]
                .map(|pattern| Regex::new(pattern).expect("it is valid"));
        let options = option.captures_iter(entry).map(|found| {
            let [key, value] = found.extract().1;
            (key.to_owned(), escape.replace_all(value, "$1").into_owned())
        });
        Self(options.collect())
    }

    /// `None` if it is absent or empty.
    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.get_even_if_empty(name).filter(|value| !value.is_empty())
    }

    pub(super) fn get_even_if_empty(&self, name: &str) -> Option<String> {
        let (_, value) = self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(value.clone())
    }

    /// The options whose names have this prefix, without it.
    pub(super) fn under(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        self.0.iter().filter_map(move |(key, value)| {
            Some((key.strip_prefix(prefix)?.to_owned(), value.clone()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jaas_options_are_read_in_any_quoting() {
        for (entry, password) in [
            (
                r#"a.b.PlainLoginModule required username="u" password="p; username=x";"#,
                "p; username=x",
            ),
            (r#"Module required  password = 'it\'s "so"'  username = 'u' ;"#, r#"it's "so""#),
            (r#"Module required username=u password=plain-1;"#, "plain-1"),
            (r#"Module required ssl.truststore.password=x username=u password=p;"#, "p"),
        ] {
            let found = ["username", "password"].map(|name| Jaas::parse(entry).get(name).unwrap());
            assert_eq!(found, ["u", password], "{entry}");
        }
    }
}
