//! Samples the CPU time and the memory of each side from `/proc`.

use std::collections::HashMap;

use linerate_results::Usage;
use procfs::process::{Process, Stat};
use procfs::{CurrentSI, KernelStats};

pub(super) struct Sampler {
    server: Option<Process>,
    harness: Option<Process>,
    /// Each client thread's name and CPU time, remembered after it has ended.
    threads: HashMap<i32, (String, f64)>,
    /// All that has been used, connecting included.
    latest: Usage,
    start: Usage,
    pub(super) series: Vec<Usage>,
}

fn cpu_seconds(stat: &Stat) -> f64 {
    (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64
}

impl Sampler {
    pub(super) fn start(server_id: Option<u32>) -> Self {
        let server = server_id.and_then(|id| Process::new(id as i32).ok());
        let mut sampler = Self {
            server,
            harness: Process::myself().ok(),
            threads: HashMap::new(),
            latest: Usage::default(),
            start: Usage::default(),
            series: Vec::new(),
        };
        sampler.read();
        sampler.start = sampler.latest;
        sampler.record(0.0);
        sampler
    }

    pub(super) fn sample(&mut self, seconds: f64) {
        self.read();
        self.record(seconds);
    }

    fn read(&mut self) {
        // A process's own figure includes its io_uring workers, also those that have ended.
        if let Some(stat) = self.server.as_ref().and_then(|server| server.stat().ok()) {
            self.latest.server_cpu_seconds = cpu_seconds(&stat);
            self.latest.server_bytes = stat.rss * procfs::page_size();
        }
        if let (Ok(KernelStats { total, .. }), Some(Ok(own))) =
            (KernelStats::current(), self.harness.as_ref().map(Process::stat))
        {
            let seconds = |ticks: u64| ticks as f64 / procfs::ticks_per_second() as f64;
            let busy = total.user
                + total.nice
                + total.system
                + total.irq.unwrap_or(0)
                + total.softirq.unwrap_or(0);
            self.latest.other_cpu_seconds = seconds(busy) - cpu_seconds(&own);
            self.latest.stolen_seconds = seconds(total.steal.unwrap_or(0));
        }
        let tasks =
            self.harness.iter().filter_map(|harness| harness.tasks().ok()).flatten().flatten();
        for stat in tasks.filter_map(|task| task.stat().ok()) {
            self.latest.harness_bytes = stat.rss * procfs::page_size();
            self.threads.insert(stat.pid, (stat.comm.clone(), cpu_seconds(&stat)));
        }
        let of = |prefix| {
            self.threads
                .values()
                .filter(|(name, _)| name.starts_with(prefix))
                .fold(0.0, |sum, (_, seconds)| sum + seconds)
        };
        self.latest.generator_cpu_seconds = of(linerate_loadgen::THREAD_NAME);
        self.latest.consumer_cpu_seconds = of(linerate_consume::THREAD_NAME);
    }

    fn record(&mut self, seconds: f64) {
        let (latest, start) = (self.latest, self.start);
        self.series.push(Usage {
            seconds,
            server_cpu_seconds: latest.server_cpu_seconds - start.server_cpu_seconds,
            generator_cpu_seconds: latest.generator_cpu_seconds - start.generator_cpu_seconds,
            consumer_cpu_seconds: latest.consumer_cpu_seconds - start.consumer_cpu_seconds,
            other_cpu_seconds: latest.other_cpu_seconds - start.other_cpu_seconds,
            stolen_seconds: latest.stolen_seconds - start.stolen_seconds,
            ..latest
        });
    }

    /// The server's and this process's highest resident memory, between samples too.
    pub(super) fn peak_bytes(&self) -> [Option<u64>; 2] {
        [&self.server, &self.harness]
            .map(|process| Some(process.as_ref()?.status().ok()?.vmhwm? * 1024))
    }
}
