//! Chooses the destination for `--to`.

use std::path::Path;

use super::codec::Codec;
use super::folder::Folder;
use super::interface::Destination;
use crate::definition::Definition;
use crate::error::Result;

pub(crate) fn open(
    location: &Path,
    definition: &Definition,
    codec: Codec,
) -> Result<Box<dyn Destination>> {
    Ok(Box::new(Folder::open(location, definition, codec)?))
}
