use linerate_wire::BatchBuilder;

use super::*;

const END: i64 = 1000;

/// Batches of ten offsets each.
fn reply(bases: &[i64]) -> Vec<u8> {
    bases.iter().flat_map(|base| BatchBuilder::gap(*base..base + 10)).collect()
}

/// How many of the batches are believed, and why no more.
fn judge(
    offset_check: &mut OffsetCheck,
    position: i64,
    bases: &[i64],
) -> (usize, Option<Rejection>) {
    let bytes = reply(bases);
    let (trusted_prefix, rejection) = offset_check.trusted_prefix(&bytes, position..i64::MAX, END);
    (trusted_prefix.len() * bases.len() / bytes.len(), rejection)
}

#[test]
fn without_compaction_no_jump_is_ever_believed() {
    let offset_check = &mut OffsetCheck::new(false);
    assert_eq!(judge(offset_check, 0, &[0, 10, 20]), (3, None));
    assert_eq!(judge(offset_check, 30, &[30, 50, 60]), (1, Some(Rejection::Jump(50))));
    for _ in 0..5 {
        assert_eq!(judge(offset_check, 40, &[50, 60]), (0, Some(Rejection::Jump(50))));
    }
}

#[test]
fn a_batch_never_goes_back_over_the_one_before() {
    for may_have_gaps in [false, true] {
        let offset_check = &mut OffsetCheck::new(may_have_gaps);
        let tries = [0, 1].map(|_| judge(offset_check, 0, &[0, 8, 20]));
        assert_eq!(tries, [(0, Some(Rejection::Unconfirmed)), (1, Some(Rejection::Back(8)))]);
        for bases in [&[8][..], &[8], &[8, 18]] {
            assert_eq!(judge(offset_check, 10, bases), (0, Some(Rejection::Back(8))));
        }
    }
}

#[test]
fn a_start_inside_a_batch_needs_a_second_witness() {
    let new = || OffsetCheck::new(false);
    assert_eq!(judge(&mut new(), 5, &[0, 10]), (2, None));
    assert_eq!(judge(&mut new(), END - 5, &[END - 10]), (1, None));
    let offset_check = &mut new();
    assert_eq!(
        [0, 1].map(|_| judge(offset_check, 5, &[0])),
        [(0, Some(Rejection::Back(0))), (1, None)]
    );
    let offset_check = &mut new();
    assert_eq!([0, 1].map(|_| judge(offset_check, 10, &[8, 20]).0), [0, 0]);
}

#[test]
fn a_gap_of_a_compacted_topic_must_come_twice() {
    let offset_check = &mut OffsetCheck::new(true);
    assert_eq!(judge(offset_check, 0, &[0, 10, 30, 70]), (1, Some(Rejection::Unconfirmed)));
    assert_eq!(judge(offset_check, 10, &[10, 30, 70, 90]), (3, Some(Rejection::Jump(90))));
    assert_eq!(judge(offset_check, 80, &[80, 90]), (1, Some(Rejection::Unconfirmed)));
    assert_eq!(judge(offset_check, END - 10, &[END - 10]), (1, None));
    for bases in [&[286, 40][..], &[END]] {
        let offset_check = &mut OffsetCheck::new(true);
        assert_eq!([0, 1].map(|_| judge(offset_check, 0, bases).0), [0, 0]);
    }
}

#[test]
fn a_flipped_offset_is_not_believed_for_being_the_one_that_was_due() {
    // The first batch is at 24, after a gap.
    assert_eq!(judge(&mut OffsetCheck::new(true), 8, &[8, 34]), (0, Some(Rejection::Unconfirmed)));
    // It is at 8, and the reader starts inside it.
    assert_eq!(
        judge(&mut OffsetCheck::new(false), 12, &[12, 18]),
        (0, Some(Rejection::Unconfirmed))
    );
}

#[test]
fn damage_is_believed_the_third_time() {
    let offset_check = &mut OffsetCheck::default();
    assert_eq!(
        [0, 10, 10, 10].map(|at| offset_check.confirms_damage(&(at..at + 10))),
        [false, false, false, true]
    );
    assert_eq!(
        [50, 50, 50, 51, 53].map(|at| offset_check.confirms_refusal(at)),
        [false, false, true, true, false]
    );
}
