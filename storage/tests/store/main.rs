mod crashes;
mod directory;
mod memory_disk;
mod memory_folder;
mod rig;
mod running;
mod simulation;
