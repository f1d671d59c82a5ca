//! Which topics an export reads.

use std::fmt;
use std::str::FromStr;

use linerate_settings::{KeyValue, values};
use regex::Regex;

#[derive(Debug, Clone)]
pub enum TopicChoice {
    Named(Vec<String>),
    /// As it was typed, and as it matches whole names.
    Pattern(String, Regex),
}

impl TopicChoice {
    /// `None` if there may be several.
    pub fn only(&self) -> Option<&str> {
        match self {
            Self::Named(names) if names.len() == 1 => Some(&names[0]),
            _ => None,
        }
    }
}

/// A pattern is told by a character that no topic's name can have.
impl FromStr for TopicChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !text.contains(['*', '+', '?', '|', '[', '(', '^', '$', '\\']) {
            return values::topics(text)
                .map(|names| Self::Named(names.split(',').map(str::to_owned).collect()));
        }
        let pattern = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
        pattern
            .map(|pattern| Self::Pattern(text.to_owned(), pattern))
            .map_err(|_| "give names like a,b or a regular expression like 'logs-.*'".to_owned())
    }
}

impl fmt::Display for TopicChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(names) => formatter.write_str(&names.join(",")),
            Self::Pattern(typed, _) => formatter.write_str(typed),
        }
    }
}

impl PartialEq for TopicChoice {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl KeyValue for TopicChoice {
    fn to_json(&self) -> serde_json::Value {
        self.to_string().into()
    }
}
