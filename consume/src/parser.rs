//! Parses each record's JSON, so that a benchmark pays what a real consumer pays. The values are
//! counted and then dropped.

use std::hint::black_box;

use linerate_json::Step;
use linerate_metrics::Parsed;
use simd_json::{Buffers, Tape};

use crate::fields::{FieldPath, Fields};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parse {
    Fields,
    Full,
}

enum Engine {
    Fields(Fields),
    /// simd-json changes its input, so it gets a copy.
    Full {
        copy: Vec<u8>,
        buffers: Buffers,
        tape: Tape<'static>,
    },
}

pub struct Parser {
    engine: Engine,
    paths: Vec<FieldPath>,
    counts: Parsed,
}

impl Parser {
    pub fn new(how: Parse, paths: &[FieldPath]) -> Self {
        let engine = match how {
            Parse::Fields => Engine::Fields(Fields::new(paths)),
            Parse::Full => {
                Engine::Full { copy: Vec::new(), buffers: Buffers::default(), tape: Tape::null() }
            }
        };
        Self { engine, paths: paths.to_vec(), counts: Parsed::default() }
    }

    pub fn take(&mut self, payload: &[u8]) {
        *match self.count_fields(payload) {
            Some(found) if found == self.paths.len() => &mut self.counts.whole,
            Some(_) => &mut self.counts.incomplete,
            None => &mut self.counts.malformed,
        } += 1;
    }

    pub fn counts(&self) -> Parsed {
        self.counts
    }

    fn count_fields(&mut self, payload: &[u8]) -> Option<usize> {
        match &mut self.engine {
            Engine::Fields(fields) => {
                let mut found = Some(0);
                fields.extract(payload, |_, raw| {
                    found = black_box(raw.text()).and(found).map(|count| count + 1)
                })?;
                found
            }
            Engine::Full { copy, buffers, tape: kept } => {
                copy.clear();
                copy.extend_from_slice(payload);
                let mut tape = std::mem::replace(kept, Tape(Vec::new())).reset();
                let found = simd_json::fill_tape(copy, buffers, &mut tape).ok().map(|()| {
                    let look_up = |FieldPath(path): &FieldPath| {
                        path.steps().iter().try_fold(tape.as_value(), |value, step| match step {
                            Step::Key(key) => value.as_object()?.get(key.as_str()),
                            Step::Index(index) => value.as_array()?.get(*index),
                        })
                    };
                    self.paths.iter().filter_map(look_up).count()
                });
                *kept = tape.reset();
                found
            }
        }
    }
}
