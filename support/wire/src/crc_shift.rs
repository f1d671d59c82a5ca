//! Joins the CRC-32C of two pieces without reading either again.
//!
//! The CRC of `a` and then `b` is `CrcShift::by(b.len()).of(crc(a)) ^ crc(b)`. The libraries'
//! functions for this work out the shift on every call, which takes longer than reading a batch.

/// Polynomials are reflected, as in the CRC itself: the highest bit stands for 1.
const POLYNOMIAL: u32 = 0x82F6_3B78;
const ONE: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub(crate) struct CrcShift(u32);

impl CrcShift {
    pub(crate) fn by(bytes: usize) -> Self {
        const ONE_BYTE: u32 = ONE >> 8;
        let bits = (0..usize::BITS - bytes.leading_zeros()).rev();
        Self(bits.fold(ONE, |power, bit| match (multiply(power, power), bytes >> bit & 1) {
            (square, 0) => square,
            (square, _) => multiply(square, ONE_BYTE),
        }))
    }

    pub(crate) fn of(self, crc: u32) -> u32 {
        multiply(self.0, crc)
    }
}

fn multiply(a: u32, mut b: u32) -> u32 {
    let mut product = 0;
    for bit in (0..u32::BITS).rev() {
        product ^= b * (a >> bit & 1);
        b = (b >> 1) ^ (POLYNOMIAL * (b & 1));
    }
    product
}

#[cfg(test)]
mod tests {
    use crc_fast::crc32_iscsi as crc;

    use super::*;

    #[test]
    fn two_checksums_join_to_that_of_the_whole() {
        let mut whole = vec![0; 70_000];
        fastrand::Rng::with_seed(1).fill(&mut whole);
        for cut in [0, 1, 40, 4464, 69_999, 70_000] {
            let (a, b) = whole.split_at(cut);
            assert_eq!(CrcShift::by(b.len()).of(crc(a)) ^ crc(b), crc(&whole), "{cut}");
        }
    }
}
