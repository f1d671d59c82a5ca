//! What the type of a key must be able to do, beyond being parsed.

use std::path::{Path, PathBuf};

use linerate_export::{Codec, Fields, is_url, without_credentials};
use serde_json::{Value, json};

pub(crate) trait KeyValue {
    /// As a result records it, which is also how it would be typed.
    fn to_json(&self) -> Value;

    /// Makes a relative path count from the folder of `file`.
    fn resolve_path(&mut self, _file: &Path) {}
}

/// For types that serialise to what would be typed.
macro_rules! plain_key_values {
    ($($type:ty),*) => {$(
        impl $crate::key_value::KeyValue for $type {
            fn to_json(&self) -> serde_json::Value {
                serde_json::json!(self)
            }
        }
    )*};
}
pub(crate) use plain_key_values;

plain_key_values!(bool, i32, u64, f64, String, Codec);

impl<T: KeyValue> KeyValue for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }

    fn resolve_path(&mut self, file: &Path) {
        self.iter_mut().for_each(|value| value.resolve_path(file));
    }
}

impl KeyValue for PathBuf {
    fn to_json(&self) -> Value {
        without_credentials(self).into()
    }

    fn resolve_path(&mut self, file: &Path) {
        if !is_url(self) {
            *self = file.with_file_name(&self);
        }
    }
}

/// Each is a file or a pattern.
impl KeyValue for Vec<PathBuf> {
    fn to_json(&self) -> Value {
        self.iter().map(PathBuf::to_json).collect()
    }

    fn resolve_path(&mut self, file: &Path) {
        // The folder's name is no part of a pattern.
        let escaped = PathBuf::from(glob::Pattern::escape(&file.to_string_lossy()));
        for input in self.iter_mut().filter(|input| !is_url(input)) {
            let literal = file.with_file_name(&input);
            *input = if literal.exists() { literal } else { escaped.with_file_name(&input) };
        }
    }
}

impl KeyValue for Vec<Fields> {
    fn to_json(&self) -> Value {
        json!(Fields::from_iter(self.clone()))
    }
}
