//! A seeded host writes and rotates a log in every way, while `ship` and `export` run, are killed,
//! and are restored from backups. Both tables must then have each line as often as it was written.
//!
//! `LINERATE_MODEL_SEEDS=100..200` runs other seeds.

use std::fs;
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::pipeline::Pipeline;
use super::*;

const STEPS: usize = 30;
const SHIP: &str = "--input 'web=host/logs/*' --input 'web=host/old/*' --state host/state";
const DIRECT: &str = "export --input 'host/*/a*.log*' --format text --to direct --commit-every 1ms";
const LIVE: &str = "host/logs/a.log";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Rotation {
    Rename,
    CopyTruncate,
    /// The log goes on, and each copy has all of it so far.
    Copy,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Content {
    Unique,
    /// Each log opens with the same lines.
    Banner,
    /// Each log has only those, as a nightly job's has.
    Equal,
}

#[derive(Debug, Clone, Copy)]
struct Habits {
    rotation: Rotation,
    content: Content,
    /// A rotated file's name is these two with its number between them.
    names: (&'static str, &'static str),
    /// The newest rotated file has the number 1, and not the highest.
    renumbers: bool,
    /// After how many rotations a file is compressed.
    packs_after: Option<usize>,
    /// It is taken back to earlier backups. An export of the files would rightly refuse them then.
    is_restored: bool,
}

struct Host {
    pipeline: Pipeline,
    seed: u64,
    random: Rng,
    habits: Habits,
    log: File,
    /// The rest of a line that has been written in part.
    unwritten: String,
    has_own_line: bool,
    /// Whether each rotated file is compressed, from the oldest.
    rotated: Vec<bool>,
    written: Vec<String>,
    history: Vec<&'static str>,
}

type Step<'a> = &'a dyn Fn(&mut Host);

impl Habits {
    fn choose(random: &mut Rng) -> Self {
        let rotations =
            [Rotation::Rename, Rotation::Rename, Rotation::CopyTruncate, Rotation::Copy];
        let names =
            [("logs/a.log.", ""), ("logs/a.log-", ""), ("logs/a.", ".log"), ("old/a.log.", "")];
        Self {
            rotation: random.choice(rotations).unwrap(),
            content: random.choice([Content::Unique, Content::Banner, Content::Equal]).unwrap(),
            names: random.choice(names).unwrap(),
            renumbers: random.bool(),
            packs_after: random.choice([None, Some(0), Some(1)]).unwrap(),
            is_restored: random.u8(..3) == 0,
        }
    }
}

fn open_log(sandbox: &Sandbox) -> File {
    File::options().append(true).create(true).open(sandbox.path(LIVE)).unwrap()
}

impl Host {
    fn new(seed: u64) -> Self {
        let pipeline = Pipeline::new();
        for folder in ["host/logs", "host/old"] {
            fs::create_dir_all(pipeline.sandbox.path(folder)).unwrap();
        }
        let mut random = Rng::with_seed(seed);
        let mut host = Self {
            log: open_log(&pipeline.sandbox),
            pipeline,
            habits: Habits::choose(&mut random),
            seed,
            random,
            unwritten: String::new(),
            has_own_line: false,
            rotated: Vec::new(),
            written: Vec::new(),
            history: Vec::new(),
        };
        host.begin_log();
        host
    }

    fn sandbox(&self) -> &Sandbox {
        &self.pipeline.sandbox
    }

    /// Waits until files get a later time, since their clock is coarse.
    fn tick(&self) {
        let now = || -> SystemTime {
            self.sandbox().write("clock", "x");
            self.sandbox().path("clock").metadata().unwrap().modified().unwrap()
        };
        let before = now();
        while now() < before + Duration::from_millis(1) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// The last bytes may be held back.
    fn write(&mut self, lines: Vec<String>, held_bytes: usize) {
        self.unwritten.extend(lines.iter().map(|line| format!("{line}\n")));
        self.written.extend(lines);
        let held = self.unwritten.split_off(self.unwritten.len().saturating_sub(held_bytes));
        self.log.write_all(std::mem::replace(&mut self.unwritten, held).as_bytes()).unwrap();
    }

    fn write_events(&mut self, held_bytes: usize) {
        let count = self.random.choice([1, 3, 70, 400]).unwrap();
        let first = self.written.len();
        let count = if self.habits.content == Content::Equal { 0 } else { count };
        self.has_own_line |= count > 0;
        self.write((first..first + count).map(|n| format!("event {n}")).collect(), held_bytes);
    }

    fn begin_log(&mut self) {
        self.has_own_line = false;
        if self.habits.content != Content::Unique {
            self.write(["started", "all is well"].map(str::to_owned).into(), 0);
        }
    }

    /// Of the rotated file with this index, when there are `count`.
    fn name(&self, index: usize, count: usize) -> String {
        let (before, after) = self.habits.names;
        let number = if self.habits.renumbers { count - index } else { 20_260_101 + index };
        let is_packed = self.rotated.get(index) == Some(&true);
        format!("host/{before}{number}{after}{}", if is_packed { ".gz" } else { "" })
    }

    fn rotate(&mut self) {
        // A log that is emptied and then has its old lines and more looks exactly like one that was
        // only copied.
        if self.habits.rotation == Rotation::CopyTruncate && !self.has_own_line {
            self.write_events(0);
        }
        self.write(Vec::new(), 0);
        self.tick();
        let count = self.rotated.len();
        for index in (0..count).filter(|_| self.habits.renumbers) {
            self.sandbox().rename(&self.name(index, count), &self.name(index, count + 1));
        }
        self.rotated.push(false);
        let newest = self.name(count, count + 1);
        if self.habits.rotation == Rotation::Rename {
            self.sandbox().rename(LIVE, &newest);
            self.log = open_log(self.sandbox());
        } else {
            self.sandbox().write(&newest, self.sandbox().read(LIVE));
        }
        self.tick();
        if self.habits.rotation != Rotation::Copy {
            self.log.set_len(0).unwrap();
            self.begin_log();
        }
        if let Some(index) = self.habits.packs_after.and_then(|after| count.checked_sub(after)) {
            self.pack(index);
        }
    }

    /// As `gzip` does it, which keeps the time.
    fn pack(&mut self, index: usize) {
        let plain = self.sandbox().path(&self.name(index, self.rotated.len()));
        self.rotated[index] = true;
        let mut packed =
            File::create(self.sandbox().path(&self.name(index, self.rotated.len()))).unwrap();
        packed.write_all(&gzip(fs::read(&plain).unwrap())).unwrap();
        packed.set_modified(plain.metadata().unwrap().modified().unwrap()).unwrap();
        if self.random.u8(..4) == 0 {
            self.run_both();
        }
        fs::remove_file(plain).unwrap();
    }

    fn ship(&self) {
        self.pipeline.ship(SHIP, 0);
    }

    fn export_files(&self) {
        if !self.habits.is_restored {
            let output = self.sandbox().spawn(DIRECT).finish();
            assert!(output.status.success(), "{:?} {:?} {output:?}", self.habits, self.history);
            self.assert_has_all("direct");
        }
    }

    fn run_both(&self) {
        self.ship();
        self.export_files();
        self.pipeline.export("--format text");
        self.assert_has_all("t");
    }

    fn kill_one(&mut self) {
        let of_topic =
            format!("export --brokers {} --topic web --to t --format text", self.pipeline.address);
        let process = match self.random.u8(..3) {
            0 if !self.habits.is_restored => self.sandbox().spawn(DIRECT),
            1 => self.sandbox().spawn(&of_topic),
            _ => self.pipeline.shipper(&format!("{SHIP} --follow")),
        };
        std::thread::sleep(Duration::from_micros(self.random.u64(..40_000)));
        drop(process);
    }

    /// As a crash leaves it, after lines were sent and before that was saved.
    fn lose_last_save(&mut self) {
        self.write_events(0);
        self.ship();
        let state = self.sandbox().snapshot("host/state");
        self.write_events(0);
        self.ship();
        self.sandbox().restore("host/state", &state);
    }

    /// Every file is made anew, with its old time. A host that is taken back loses its newest lines,
    /// which the table already has, and writes others in their place.
    fn restore(&mut self) {
        self.write_events(0);
        self.run_both();
        self.write_events(0);
        let copy = |from: &str, to: &str| {
            let mut command = std::process::Command::new("cp");
            command.arg("-a").args([from, to].map(|name| self.pipeline.sandbox.path(name)));
            assert!(command.status().unwrap().success());
        };
        copy("host", "backup");
        if self.habits.is_restored {
            self.write_events(0);
            self.ship();
            self.pipeline.export("--format text");
        }
        fs::remove_dir_all(self.sandbox().path("host")).unwrap();
        self.sandbox().rename("backup", "host");
        self.log = open_log(self.sandbox());
    }

    fn step(&mut self) {
        let held_bytes = self.random.usize(1..6);
        let steps: [(&str, Step<'_>); 12] = [
            ("write", &|host| host.write_events(0)),
            ("write a part", &|host| host.write_events(held_bytes)),
            ("rotate", &Self::rotate),
            ("rotate", &Self::rotate),
            ("ship", &|host| host.ship()),
            ("export files", &|host| host.export_files()),
            ("run both", &|host| host.run_both()),
            ("run both", &|host| host.run_both()),
            ("kill", &Self::kill_one),
            ("kill", &Self::kill_one),
            ("lose a save", &Self::lose_last_save),
            ("restore", &Self::restore),
        ];
        let (name, step) = self.random.choice(steps).unwrap();
        self.history.push(name);
        step(self);
        self.tick();
    }

    /// All but a line that has no end yet.
    fn assert_has_all(&self, table: &str) {
        let seed = self.seed;
        let ended = &self.written[..self.written.len() - self.unwritten.matches('\n').count()];
        let mut surplus = std::collections::BTreeMap::<String, i64>::new();
        self.sandbox()
            .records(table)
            .into_iter()
            .for_each(|row| *surplus.entry(row).or_default() += 1);
        ended.iter().for_each(|line| *surplus.entry(line.clone()).or_default() -= 1);
        let wrong = Vec::from_iter(surplus.into_iter().filter(|(_, count)| *count != 0).take(4));
        assert!(
            wrong.is_empty(),
            "seed {seed}, `{table}`: {wrong:?} {:?} {:?}",
            self.habits,
            self.history
        );
    }
}

#[test]
fn every_line_is_in_the_table_once_whatever_happens_to_its_host() {
    let seeds = std::env::var("LINERATE_MODEL_SEEDS").unwrap_or("0..16".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut host = Host::new(seed);
        (0..STEPS).for_each(|_| host.step());
        host.write(Vec::new(), 0);
        host.run_both();
    }
}
