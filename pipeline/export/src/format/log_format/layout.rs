//! A format string as the text and the fields that alternate in it.

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Escapes {
    #[default]
    Usual,
    Json,
    None,
}

#[derive(Clone, Default)]
pub(super) struct Field {
    /// The first is the one to show. All are in lower case, with `_` for `-`.
    pub(super) names: Vec<String>,
    /// How many spaces a value usually has.
    pub(super) spaces: usize,
    /// How its time is written, for `strptime`.
    pub(super) time_format: Option<String>,
    /// The text up to the next field.
    pub(super) after: String,
}

#[derive(Clone, Default)]
pub(super) struct Layout {
    pub(super) before: String,
    pub(super) fields: Vec<Field>,
    pub(super) escapes: Escapes,
}

pub(super) fn canonical(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

impl Layout {
    pub(super) fn push_text(&mut self, text: &str) {
        self.fields.last_mut().map_or(&mut self.before, |last| &mut last.after).push_str(text);
    }

    pub(super) fn push_field(&mut self, names: &[&str]) -> &mut Field {
        let spaces = match names[0] {
            "request" => 2,
            _ => usize::from(names.contains(&"time_local")),
        };
        self.fields.push(Field {
            names: names.iter().map(|name| canonical(name)).collect(),
            spaces,
            ..Field::default()
        });
        self.fields.last_mut().expect("it has just been added")
    }
}
