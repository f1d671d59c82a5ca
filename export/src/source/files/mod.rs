//! Files as the source.

mod compare;
mod export;
mod index;
mod marks;
mod records;
mod resume;
mod rotation;

pub use export::FileExport;
