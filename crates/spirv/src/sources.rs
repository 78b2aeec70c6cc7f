//! What values are computed from.

use ferrocast_ir::{Body, Value};

/// Marks the given values and all that they are computed from. Empty if none is given.
pub fn sources_of(body: &Body, mut pending: Vec<Value>) -> Vec<bool> {
    if pending.is_empty() {
        return Vec::new();
    }
    let mut is_source = vec![false; body.value_count()];
    while let Some(value) = pending.pop() {
        let seen = is_source.get_mut(value.index());
        if seen.is_some_and(|seen| !std::mem::replace(seen, true)) {
            pending.extend(body.operands(value));
        }
    }
    is_source
}
