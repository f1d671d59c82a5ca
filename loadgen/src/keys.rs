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
    Zipf,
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
            KeyChoice::Zipf => Draw::Zipf,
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
            Draw::Zipf => zipf_rank(self.count(), random) - 1,
        }
    }
}

/// From 1 to `count`, with a chance in proportion to 1/rank. It picks a doubling, then a rank in it,
/// and keeps that with the chance of its weight against that of the doubling's first.
#[inline]
fn zipf_rank(count: u32, random: &mut Rng) -> u32 {
    loop {
        let first = 1 << random.u32(..=count.ilog2());
        let bits = random.u64(..);
        let rank = first | bits as u32 & (first - 1);
        let below_rank = ((bits >> 32) * u64::from(rank)) >> 32;
        if below_rank < first.into() && rank <= count {
            return rank;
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
    fn a_million_zipf_keys_share_each_tenfold_range_as_their_weights_do() {
        let weight =
            |ranks: std::ops::Range<u32>| ranks.map(|rank| 1.0 / f64::from(rank)).sum::<f64>();
        let mut random = Rng::with_seed(1);
        let mut shares = [0.0; 6];
        (0..500_000)
            .for_each(|_| shares[zipf_rank(999_999, &mut random).ilog10() as usize] += 2e-6);
        for (power, share) in (0..).zip(shares) {
            let expected = weight(10u32.pow(power)..10u32.pow(power + 1)) / weight(1..1_000_000);
            assert!((share - expected).abs() < 0.002, "{shares:?}");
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
