//! Any edits to a small log's files. Nothing wrong may be served, and a repair must leave it sound.
#![no_main]

use linerate_storage::{Action, Disk, Durability, Layout, Request};

#[allow(dead_code)]
#[path = "../../storage/tests/store/memory_disk.rs"]
mod memory_disk;
#[allow(dead_code)]
#[path = "../../storage/tests/store/rig.rs"]
mod rig;
use memory_disk::{BLOCK, MemoryDisk};
use rig::{Found, Rig};

const PARTITIONS: i32 = 2;
const RECORDS: u64 = 40;

fn empty() -> Rig {
    Rig::laid_out(0, PARTITIONS as u32, Layout::miniature(32 << 10, None, 1))
}

thread_local! {
    static WRITTEN: MemoryDisk = {
        let mut rig = empty();
        for id in 0..RECORDS {
            rig.append(id as i32 % PARTITIONS, 97 * id as usize, Durability::Synced);
            rig.step();
        }
        rig.close();
        rig.disk
    };
}

fn edit(disk: &mut MemoryDisk, [kind, file, high, low, value]: [u8; 5]) {
    let files = disk.list().unwrap();
    let Some(&(name, length @ 1..)) = files.get(usize::from(file) % files.len().max(1)) else {
        return;
    };
    let at = usize::from(u16::from_be_bytes([high, low])) % length as usize;
    match kind % 8 {
        0 => disk.lose_file(name),
        1 => {
            let action = Action::Allocate { length: (at - at % BLOCK) as u64 };
            disk.execute(Request { file: name, action }).unwrap();
        }
        2 => {
            let source = disk.contents(files[usize::from(kind / 8) % files.len()].0);
            let block = source.chunks(BLOCK).nth(value.into()).unwrap_or(&[0; BLOCK]);
            disk.overwrite(name, at - at % BLOCK, block);
        }
        _ => disk.overwrite(name, at, &[value]),
    }
}

fn read_back(rig: &mut Rig, is_repaired: bool) {
    for partition in 0..PARTITIONS {
        for (offset, found) in rig.survey(partition) {
            match found {
                Found::Record(id) => {
                    assert_eq!(id, (offset * i64::from(PARTITIONS)) as u64 + partition as u64)
                }
                Found::Refused => assert!(!is_repaired),
                Found::WrittenOff => assert!(is_repaired),
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rig = empty();
    rig.disk = WRITTEN.with(MemoryDisk::clone);
    input.as_chunks().0.iter().take(12).for_each(|edits| edit(&mut rig.disk, *edits));
    if input.len().is_multiple_of(2) && rig.restart().is_ok() {
        read_back(&mut rig, false);
        rig.close();
    }
    rig.inspect().write_off(&mut rig.disk).unwrap();
    assert!(rig.inspect().is_sound());
    rig.restart().unwrap();
    read_back(&mut rig, true);
    rig.append(0, 5000, Durability::Synced);
    rig.close();
    assert!(!rig.store.has_failed() && rig.inspect().is_sound());
});
