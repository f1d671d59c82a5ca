//! Why two results cannot be compared.

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error(
        "the workloads differ in {}; run both with the same scenario{}, or name the keys that are meant to differ in --vary",
        .0.join(", "),
        if .0.iter().any(|key| key == "stamp" || key == "streams") { " and the same --stamp, which before 0.2.0 was `record`" } else { "" }
    )]
    Unlike(Vec<String>),
    #[error("the {side} run's verdict is `{verdict}`, so its figures are no measure; run it again")]
    Unsound { side: &'static str, verdict: &'static str },
    #[error(
        "a sweep holds a run for each value, and only one of each side can be compared; name a value's folder in each, like base/linger-1 and new/linger-1"
    )]
    Sweep,
    #[error("the {side} run did not measure `{metric}`; {cure}")]
    Unmeasured { side: &'static str, metric: String, cure: &'static str },
}
