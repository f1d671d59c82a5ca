//! Any batch, with and without a true length and CRC, through the server's check and the verifier.
#![no_main]

use linerate_consume::{Verifier, split};
use linerate_wire::CheckedBatch;

fn verified_records(bytes: &[u8]) -> u64 {
    let mut verifier = Verifier::new(String::new(), [].into());
    let mut records = 0;
    let _ = split(bytes, &[], &mut 0, i64::MAX, |piece, offsets| {
        verifier.take(piece, offsets, |_, _| records += 1);
    });
    records
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = CheckedBatch::new(input);
    verified_records(input);

    let length = (9 + input.len() as u32).to_be_bytes();
    let crc = crc_fast::crc32_iscsi(input).to_be_bytes();
    let sealed = [&[0; 8][..], &length, &[0, 0, 0, 0, 2], &crc, input].concat();
    let records = verified_records(&sealed);
    if let Ok(checked) = CheckedBatch::new(&sealed) {
        assert_eq!(
            records,
            u64::from(checked.batch().record_count()),
            "it would be stored and not read"
        );
    }
});
