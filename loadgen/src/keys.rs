//! A run's keys, made beforehand with their hashes.

use clap::ValueEnum;
use fastrand::Rng;
use serde::Serialize;

pub(crate) const KEY_BYTES: usize = "key-000000".len();

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyChoice {
    None,
    Sequential,
    Uniform,
    /// The nth key comes 1/n as often as the first
    Zipf,
}

linerate_settings::plain_key_values!(KeyChoice);

enum Draw {
    Sequential,
    Uniform,
    /// The keys' weights, added up.
    Weighted(Vec<f64>),
}

pub struct Keys {
    draw: Draw,
    texts: Vec<[u8; KEY_BYTES]>,
    hashes: Vec<u32>,
}

impl Keys {
    pub const COUNT_MAX: u64 = 1_000_000;

    /// `None` for [`KeyChoice::None`].
    pub fn new(choice: KeyChoice, count: u32) -> Option<Self> {
        let draw = match choice {
            KeyChoice::None => return None,
            KeyChoice::Sequential => Draw::Sequential,
            KeyChoice::Uniform => Draw::Uniform,
            KeyChoice::Zipf => {
                let add_weight = |sum: &mut f64, rank: u32| {
                    *sum += 1.0 / f64::from(rank);
                    Some(*sum)
                };
                Draw::Weighted((1..=count).scan(0.0, add_weight).collect())
            }
        };
        let text = |key| {
            format!("key-{key:06}").into_bytes().try_into().expect("there are at most a million")
        };
        let texts: Vec<[u8; KEY_BYTES]> = (0..count).map(text).collect();
        Some(Self { draw, hashes: texts.iter().map(|text| java_hash(text)).collect(), texts })
    }

    pub(crate) fn count(&self) -> u32 {
        self.texts.len() as u32
    }

    #[inline]
    pub(crate) fn text(&self, key: u32) -> &[u8] {
        &self.texts[key as usize]
    }

    #[inline]
    pub(crate) fn partition(&self, key: u32, partitions: usize) -> usize {
        (self.hashes[key as usize] % partitions as u32) as usize
    }

    #[inline]
    pub(crate) fn after(&self, key: u32, random: &mut Rng) -> u32 {
        match &self.draw {
            Draw::Sequential => (key + 1) % self.count(),
            Draw::Uniform => random.u32(..self.count()),
            Draw::Weighted(cumulative) => {
                let drawn = random.f64() * cumulative[cumulative.len() - 1];
                cumulative.partition_point(|sum| *sum < drawn) as u32
            }
        }
    }
}

/// As Java's producer takes it, before the remainder by the number of partitions.
fn java_hash(key: &[u8]) -> u32 {
    murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_those_in_kafka_s_own_tests() {
        for (key, hash) in [("21", -973932308), ("foobar", -790332482), ("abc", 479470107)] {
            assert_eq!(java_hash(key.as_bytes()), (hash & i32::MAX) as u32, "{key}");
        }
    }

    #[test]
    fn each_choice_has_its_distribution() {
        for (choice, expected) in [
            (KeyChoice::Sequential, [0.25; 4]),
            (KeyChoice::Uniform, [0.25; 4]),
            (KeyChoice::Zipf, [0.48, 0.24, 0.16, 0.12]),
        ] {
            let keys = Keys::new(choice, 4).unwrap();
            let mut random = Rng::with_seed(1);
            let mut key = 0;
            let mut shares = [0.0f64; 4];
            for _ in 0..100_000 {
                key = keys.after(key, &mut random);
                shares[key as usize] += 1e-5;
            }
            assert!(
                shares
                    .iter()
                    .zip(expected)
                    .all(|(share, expected)| (share - expected).abs() < 0.01),
                "{choice:?}: {shares:?}"
            );
        }
    }
}
