//! Reads one JSON record, and explains why it is rejected.

use linerate_json::{DEPTH_MAX, JsonPath, Scan, WantedPaths};
use serde::de::IgnoredAny;

use super::odd_values;
use crate::format::values::Values;
use crate::rejection::{Reason, Rejection};

#[derive(Clone)]
pub(crate) struct Reader {
    root: WantedPaths,
    unescaped: String,
}

impl Reader {
    pub(crate) fn new(paths: &[&JsonPath]) -> Self {
        assert!(paths.len() < u128::BITS as usize, "each key of an object has a bit");
        Self { root: WantedPaths::new(paths.iter().copied()), unescaped: String::new() }
    }

    /// Returns whether it had an odd value.
    #[inline]
    pub(crate) fn read(&mut self, text: &str, values: &mut Values) -> Result<bool, Rejection> {
        self.read_strictly(text, values).map(|()| false).or_else(|rejection| {
            values.clear();
            self.read_strictly(&odd_values::rewritten(text).ok_or(rejection)?, values)
                .map(|()| true)
        })
    }

    #[inline]
    fn read_strictly(&mut self, text: &str, values: &mut Values) -> Result<(), Rejection> {
        let mut scan = Scan::new(text, &mut self.unescaped, |path, value| values.set(path, value));
        if !text.starts_with('{') {
            Err(Reason::Malformed.because("it is not a JSON object"))
        } else if scan.document(&self.root) {
            Ok(())
        } else if scan.is_too_deep() {
            Err(Reason::TooDeep.because(format!("it has more than {DEPTH_MAX} levels")))
        } else {
            Err(Reason::Malformed.because(describe_error(text)))
        }
    }
}

#[cold]
fn describe_error(text: &str) -> String {
    match serde_json::from_str::<IgnoredAny>(text) {
        Err(error) => error.to_string().replace(" at line 1 column ", " at column "),
        Ok(_) => "a wanted value is not valid Unicode".to_owned(),
    }
}
