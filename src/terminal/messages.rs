//! Warnings, errors and news on standard error.

use std::io::Write;

use linerate_metrics::units::printable;

/// One line on standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn tell(label: &str, message: &dyn std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{label}: {}", printable(&message.to_string()));
}
