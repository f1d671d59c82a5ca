//! What several of these tests share.

use linerate_results::Notice;

/// A warning's code as `result.json` spells it.
pub fn stored_code(warning: &Notice) -> String {
    serde_json::to_value(&warning.code).unwrap().as_str().unwrap().to_owned()
}
