//! The real store on a seeded, faulty disk, checked against a plain model after every crash.
//!
//! `SEEDS=A..B` chooses the seeds. `scripts/simulate.sh` runs many.

mod model;
mod rot;
mod small_files;

use linerate_storage::Durability::{Synced, Written};
use linerate_storage::{Action, AppendError, Layout};
use model::{Model, Sent};
use small_files::SmallFiles;

use crate::memory_folder::simulate_group_offsets;
use crate::rig::{MIB, Rig};

/// The last is an idempotent producer's.
const PARTITIONS: i32 = 4;
const IDEMPOTENT: i32 = PARTITIONS - 1;
const IN_FLIGHT_MAX: usize = 5;
/// One seed in so many has segments of a real size, which span pages.
const FULL_SIZE_EVERY: u64 = 50;
/// Seeds that each reach a rare case.
const RARE_SEEDS: [u64; 3] = [27_736, 105_046, 203_028];

struct Simulation {
    rig: Rig,
    model: Model,
    small_files: SmallFiles,
    batch_bytes_max: usize,
    /// The idempotent producer's epoch and next sequence, and what it has to send again.
    producer: (i16, i32),
    unanswered: Vec<(Sent, (i16, i32))>,
}

#[test]
fn nothing_acknowledged_is_lost_moved_or_invented() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..500".to_owned());
    let (first, end) = seeds.split_once("..").expect("SEEDS is like 0..500");
    // Each start maps new pages, and clearing huge ones would take most of the time.
    rustix::thread::disable_transparent_huge_pages(true).unwrap();
    let seeds = first.parse().unwrap()..end.parse::<u64>().unwrap();
    let mut rotted = 0;
    for seed in seeds.clone().chain(RARE_SEEDS) {
        let outcome = std::panic::catch_unwind(|| {
            simulate_group_offsets(seed);
            Simulation::new(seed).run()
        });
        let has_rotted =
            outcome.unwrap_or_else(|_| panic!("it failed with SEEDS={seed}..{}", seed + 1));
        rotted += u64::from(has_rotted);
    }
    // Nothing rots if `rot` cannot read the format.
    assert!(rotted >= (seeds.end - seeds.start) / 100 * 20, "only {rotted} seeds damaged the log");
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(!seed);
        let lanes = random.u32(1..=2);
        let segment_bytes = *random.choice(&[32 << 10, 64 << 10]).unwrap();
        let segments_max = random.bool().then(|| u64::from(lanes) * random.u64(3..6));
        let (layout, batch_bytes_max) = match seed % FULL_SIZE_EVERY {
            0 => (Layout::new(Some(10 * MIB), 1, 0).unwrap(), 400_000),
            _ => (Layout::miniature(segment_bytes, segments_max, lanes), 12_000),
        };
        let mut model = Model::default();
        model.has_budget = segments_max.is_some() || seed.is_multiple_of(FULL_SIZE_EVERY);
        let mut rig = Rig::laid_out(seed, PARTITIONS as u32, layout);
        rig.disk.write_blocks_max =
            random.bool().then(|| random.usize(1..4) * batch_bytes_max / 12_000);
        let small_files = SmallFiles::new(&mut rig);
        Self { rig, model, small_files, batch_bytes_max, producer: (0, 0), unanswered: Vec::new() }
    }

    fn chance(&mut self, share: f64) -> bool {
        self.rig.random.f64() < share
    }

    /// Returns whether the log was damaged.
    fn run(mut self) -> bool {
        let rot_round = self.rig.random.usize(..10);
        for round in 0..6 {
            let strikes_small_file =
                round != rot_round && !self.model.has_rotted() && self.chance(0.3);
            let stops = strikes_small_file && self.chance(0.5);
            if round == rot_round {
                self.rot();
            } else {
                let is_ailing = !stops && self.chance(0.3);
                self.work(is_ailing);
            }
            if stops {
                self.rig.close();
                self.take_replies();
                self.small_files.strike_after_stop(&mut self.rig, &mut self.model);
            }
            let boot = self.rig.boot;
            self.crash();
            if strikes_small_file && !stops {
                let has_lost_power = self.rig.boot != boot;
                self.small_files.strike_after_crash(&mut self.rig, &self.model, has_lost_power);
                self.rig.committed.clear();
            }
            if self.model.has_damage() && self.chance(0.4) {
                self.repair();
            }
            self.restart();
        }
        self.model.has_rotted()
    }

    /// After an orderly stop, or after a kill that leaves the checkpoints behind the log.
    fn rot(&mut self) {
        let is_killed = self.chance(0.4);
        if is_killed {
            self.work(false);
            self.rig.settle();
            // Only a write that begins after the last one has completed can vouch for it.
            for partition in 0..2 {
                let id = self.model.new_id();
                let bytes = *self.rig.random.choice(&[30, 3939]).unwrap();
                self.offer(Sent { id, partition, bytes, durability: Written });
            }
            self.rig.settle();
        } else {
            self.rig.close();
        }
        self.take_replies();
        let rot = rot::strike(&mut self.rig, is_killed);
        if is_killed {
            self.rig.restart().unwrap();
            self.rig.close();
        }
        self.model.rot(rot);
    }

    fn work(&mut self, is_ailing: bool) {
        // Equal sizes make stale entries line up with new ones, which is the hard case.
        let size = *self.rig.random.choice(&[0, 0, 30, 3939, self.batch_bytes_max]).unwrap();
        let synced_share = *self.rig.random.choice(&[0.0, 0.05, 1.0]).unwrap();
        let partitions = if synced_share == 0.0 { 0..IDEMPOTENT } else { 0..PARTITIONS };
        let steps_max = self.rig.random.usize(1..6);
        for _ in 0..self.rig.random.usize(..80) {
            let partition = self.rig.random.i32(partitions.clone());
            let is_synced = partition == IDEMPOTENT || self.chance(synced_share);
            let bytes =
                if size == 0 { self.rig.random.usize(..self.batch_bytes_max) } else { size };
            let durability = if is_synced { Synced } else { Written };
            let id = self.model.new_id();
            self.offer(Sent { id, partition, bytes, durability });
            for _ in 0..self.rig.random.usize(..=steps_max) {
                self.rig.step();
            }
            self.rig.now_ms += *self.rig.random.choice(&[0, 0, 0, 0, 0, 0, 400, 3000]).unwrap();
            if self.chance(0.02) {
                self.small_files.change(&mut self.rig);
            }
            if is_ailing && self.chance(0.1) {
                self.change_the_weather();
            }
            self.take_replies();
        }
    }

    fn change_the_weather(&mut self) {
        let weather = self.rig.random.u8(..8);
        let disk = &mut self.rig.disk;
        disk.is_full = weather < 2;
        disk.fault = match weather {
            2 => Some(|action| matches!(action, Action::Write { .. })),
            3 => Some(|action| matches!(action, Action::Sync)),
            _ => None,
        };
    }

    fn offer(&mut self, sent: Sent) {
        if sent.partition != IDEMPOTENT {
            _ = self.append(sent, None);
        } else if self.unanswered.len() < IN_FLIGHT_MAX {
            match self.append(sent, Some(self.producer)) {
                Ok(()) => {
                    self.unanswered.push((sent, self.producer));
                    self.producer.1 += 1;
                }
                Err(AppendError::OutOfSequence) => self.start_afresh(),
                Err(_) => {}
            }
        }
    }

    /// As a client does when it learns that acknowledged records are gone.
    fn start_afresh(&mut self) {
        assert!(self.model.has_rotted(), "a producer in sequence was refused");
        self.producer = (self.producer.0 + 1, 0);
        self.unanswered = Vec::new();
    }

    fn append(&mut self, sent: Sent, producer: Option<(i16, i32)>) -> Result<(), AppendError> {
        loop {
            self.rig.next_id = sent.id;
            self.rig.producer = producer;
            match self.rig.try_append(sent.partition, sent.bytes, sent.durability) {
                Ok((_, offset)) => {
                    self.model.appended(sent, offset);
                    return Ok(());
                }
                Err(AppendError::Busy) if self.rig.step() => {}
                Err(error) => {
                    let is_excused =
                        error == AppendError::OutOfSequence || !self.rig.faults.is_empty();
                    assert!(is_excused, "{error:?}, with nothing wrong");
                    return Err(error);
                }
            }
        }
    }

    fn take_replies(&mut self) {
        for id in self.rig.committed.drain(..) {
            self.model.acknowledged(id);
            self.unanswered.retain(|(sent, _)| sent.id != id);
        }
        self.model.note_expiry(&self.rig);
    }

    /// Some of the requests in flight land, and then perhaps the power fails.
    fn crash(&mut self) {
        self.take_replies();
        for (_, request) in std::mem::take(&mut self.rig.in_flight) {
            if self.chance(0.5) {
                _ = linerate_storage::Disk::execute(&mut self.rig.disk, request);
            }
        }
        self.rig.disk.fault = None;
        self.rig.disk.is_full = false;
        self.rig.disk.fuse = None;
        if self.chance(0.6) {
            let loss = *self.rig.random.choice(&[0.02, 0.2, 0.5, 1.0]).unwrap();
            self.rig.disk.lose_power(&mut self.rig.random, loss);
            self.rig.boot += 1;
            self.model.lost_power();
        }
    }

    fn repair(&mut self) {
        let inspection = self.rig.inspect();
        // A damaged segment that has expired can come back with a loss of power.
        let is_found = !inspection.is_sound();
        self.model.is_set_aside |= is_found;
        self.rig.disk.fuse = self.chance(0.3).then(|| self.rig.random.usize(..8));
        let outcome = inspection.write_off(&mut self.rig.disk);
        self.crash();
        let left = self.rig.inspect();
        if is_found && outcome.is_ok() {
            assert!(left.is_sound(), "a repair left {:?} and {:?}", left.damage, left.losses);
            self.model.repaired();
        }
    }

    fn restart(&mut self) {
        while self.chance(0.25) {
            self.rig.disk.fuse = Some(self.rig.random.usize(..40));
            _ = self.rig.restart();
            self.crash();
        }
        if !self.model.has_damage() && self.chance(0.3) {
            let inspection = self.rig.inspect();
            assert!(inspection.is_sound(), "a crash passed for damage: {:?}", inspection.damage);
        }
        self.rig.faults.clear();
        self.rig.restart().unwrap();
        self.small_files.reload(&mut self.rig);
        self.model.check(&mut self.rig);
        for (sent, sequence) in self.unanswered.clone() {
            match self.append(sent, Some(sequence)) {
                Err(AppendError::OutOfSequence) => return self.start_afresh(),
                outcome => outcome.unwrap(),
            }
        }
    }
}
