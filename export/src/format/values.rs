//! What a format finds in one record.

use std::ops::Range;

use crate::limits::RECORD_BYTES_MAX;

/// The text of one record's fields, by field number.
#[derive(Default)]
pub(crate) struct Values {
    text: String,
    pub(super) spans: Vec<Option<Range<usize>>>,
}

impl Values {
    pub(super) fn new(field_count: usize) -> Self {
        Self { text: String::new(), spans: vec![None; field_count] }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.spans.fill(None);
    }

    /// Whether the values together are longer than a record may be.
    #[inline]
    pub(super) fn is_too_large(&self) -> bool {
        self.text.len() > RECORD_BYTES_MAX
    }

    /// Many columns may name one large value. To bound memory, nothing is copied past the limit.
    #[inline]
    pub(super) fn set(&mut self, field: usize, value: &str) {
        let start = self.text.len();
        if start <= RECORD_BYTES_MAX {
            self.text.push_str(value);
            self.spans[field] = Some(start..self.text.len());
        }
    }

    /// `None` if it is missing or null.
    #[inline]
    pub(crate) fn get(&self, field: usize) -> Option<&str> {
        self.spans[field].clone().map(|span| &self.text[span])
    }
}
