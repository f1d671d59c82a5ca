//! Exit status 0 means that the table has everything, or that the user has accepted what it lacks.

use std::os::unix::fs::PermissionsExt;

use super::*;

const FILE: &str = "--input in.json --to t";

#[test]
fn more_than_one_record_in_a_hundred_may_not_be_rejected_or_mistyped() {
    for (faults, exit_code) in
        [("junk\n", 0), ("junk\njunk\n", 1), ("junk\n{\"n\":\"12,50\"}\n", 1)]
    {
        let sandbox = Sandbox::new();
        sandbox.write("in.json", records(0..99) + faults);
        export(&sandbox, FILE, exit_code);
        assert_eq!(integers(&sandbox, "t", "n"), Vec::from_iter(0..99));
    }
}

#[test]
fn a_failure_outlasts_later_good_records_until_it_is_accepted() {
    let sandbox = Sandbox::new();
    let mut text = records(0..10) + "junk\n";
    sandbox.write("in.json", &text);
    assert!(export(&sandbox, FILE, 1).contains("1 of 11 were rejected or mistyped, which"));
    text += &records(10..20);
    sandbox.write("in.json", &text);
    assert!(
        export(&sandbox, FILE, 1)
            .contains("1 of 21 were rejected or mistyped, counting earlier runs")
    );
    export(&sandbox, &format!("{FILE} --max-rejected 5%"), 0);
    export(&sandbox, FILE, 0);
}

#[test]
fn good_records_of_earlier_runs_do_not_excuse_a_bad_run() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", records(0..1000));
    export(&sandbox, FILE, 0);
    sandbox.write("in.json", records(0..1001) + "junk\n");
    export(&sandbox, FILE, 1);
}

#[test]
fn records_that_expired_unread_fail_every_run_until_their_loss_is_accepted() {
    let sandbox = Sandbox::new();
    let (_server, address) = sandbox.serve("--data-dir data --retention 8MiB");
    let topic = format!("--brokers {address} --topic logs --to t");
    send(&sandbox, &address, "logs", &records(0..3));
    export(&sandbox, &topic, 0);
    let long = (3..12_000).map(|n| format!("{{\"n\":{n},\"filler\":\"{}\"}}\n", "x".repeat(1000)));
    send(&sandbox, &address, "logs", &String::from_iter(long));
    for _ in 0..2 {
        assert!(export(&sandbox, &topic, 1).contains("--allow-expired"));
    }
    assert!(integers(&sandbox, "t", "n").len() < 12_000);
    export(&sandbox, &format!("{topic} --allow-expired"), 0);
    export(&sandbox, &topic, 0);
}

#[test]
fn an_emptied_table_is_refused_until_that_is_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", records(0..3));
    export(&sandbox, FILE, 0);
    std::fs::remove_file(sandbox.path("t/part-0000000001-000000.parquet")).unwrap();
    assert!(export(&sandbox, FILE, 2).contains("has no Parquet file"));
    export(&sandbox, &format!("{FILE} --allow-missing-rows"), 0);
    sandbox.write("in.json", records(0..5));
    export(&sandbox, FILE, 0);
    assert_eq!(integers(&sandbox, "t", "n"), [3, 4]);
    std::fs::remove_file(sandbox.path("t/part-0000000002-000000.parquet")).unwrap();
    export(&sandbox, FILE, 2);
}

#[test]
fn only_a_new_table_s_folder_is_closed_to_other_users() {
    let sandbox = Sandbox::new();
    let mode_for_others = || sandbox.path("t").metadata().unwrap().permissions().mode() & 0o007;
    sandbox.write("in.json", records(0..3));
    export(&sandbox, FILE, 0);
    assert_eq!(mode_for_others(), 0);
    std::fs::set_permissions(sandbox.path("t"), PermissionsExt::from_mode(0o755)).unwrap();
    export(&sandbox, FILE, 0);
    assert_eq!(mode_for_others(), 0o005);
}

#[test]
fn a_table_that_is_older_than_its_checkpoint_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", records(0..2));
    export(&sandbox, FILE, 0);
    let backup = sandbox.snapshot("t");
    sandbox.write("in.json", records(0..3));
    export(&sandbox, FILE, 0);
    let checkpoint = sandbox.read("t/_checkpoint.json");
    sandbox.restore("t", &backup);
    sandbox.write("t/_checkpoint.json", checkpoint);
    assert!(export(&sandbox, FILE, 2).contains("has no manifest of commit 2"));
}

#[test]
fn output_that_is_collected_does_not_quote_a_rejected_line() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", "card=4111\n");
    let said = export(&sandbox, FILE, 1);
    assert!(said.contains("in.json:1") && !said.contains("4111"), "{said}");
}
