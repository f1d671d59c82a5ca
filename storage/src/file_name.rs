//! The names of the files in the log folder.

use std::fmt;

pub(crate) const LOG_FOLDER: &str = "log";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FileName {
    /// The folder itself, which can only be synced.
    Folder,
    /// The number names the file, not its contents: recycling needs no rename.
    Segment(u64),
    Checkpoint {
        lane: u32,
        slot: u8,
    },
}

impl FileName {
    pub(crate) fn in_folder(self) -> String {
        match self {
            Self::Folder => ".".to_owned(),
            Self::Segment(number) => format!("{number:08}.segment"),
            Self::Checkpoint { lane, slot } => format!("{lane:04}-{slot}.checkpoint"),
        }
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let parsed = match name.split_once('.')? {
            (number, "segment") => Self::Segment(number.parse().ok()?),
            (stem, "checkpoint") => {
                let (lane, slot) = stem.split_once('-')?;
                Self::Checkpoint { lane: lane.parse().ok()?, slot: slot.parse().ok()? }
            }
            _ => return None,
        };
        (parsed.in_folder() == name).then_some(parsed)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{LOG_FOLDER}/{}", self.in_folder())
    }
}
