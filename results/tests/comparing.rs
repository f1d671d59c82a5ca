use linerate_results::*;
use serde_json::json;

fn result(metric: &str, values: impl IntoIterator<Item = f64>) -> RunResult {
    let trials = values.into_iter().map(|value| Trial::from([(metric.to_owned(), value)]));
    RunResult { verdict: Verdict::Pass, trials: trials.collect(), ..Default::default() }
}

fn judge(metric: &str, base: &[f64], new: &[f64]) -> Judgement {
    let [base, new] = [base, new].map(|values| result(metric, values.iter().copied()));
    Comparison::new(&base, &new, 0.05).unwrap().judgement()
}

#[test]
fn each_metric_is_judged_in_its_own_direction_against_the_noise() {
    let (steady, lower) = ([100.0, 100.5, 99.5], [80.0, 80.5, 79.5]);
    assert_eq!(judge("produce", &steady, &lower), Judgement::Worse);
    assert_eq!(judge("ack p99", &steady, &lower), Judgement::Better);
    assert_eq!(judge("server CPU", &lower, &steady), Judgement::Worse);
    assert_eq!(judge("produce", &[100.0; 3], &[97.0; 3]), Judgement::Same);
    assert_eq!(judge("produce", &steady, &[50.0, 80.0, 120.0]), Judgement::Inconclusive);
    assert_eq!(judge("produce", &steady, &[1.0, 1.0]), Judgement::Inconclusive);
}

#[test]
fn the_interval_is_welch_s() {
    // Logarithms 0, 0.1 and 0.2 on both sides: four degrees of freedom, for which t is 4.604.
    let trials = result("produce", [0.0, 0.1, 0.2].map(f64::exp));
    let shown = Comparison::new(&trials, &trials, 0.05).unwrap().render(Format::Terminal);
    assert!(shown.contains("+0.0% (-31.3% to +45.6%)"), "{shown}");
}

#[test]
fn with_a_tenth_of_noise_alarms_are_rare_and_a_fifth_less_is_caught() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut alarms = |factor: f64| {
        let mut draw =
            |mean: f64| Vec::from_iter((0..5).map(|_| mean * (0.9 + 0.2 * random.f64())));
        (0..2000)
            .filter(|_| judge("produce", &draw(1.0), &draw(factor)) == Judgement::Worse)
            .count()
    };
    assert!(alarms(1.0) <= 20 && alarms(0.8) >= 1900);
}

#[test]
fn unlike_workloads_and_unsound_runs_are_refused_and_a_fault_is_worse() {
    let with = |scenario: serde_json::Value, verdict| RunResult {
        scenario: scenario.as_object().unwrap().clone(),
        verdict,
        ..result("produce", [1.0; 3])
    };
    let base = with(
        json!({"name": "a", "rate": "max", "payload-file": "a.log", "acks": "1"}),
        Verdict::Pass,
    );
    let against = |scenario, verdict| {
        Comparison::new(&base, &with(scenario, verdict), 0.05).map(|found| found.judgement())
    };
    let alike =
        json!({"name": "b", "rate": "max", "payload-file": "b.log", "acks": "1", "novel": 1});
    assert_eq!(against(alike.clone(), Verdict::Pass).unwrap(), Judgement::Same);
    assert_eq!(against(alike.clone(), Verdict::Fail).unwrap(), Judgement::Worse);
    assert!(against(alike, Verdict::Interrupted).is_err());
    let unlike = against(json!({"rate": "1/s", "payload-file": null, "acks": "1"}), Verdict::Pass);
    assert!(unlike.unwrap_err().to_string().contains("differ in rate, payload-file;"));
}

#[test]
fn a_name_stays_text_in_every_format() {
    let named = |values| RunResult {
        name: "<b>\"[x](y)\"\n\u{1b}".to_owned(),
        ..result("produce", values)
    };
    let comparison = Comparison::new(&named([9.0; 3]), &named([3.0, 4.0, 3.5]), 0.05).unwrap();
    for format in [Format::Markdown, Format::Junit] {
        let text = comparison.render(format);
        assert!(
            !text.contains("<b>") && !text.contains("\"[x](") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert!(
        comparison
            .render(Format::Junit)
            .contains("<failure message=\"worse: from 9.00 MB/s to 3.48 MB/s")
    );
    let parsed =
        |format| serde_json::from_str::<serde_json::Value>(&comparison.render(format)).unwrap();
    assert_eq!(
        parsed(Format::Bencher)[&named([0.0; 3]).name]["produce"],
        json!({"value": 3.5, "lower_value": 3.0, "upper_value": 4.0})
    );
    assert_eq!(parsed(Format::Github { is_more_better: true })[0]["value"], 3.5);
    assert_eq!(parsed(Format::Github { is_more_better: false }), json!([]));
}

#[test]
fn a_throughput_that_falls_to_nothing_is_worse() {
    let (base, mut new) = (result("consume", [1.0; 4]), result("consume", [1.0; 4]));
    new.trials[2].clear();
    assert_eq!(Comparison::new(&base, &new, 0.05).unwrap().judgement(), Judgement::Worse);
}

#[test]
fn pairs_show_a_change_that_drift_would_hide() {
    let drifting = [100.0, 200.0, 50.0, 150.0];
    let [base, new] =
        [1.0, 0.8].map(|factor| result("produce", drifting.map(|speed| speed * factor)));
    assert_eq!(Comparison::new(&base, &new, 0.05).unwrap().judgement(), Judgement::Inconclusive);
    assert_eq!(Comparison::of_pairs(&base, &new, 0.05).unwrap().judgement(), Judgement::Worse);
}
