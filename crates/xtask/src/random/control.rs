//! Branches, switches and loops, reducible or not. Every one of them ends.

use super::builder::{Builder, Holds, Label};
use crate::types::{INT_PREDICATES, Lane, Ty, pick};

/// How often nested loops may run their innermost body.
const MOST_REPETITIONS: u32 = 40;

/// A loop that runs while `counter predicate bound` holds.
struct Induction {
    lane: Lane,
    start: u128,
    step: u128,
    predicate: &'static str,
    bound: u128,
    /// The test comes after the body, and reads the counter after its step or before.
    tests_last: bool,
    tests_stepped: bool,
}

impl Induction {
    fn holds(&self, counter: u128) -> bool {
        let bias = if self.predicate.starts_with('s') {
            self.lane.sign()
        } else {
            0
        };
        let order = (counter ^ bias).cmp(&(self.bound ^ bias));
        match &self.predicate[self.predicate.len() - 2..] {
            "eq" => order.is_eq(),
            "ne" => order.is_ne(),
            "lt" => order.is_lt(),
            "le" => order.is_le(),
            "gt" => order.is_gt(),
            _ => order.is_ge(),
        }
    }

    /// The counter in each round, if there are at most `most`.
    fn rounds(&self, most: u32) -> Option<Vec<u128>> {
        let (mut counter, mut seen) = (self.start, Vec::new());
        while self.tests_last || self.holds(counter) {
            seen.push(counter);
            if seen.len() > most as usize {
                return None;
            }
            let next = counter.wrapping_add(self.step) & self.lane.mask();
            if self.tests_last && !self.holds(if self.tests_stepped { next } else { counter }) {
                break;
            }
            counter = next;
        }
        Some(seen)
    }
}

impl Builder {
    fn condition(&mut self) -> String {
        if self.chance(25) {
            self.operand(Ty::BOOL, 0)
        } else {
            self.expression(Ty::BOOL, 1)
        }
    }

    /// The statements of one arm or loop body.
    pub fn nested(&mut self, most: u32) {
        let start = self.function.scope.values.len();
        self.statements(most);
        self.observe_unused(start);
    }

    fn diverging(&mut self, work: impl FnOnce(&mut Self)) {
        let was_uniform = std::mem::replace(&mut self.function.is_uniform, false);
        work(self);
        self.function.is_uniform = was_uniform;
    }

    fn arm(&mut self, label: Label, next: Label) {
        self.enter(label);
        if self.chance(85) {
            self.nested(3);
        }
        self.jump(next);
    }

    pub fn choose(&mut self) {
        let arms = |this: &mut Self, condition: String| {
            let (then, join) = (this.new_block(), this.new_block());
            let otherwise = if this.rng.bool() {
                this.new_block()
            } else {
                join
            };
            this.branch(&condition, then, otherwise);
            // A second test with a shared target, as `&&` and `||` give.
            let then = if !this.function.is_uniform && this.chance(25) {
                this.enter(then);
                let (second, both) = (this.condition(), this.new_block());
                this.branch(&second, both, otherwise);
                both
            } else {
                then
            };
            this.arm(then, join);
            if otherwise != join {
                this.arm(otherwise, join);
            }
            this.enter(join);
        };
        if self.function.is_uniform && self.chance(30) {
            let condition = self.emit("trunc i32 %uniform to i1");
            arms(self, condition);
        } else {
            let condition = self.condition();
            self.diverging(|this| arms(this, condition));
        }
    }

    pub fn escape(&mut self) {
        if self.function.exits.is_empty() {
            return self.compute();
        }
        let (condition, next) = (self.condition(), self.new_block());
        let exit = pick(&mut self.rng, &self.function.exits);
        self.branch(&condition, exit, next);
        self.enter(next);
    }

    pub fn switch(&mut self) {
        let count = self.rng.u32(2..7);
        let is_complete = self.chance(30);
        let ty = Some(self.any_type().scalar())
            .filter(|ty| ty.lane.is_int() && ty.bits() >= 8 && self.rng.bool());
        let (ty, value) = match ty {
            _ if is_complete => (Ty::I32, self.computed_index(count)),
            Some(ty) => (ty, self.operand(ty, 1)),
            None => (Ty::I32, self.computed_index(count + 2)),
        };
        let mut keys: Vec<u128> = (0..count.into()).collect();
        if !is_complete {
            keys.iter_mut()
                .filter(|_| self.rng.bool())
                .for_each(|key| *key = ty.lane.mask() - *key / 2);
            keys.push(self.style.favourites[0]);
            keys.sort_unstable();
            keys.dedup();
        }
        let arms: Vec<Label> = (0..self.rng.usize(1..=keys.len().min(4)))
            .map(|_| self.new_block())
            .collect();
        let join = self.new_block();
        let default = if is_complete {
            self.new_block()
        } else {
            pick(&mut self.rng, &[join, arms[0]])
        };
        let mut text = format!("switch {ty} {value}, {} [", self.edge(default));
        for (index, &key) in keys.iter().enumerate() {
            let other = pick(&mut self.rng, &[join, arms[index % arms.len()]]);
            text += &format!(
                " {ty} {}, {}",
                ty.splat(key),
                self.edge(*arms.get(index).unwrap_or(&other))
            );
        }
        self.line(text + " ]");
        if is_complete {
            self.enter(default);
            self.line("unreachable");
        }
        self.diverging(|this| {
            for (index, &arm) in arms.iter().enumerate() {
                let fall_through = arms.get(index + 1).filter(|_| this.chance(20));
                this.arm(arm, *fall_through.unwrap_or(&join));
            }
        });
        self.enter(join);
    }

    fn induction(&mut self, most: u32) -> (Induction, Vec<u128>) {
        loop {
            let lane = Lane::Int(pick(&mut self.rng, &[8, 16, 32, 32, 32, 32, 64]));
            let is_plain = self.chance(60);
            let edge = pick(&mut self.rng, &lane.edges()).wrapping_sub(self.rng.u128(..4));
            let start = if is_plain { 0 } else { edge & lane.mask() };
            let step = if is_plain {
                1
            } else {
                pick(&mut self.rng, &[1i128, 2, 3, 4, 32, -1, -1, -3]) as u128
            };
            let end = start.wrapping_add(step.wrapping_mul(self.rng.u128(..=u128::from(most))));
            let induction = Induction {
                lane,
                start,
                step: step & lane.mask(),
                predicate: pick(&mut self.rng, &INT_PREDICATES),
                bound: end.wrapping_add(pick(&mut self.rng, &[0, 0, 1, u128::MAX])) & lane.mask(),
                tests_last: self.rng.bool(),
                tests_stepped: self.chance(75),
            };
            match induction.rounds(most) {
                Some(rounds) if rounds.len() > 1 || self.chance(5) => return (induction, rounds),
                _ => {}
            }
        }
    }

    pub fn repeat(&mut self) {
        let most =
            (MOST_REPETITIONS / self.function.repetitions).min(pick(&mut self.rng, &[4, 4, 8, 20]));
        if most < 2 {
            return self.compute();
        }
        let stays_uniform = self.function.is_uniform && self.rng.bool();
        let (mut induction, mut rounds) = self.induction(most);
        let bound = if self.chance(40) {
            let predicate = pick(&mut self.rng, &["slt", "ult"]);
            induction = Induction {
                lane: Lane::Int(32),
                start: 0,
                step: 1,
                predicate,
                ..induction
            };
            rounds = (0..most.into()).collect();
            if stays_uniform {
                self.emit(format!("urem i32 %uniform, {most}"))
            } else {
                self.computed_index(most)
            }
        } else {
            induction.lane.literal(induction.bound)
        };
        let below = rounds
            .iter()
            .max()
            .and_then(|&top| u32::try_from(top).ok()?.checked_add(1));
        let outer = self.function.repetitions;
        self.function.repetitions *= rounds.len().max(1) as u32;
        if stays_uniform {
            self.write_loop(&induction, &bound, below);
        } else {
            self.diverging(|this| this.write_loop(&induction, &bound, below));
        }
        self.function.repetitions = outer;
    }

    fn write_loop(&mut self, induction: &Induction, bound: &str, below: Option<u32>) {
        let ty = induction.lane.times(1);
        let counter = self.declare(Holds::Counter(ty), ty.splat(induction.start));
        let (header, latch, after) = (self.new_block(), self.new_block(), self.new_block());
        let test = |this: &mut Self, value: &str, next: Label| {
            let holds = this.emit(format!(
                "icmp {} {ty} {value}, {bound}",
                induction.predicate
            ));
            if this.chance(80) {
                return this.branch(&holds, next, after);
            }
            let fails = this.emit(format!("xor i1 {holds}, true"));
            this.branch(&fails, after, next);
        };
        self.jump(header);
        self.enter_cycle(header, self.function.scope.clone());
        let value = self.read(counter);
        if !induction.tests_last {
            let body = self.new_block();
            test(self, &value, body);
            self.enter(body);
        }
        self.add_value(ty, value.clone(), below);
        let outer_exits = self.function.exits.len();
        if !self.function.is_uniform {
            self.function.exits.extend([latch, after]);
        }
        self.nested(5);
        self.function.exits.truncate(outer_exits);
        self.jump(latch);
        self.enter(latch);
        let add = self.with_flags("add");
        let next = self.emit(format!("{add} {ty} {value}, {}", ty.splat(induction.step)));
        self.write(counter, next.clone());
        match (induction.tests_last, induction.tests_stepped) {
            (true, true) => test(self, &next, header),
            (true, false) => test(self, &value, header),
            (false, _) => self.jump(header),
        }
        self.enter(after);
        let last = self.read(counter);
        self.function.variables.pop();
        self.add_value(ty, last, None);
    }

    /// Blocks that jump among each other until their fuel runs out, entered at two places.
    pub fn tangle(&mut self) {
        let (amount, outer) = (self.rng.u32(3..8), self.function.repetitions);
        if amount * outer > MOST_REPETITIONS {
            return self.compute();
        }
        let (condition, after) = (self.condition(), self.new_block());
        let fuel = self.declare(Holds::Counter(Ty::I32), amount.to_string());
        let knots: Vec<Label> = (0..self.rng.u32(2..5)).map(|_| self.new_block()).collect();
        let scope = self.function.scope.clone();
        self.branch(&condition, knots[0], knots[1]);
        self.function.repetitions *= amount;
        self.diverging(|this| {
            for (index, &knot) in knots.iter().enumerate() {
                this.enter_cycle(knot, scope.clone());
                this.nested(2);
                let before = this.read(fuel);
                let left = this.emit(format!("sub i32 {before}, 1"));
                this.write(fuel, left.clone());
                let (is_spent, onward) = (
                    this.emit(format!("icmp eq i32 {left}, 0")),
                    this.new_block(),
                );
                this.branch(&is_spent, after, onward);
                this.enter(onward);
                let (condition, any) = (this.condition(), pick(&mut this.rng, &knots));
                this.branch(&condition, knots[(index + 1) % knots.len()], any);
            }
        });
        self.function.repetitions = outer;
        self.enter(after);
    }

    /// A division or a load that is undefined unless the branch before it is taken.
    pub fn guard_hazard(&mut self) {
        let (value, other) = (self.operand(Ty::I32, 1), self.operand(Ty::I32, 0));
        let result = self.declare(Holds::Data(Ty::I32), other.clone());
        let (then, join, divides) = (self.new_block(), self.new_block(), self.rng.bool());
        let is_safe = self.emit(format!(
            "icmp {} i32 {value}, {}",
            if divides { "sgt" } else { "ult" },
            if divides { 0 } else { 8 }
        ));
        self.branch(&is_safe, then, join);
        self.enter(then);
        if self.chance(25) {
            self.line(format!("call void @llvm.assume(i1 {is_safe})"));
        }
        let outcome = if divides {
            let op = pick(&mut self.rng, &["udiv", "sdiv", "urem", "srem"]);
            self.emit(format!("{op} i32 {other}, {value}"))
        } else {
            self.load_word(&value)
        };
        self.write(result, outcome);
        self.jump(join);
        self.enter(join);
        let outcome = self.read(result);
        self.function.variables.pop();
        self.add_value(Ty::I32, outcome, None);
    }

    /// Two arms that start with one computation, whose flag holds in only one of them.
    pub fn start_alike(&mut self) {
        let (a, b) = (self.operand(Ty::I32, 1), self.operand(Ty::I32, 0));
        let result = self.declare(Holds::Data(Ty::I32), b.clone());
        let (predicate, flags) = pick(&mut self.rng, &[("uge", ["nuw", ""]), ("ult", ["", "nuw"])]);
        let (arms, join) = ([self.new_block(), self.new_block()], self.new_block());
        let condition = self.emit(format!("icmp {predicate} i32 {a}, {b}"));
        self.branch(&condition, arms[0], arms[1]);
        for (arm, flag) in arms.into_iter().zip(flags) {
            self.enter(arm);
            let difference = self.emit(format!("sub {flag} i32 {a}, {b}"));
            self.write(result, difference);
            self.diverging(|this| this.nested(1));
            self.jump(join);
        }
        self.enter(join);
        let outcome = self.read(result);
        self.function.variables.pop();
        self.add_value(Ty::I32, outcome, None);
    }
}
