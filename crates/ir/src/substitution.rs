//! Replacing values without use lists.

use crate::{Body, Value};
use std::hint::select_unpredictable;

/// Pending replacements of local values. A replacement may itself be replaced.
#[derive(Default)]
pub struct Substitution {
    /// The last entry stays [`Value::NONE`], and stands for all that are beyond it.
    targets: Vec<Value>,
}

impl Substitution {
    /// With room for the values of `body`, and some new ones.
    pub fn for_body(body: &Body) -> Self {
        let targets = Vec::with_capacity((body.value_count() * 5 / 4 + 2).next_multiple_of(256));
        Self { targets }
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    #[inline]
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(old.is_local() && old != new);
        if old.index() + 1 >= self.targets.len() {
            self.targets
                .resize((old.index() + 2).next_multiple_of(256), Value::NONE);
        }
        self.targets[old.index()] = new;
    }

    #[inline]
    pub fn is_replaced(&self, value: Value) -> bool {
        self.target(value).is_some()
    }

    /// For the first values in order, whether each is replaced. Later ones are not.
    pub fn marks(&self) -> impl ExactSizeIterator<Item = bool> {
        self.targets.iter().map(|&target| target != Value::NONE)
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
        if !self.is_empty() {
            self.update_all(body.operands_mut(value));
        }
    }

    /// Whether an operand is replaced cannot be predicted, so this branches only on chains.
    #[inline]
    fn update_all(&mut self, operands: &mut [Value]) {
        for operand in operands {
            let target = |value: Value| self.targets[value.index().min(self.targets.len() - 1)];
            let first = target(*operand);
            *operand = match target(first) {
                Value::NONE => select_unpredictable(first == Value::NONE, *operand, first),
                _ => self.resolve_chain(*operand),
            };
        }
    }

    /// Rewrites every use, and takes the replaced instructions out of their blocks.
    pub fn apply(mut self, body: &mut Body) {
        if self.is_empty() {
            return;
        }
        self.update_all(body.all_operands_mut());
        body.retain(|value| self.targets[value.index().min(self.targets.len() - 1)] == Value::NONE);
    }
}
