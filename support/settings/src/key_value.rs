//! What the type of a key must be able to do, beyond being parsed.

use std::path::{Path, PathBuf};

use linerate_client::{Isolation, Share};
use linerate_wire::Compression;
use serde_json::Value;

use crate::location::{is_url, without_credentials};

pub trait KeyValue {
    /// As a result records it, which is also how it would be typed.
    fn to_json(&self) -> Value;

    /// The same for the values of a key that may be repeated.
    fn list_to_json(values: &[Self]) -> Value
    where
        Self: Sized,
    {
        values.iter().map(Self::to_json).collect()
    }

    /// Makes a relative path count from the folder of `file`.
    fn resolve_path(&mut self, _file: &Path) {}
}

/// For types that serialise to what would be typed.
#[macro_export]
macro_rules! plain_key_values {
    ($($type:ty),*) => {$(
        impl $crate::KeyValue for $type {
            fn to_json(&self) -> serde_json::Value {
                serde_json::json!(self)
            }
        }
    )*};
}

plain_key_values!(bool, i32, u64, f64, String, Compression, Isolation, Share);

impl<T: KeyValue> KeyValue for Option<T> {
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::to_json)
    }

    fn resolve_path(&mut self, file: &Path) {
        if let Some(value) = self {
            value.resolve_path(file);
        }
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

impl<T: KeyValue> KeyValue for Vec<T> {
    fn to_json(&self) -> Value {
        T::list_to_json(self)
    }

    fn resolve_path(&mut self, file: &Path) {
        for value in self {
            value.resolve_path(file);
        }
    }
}
