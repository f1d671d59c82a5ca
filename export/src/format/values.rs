//! What a format finds in one record.

use std::ops::Range;

use crate::limits::RECORD_BYTES_MAX;

/// The text of one record's fields, by field number.
#[derive(Clone, Default)]
pub(crate) struct Values {
    text: String,
    pub(super) spans: Vec<Option<Range<usize>>>,
    /// The field's number for each path that the parser was given.
    numbers: Vec<usize>,
}

impl Values {
    pub(super) fn new(field_count: usize, numbers: Vec<usize>) -> Self {
        Self { text: String::new(), spans: vec![None; field_count], numbers }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.spans.fill(None);
    }

    /// Whether the values together are longer than a record may be.
    #[inline]
    pub(crate) fn is_too_large(&self) -> bool {
        self.text.len() > RECORD_BYTES_MAX
    }

    #[inline]
    pub(super) fn set(&mut self, path: usize, value: &str) {
        self.set_field(self.numbers[path], value);
    }

    /// Many columns may name one large value. To bound memory, nothing is copied past the limit.
    #[inline]
    pub(crate) fn set_field(&mut self, field: usize, value: &str) {
        let start = self.text.len();
        if start <= RECORD_BYTES_MAX {
            self.text.push_str(value);
            self.spans[field] = Some(start..self.text.len());
        }
    }

    #[inline]
    pub(crate) fn unset_field(&mut self, field: usize) {
        self.spans[field] = None;
    }

    /// `None` if it is missing or null.
    #[inline]
    pub(crate) fn get(&self, field: usize) -> Option<&str> {
        self.spans[field].clone().map(|span| &self.text[span])
    }
}
