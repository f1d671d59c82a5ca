//! Changes to the command line that repeats a run.

/// Each of `flags` has its value in the word after it.
pub(crate) fn without_flags(command: &str, flags: &[&str]) -> String {
    let mut words = shlex::split(command).unwrap_or_default();
    for flag in flags {
        if let Some(at) = words.iter().position(|word| word == flag) {
            words.drain(at..words.len().min(at + 2));
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
