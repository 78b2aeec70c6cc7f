//! Replacing values without use lists.

use crate::{Body, Value};

/// Pending replacements of local values. A replacement may itself be replaced.
#[derive(Default)]
pub struct Substitution {
    targets: Vec<Value>,
}

impl Substitution {
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(old.is_local() && old != new);
        if old.index() >= self.targets.len() {
            self.targets
                .resize((old.index() + 1).next_multiple_of(256), Value::NONE);
        }
        self.targets[old.index()] = new;
    }

    #[inline]
    pub fn is_replaced(&self, value: Value) -> bool {
        self.target(value).is_some()
    }

    #[inline]
    fn target(&self, value: Value) -> Option<Value> {
        self.targets.get(value.index())?.some()
    }

    /// What `value` now stands for.
    #[inline]
    pub fn resolve(&mut self, value: Value) -> Value {
        match self.target(value) {
            None => value,
            Some(target) if !self.is_replaced(target) => target,
            Some(_) => self.resolve_chain(value),
        }
    }

    /// Shortens the chain as well, so that long ones are walked once.
    #[cold]
    fn resolve_chain(&mut self, mut value: Value) -> Value {
        let mut end = value;
        while let Some(next) = self.target(end) {
            end = next;
        }
        while value != end {
            value = std::mem::replace(&mut self.targets[value.index()], end);
        }
        end
    }

    /// Brings one instruction's operands up to date.
    #[inline]
    pub fn update(&mut self, body: &mut Body, value: Value) {
        for operand in body.operands_mut(value) {
            *operand = self.resolve(*operand);
        }
    }

    /// Rewrites every use, and takes the replaced instructions out of their blocks.
    pub fn apply(mut self, body: &mut Body) {
        if self.is_empty() {
            return;
        }
        for at in 0..body.order.len() {
            let block = body.order[at];
            let mut insts = std::mem::take(&mut body[block].insts);
            insts.retain(|&value| !self.is_replaced(value));
            for &value in &insts {
                self.update(body, value);
            }
            body[block].insts = insts;
        }
    }
}
