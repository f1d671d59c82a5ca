mod crashes;
mod directory;
mod memory_disk;
mod rig;
mod running;
