//! A front end's JSON log events. Three properties are always there, and others come and go.

use std::fmt::Write;
use std::time::{Duration, SystemTime};

use fastrand::Rng;

const COMPONENTS: [&str; 6] = ["AggService", "Gateway", "Auth", "Search", "Checkout", "Profile"];
const RESOURCES: [&str; 6] = ["users", "orders", "items", "carts", "sessions", "reviews"];
const WORDS: [&str; 16] = [
    "request", "upstream", "cache", "miss", "hit", "retry", "timeout", "token", "expired",
    "queued", "served", "from", "after", "shard", "lookup", "done",
];
const MESSAGE_OPENING: &str = r#","Message":""#;
const MESSAGE_CLOSING: &str = r#""}}"#;

pub(crate) struct Events {
    random: Rng,
    time: SystemTime,
}

impl Events {
    pub(crate) fn new(seed: u64, time: SystemTime) -> Self {
        Self { random: Rng::with_seed(seed), time }
    }

    /// About 200 bytes on average.
    pub(crate) fn varied(&mut self) -> String {
        let mut event = self.opening();
        let random = &mut self.random;
        let mut add = |chance: f64, property: fn(&mut Rng) -> String| {
            if random.f64() < chance {
                event.push_str(&property(random));
            }
        };
        add(0.85, |random| format!(r#","RequestId":"{:016x}""#, random.u64(..)));
        add(0.5, |random| format!(r#","DurationMs":{:.1}"#, (random.f64() * 7.0).exp()));
        add(0.45, |random| {
            format!(r#","Path":"/v2/{}/{}""#, pick(random, &RESOURCES), random.u32(..100_000))
        });
        add(0.45, |random| {
            format!(r#","Status":{}"#, pick(random, &[200, 200, 200, 200, 304, 404, 503]))
        });
        add(0.15, |random| {
            format!(r#","Tags":["{}","{}"]"#, pick(random, &WORDS), pick(random, &WORDS))
        });
        add(0.1, |random| {
            format!(r#","Upstream":{{"Attempt":{},"Cached":{}}}"#, random.u8(1..4), random.bool())
        });
        event + "}}"
    }

    /// Exactly `bytes` long. Where that is too short for an event, it is the start of one.
    pub(crate) fn sized(&mut self, bytes: usize) -> String {
        let mut event = self.opening() + MESSAGE_OPENING;
        if event.len() + MESSAGE_CLOSING.len() > bytes {
            event.push_str("  ");
            event.truncate(bytes);
            return event;
        }
        while event.len() < bytes {
            // Writing to a string cannot fail.
            let _ = match self.random.u8(..5) {
                0 => write!(event, "id={:08x} ", self.random.u32(..)),
                _ => write!(event, "{} ", pick(&mut self.random, &WORDS)),
            };
        }
        event.truncate(bytes - MESSAGE_CLOSING.len());
        event + MESSAGE_CLOSING
    }

    /// Leaves `Properties` open.
    fn opening(&mut self) -> String {
        let random = &mut self.random;
        self.time += Duration::from_micros(random.u64(..500));
        format!(
            r#"{{"EventType":"{}","TimeStamp":"{}","Properties":{{"StackId":"Server{}","ComponentId":"{}","ClientId":"{}""#,
            pick(random, &["INFO", "INFO", "INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"]),
            humantime::format_rfc3339_micros(self.time),
            random.u8(1..=16),
            pick(random, &COMPONENTS),
            random.u16(1..5000),
        )
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
