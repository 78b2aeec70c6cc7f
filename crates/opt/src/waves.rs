//! The orders in which functions are visited.

use ferrocast_ir::{GlobalId, Module};

/// Functions in groups. None needs the result of another in its group, so they can run in parallel.
pub struct Waves {
    pub functions: Vec<GlobalId>,
    ends: Vec<usize>,
}

impl Waves {
    pub fn new(mut functions: Vec<GlobalId>, rank: impl Fn(GlobalId) -> u32) -> Self {
        functions.sort_by_key(|&id| rank(id));
        let waves = functions.chunk_by(|&one, &other| rank(one) == rank(other));
        let ends = waves.scan(0, |end, wave| {
            *end += wave.len();
            Some(*end)
        });
        Self {
            ends: ends.collect(),
            functions,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[GlobalId]> {
        let starts = [0].iter().chain(&self.ends);
        (starts.zip(&self.ends)).map(|(&start, &end)| &self.functions[start..end])
    }
}

enum Visit {
    Enter(GlobalId),
    /// With the place where the function's callees start in a stack.
    Leave(GlobalId, usize),
}

/// The functions with bodies, each after those that it calls, but for cycles.
pub fn callees_first(module: &Module) -> Waves {
    let defined = module.defined_functions();
    if defined.len() < 2 || defined.iter().all(|&id| module[id].is_kernel()) {
        return Waves::new(defined, |_| 0);
    }
    // The height of a function is 0 until it is left.
    let mut heights = vec![None; module.global_count()];
    let mut pending = Vec::from_iter(defined.into_iter().rev().map(Visit::Enter));
    let (mut order, mut callees) = (Vec::new(), Vec::<GlobalId>::new());
    while let Some(visit) = pending.pop() {
        match visit {
            Visit::Enter(id) if heights[id.index()].is_some() => {}
            Visit::Enter(id) => {
                heights[id.index()] = Some(0);
                let (body, first) = (module[id].body().expect("a definition"), callees.len());
                let calls = body
                    .instructions()
                    .filter(|&value| body[value].op.is_call());
                let named = calls.filter_map(|call| module.as_global(body.callee(call)));
                callees.extend(named.filter(|&callee| module[callee].body().is_some()));
                pending.push(Visit::Leave(id, first));
                pending.extend(callees[first..].iter().copied().map(Visit::Enter));
            }
            Visit::Leave(id, first) => {
                let below = callees
                    .drain(first..)
                    .filter_map(|callee| heights[callee.index()]);
                heights[id.index()] = Some(below.max().unwrap_or(0) + 1);
                order.push(id);
            }
        }
    }
    Waves::new(order, |id| heights[id.index()].unwrap_or(0))
}
