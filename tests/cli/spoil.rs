//! Every way in which the sweeps of small files spoil one.

/// `SWEEP_STRIDE=1` flips a bit in every byte.
fn stride(bytes: usize) -> usize {
    std::env::var("SWEEP_STRIDE").map_or((bytes / 6).clamp(1, 97), |stride| stride.parse().unwrap())
}

pub struct Spoilt {
    pub how: String,
    /// `None` if the file is deleted.
    pub contents: Option<Vec<u8>>,
    pub flipped_byte: Option<usize>,
}

/// The file deleted, emptied, as each of its `older` copies, and with a bit flipped in each of its
/// first `bytes_max` bytes.
pub fn spoilings(
    right: &[u8],
    older: Vec<Vec<u8>>,
    bytes_max: usize,
) -> impl Iterator<Item = Spoilt> {
    let whole = |how: &str, contents| Spoilt { how: how.to_owned(), contents, flipped_byte: None };
    let older = older
        .into_iter()
        .filter(move |copy| copy != right)
        .map(move |copy| whole("an older copy", Some(copy)));
    let mut random = fastrand::Rng::with_seed(right.len() as u64);
    let bytes = right.len().min(bytes_max);
    let flips = (0..bytes).step_by(stride(bytes)).map(move |at| {
        let mut contents = right.to_vec();
        let bit = random.u8(..8);
        contents[at] ^= 1 << bit;
        Spoilt {
            how: format!("bit {bit} of byte {at}"),
            contents: Some(contents),
            flipped_byte: Some(at),
        }
    });
    [whole("deleted", None), whole("emptied", Some(Vec::new()))]
        .into_iter()
        .chain(older)
        .chain(flips)
}
