//! What a format finds in one record.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;

use super::times::Times;
use crate::limits::RECORD_BYTES_MAX;
use crate::rejection::Rejection;

/// The text of one record's fields, by field number.
#[derive(Clone)]
pub(crate) struct Values {
    text: String,
    pub(super) spans: Vec<Option<Range<usize>>>,
    /// The field's number for each path that the parser was given.
    numbers: Vec<usize>,
    pub(super) times: Arc<Times>,
}

impl Values {
    pub(super) fn new(field_count: usize, numbers: Vec<usize>, times: Times) -> Self {
        Self {
            text: String::new(),
            spans: vec![None; field_count],
            numbers,
            times: Arc::new(times),
        }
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
        self.store(self.numbers[path], value);
    }

    /// Rewrites the times that need the table's zone or a stated unit, so that their text is enough.
    #[inline]
    pub(super) fn settle_times(&mut self) -> Result<(), Rejection> {
        for field in self.times.numbers() {
            if let Some(span) = self.spans[field].clone()
                && let Some(time) = self.times.in_utc(field, &self.text[span])?
            {
                self.spans[field] = Some(append(&mut self.text, time));
            }
        }
        Ok(())
    }

    /// For a value from outside the record's text, like a header.
    #[inline]
    pub(crate) fn set_field(&mut self, field: usize, value: &str) {
        match self.times.in_utc(field, value) {
            Ok(None) => self.store(field, value),
            Ok(Some(time)) => self.spans[field] = Some(append(&mut self.text, time)),
            // This is no time either, so the record is rejected when its cells are read.
            Err(_) => self.store(field, &format!("{value} in an unknown unit")),
        }
    }

    /// Many columns may name one large value. To bound memory, nothing is copied past the limit.
    #[inline]
    fn store(&mut self, field: usize, value: &str) {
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

fn append(text: &mut String, time: Timestamp) -> Range<usize> {
    let start = text.len();
    write!(text, "{time}").expect("a String takes any write");
    start..text.len()
}
