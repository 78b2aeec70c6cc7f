//! Counts a loop's iterations by running the few instructions that decide them.

use super::Nest;
use crate::manager::Function;
use ferrocast_analysis::{Address, LoopId};
use ferrocast_ir::fold::integer;
use ferrocast_ir::{Block, Flags, Inst, Op, Value, low_mask};
use smallvec::SmallVec;

/// The most values that a counted exit may depend on.
const MOST_STEPS: usize = 24;

/// One value that the exit depends on. Operands are positions of other steps.
struct Step {
    value: Value,
    /// `None` for a constant.
    inst: Option<Inst>,
    operands: SmallVec<[usize; 3]>,
    bits: u32,
    number: u128,
    /// What a `getelementptr` adds.
    offset: u128,
}

struct Program<'p, 'a> {
    f: &'p Function<'a>,
    header: Block,
    entry: Block,
    steps: Vec<Step>,
    /// Pointers are numbers too: their distance from this one.
    base: Option<Value>,
}

impl Program<'_, '_> {
    /// A constant, or the distance of a pointer from the base.
    fn number(&mut self, value: Value, bits: u32) -> Option<u128> {
        let (module, body) = (&*self.f.module, &*self.f.body);
        if module.types.space(module.type_of(body, value)).is_none() {
            return module.as_int(value);
        }
        let address = Address::of(module, body, value);
        (*self.base.get_or_insert(address.base) == address.base)
            .then(|| address.offset as u128 & low_mask(bits))
    }

    /// Gives the position of a value's step, which comes after those of its operands.
    fn add(&mut self, value: Value, depth: usize) -> Option<usize> {
        if let known @ Some(_) = self.steps.iter().position(|step| step.value == value) {
            return known;
        }
        let (module, body) = (&*self.f.module, &*self.f.body);
        let ty = module.type_of(body, value);
        let index_bits = module
            .types
            .space(ty)
            .map(|space| module.layout.pointer(space).index_bits.min(64));
        let bits = index_bits
            .or(module.types.int_bits(ty))
            .filter(|_| self.steps.len().max(depth) < MOST_STEPS)?;
        let mut step = Step {
            value,
            inst: body.get(value).copied(),
            operands: SmallVec::new(),
            bits,
            number: 0,
            offset: 0,
        };
        let address = index_bits.map(|_| Address::of(module, body, value));
        let is_carried = |value| body.phis(self.header).contains(&value);
        let compares_pointers = || {
            module
                .types
                .space(module.type_of(body, body.operand(value, 0)))
                .is_some()
        };
        match (step.inst.map(|inst| inst.op), address) {
            (Some(Op::Phi), _) if is_carried(value) => {
                step.number = self.number(body.incoming_from(value, self.entry)?, bits)?
            }
            (_, Some(address)) if is_carried(address.base) => {
                step.operands.push(self.add(address.base, depth + 1)?);
                step.offset = address.offset as u128;
            }
            (None, _) | (_, Some(_)) => {
                (step.inst, step.number) = (None, self.number(value, bits)?)
            }
            (Some(Op::ICmp), _)
                if compares_pointers() && !body[value].int_predicate().is_equality() =>
            {
                return None;
            }
            (Some(op), _)
                if bits <= 128
                    && (op.is_int_binary()
                        || matches!(
                            op,
                            Op::Trunc | Op::ZExt | Op::SExt | Op::ICmp | Op::Select
                        )) =>
            {
                for &operand in body.operands(value) {
                    step.operands.push(self.add(operand, depth + 1)?);
                }
            }
            _ => return None,
        }
        self.steps.push(step);
        Some(self.steps.len() - 1)
    }

    /// Passes the first iterations of a plain counter quickly: those after which the comparison
    /// `condition` is still `stays`, but no more than `most`. Gives how many.
    fn skip_ahead(
        &mut self,
        carried: &[(usize, usize)],
        condition: usize,
        stays: bool,
        most: usize,
    ) -> Option<usize> {
        let (&[(phi, next)], steps) = (carried, &self.steps) else {
            return None;
        };
        let is = |at: usize, op| steps[at].inst.filter(|inst| inst.op == op);
        let constant = |at: usize| steps[at].inst.is_none().then_some(steps[at].number);
        let (predicate, _) = (is(condition, Op::ICmp)?.int_predicate(), is(next, Op::Add)?);
        let (sum, test) = (&steps[next].operands, &steps[condition].operands);
        (sum[0] == phi && [phi, next].contains(&test[0])).then_some(())?;
        let (stride, bound, bits) = (constant(sum[1])?, constant(test[1])?, steps[phi].bits);
        let (start, lead) = (steps[phi].number, usize::from(test[0] == next));
        let after =
            |count: usize| start.wrapping_add(stride.wrapping_mul(count as u128)) & low_mask(bits);
        let goes_on =
            |&count: &usize| integer::compare(predicate, after(count + lead), bound, bits) == stays;
        let passed = (0..most).take_while(goes_on).count();
        self.steps[phi].number = after(passed);
        Some(passed)
    }

    fn run_iteration(&mut self) -> Option<()> {
        for at in 0..self.steps.len() {
            let (step, steps) = (&self.steps[at], &self.steps);
            let Some(inst) = step.inst.filter(|inst| inst.op != Op::Phi) else {
                continue;
            };
            let (operand, from) = (
                |at: usize| steps[step.operands[at]].number,
                steps[step.operands[0]].bits,
            );
            self.steps[at].number = match inst.op {
                Op::ICmp => {
                    integer::compare(inst.int_predicate(), operand(0), operand(1), from).into()
                }
                Op::GetElementPtr => operand(0).wrapping_add(step.offset) & low_mask(from),
                Op::Select => operand(if operand(0) == 1 { 1 } else { 2 }),
                op if op.is_cast() => {
                    integer::resize(op, Flags::NONE, operand(0), from, step.bits)?
                }
                op => integer::binary(op, Flags::NONE, operand(0), operand(1), from)?,
            };
        }
        Some(())
    }
}

pub struct Trips {
    /// How often the header runs, at most.
    pub count: usize,
    /// How many instructions only serve the count.
    pub overhead: usize,
    /// The block whose branch ends the loop after that count.
    pub exiting: Block,
}

fn count_at(f: &Function, nest: &Nest, id: LoopId, exiting: Block, limit: usize) -> Option<Trips> {
    let ([entry, latch], branch) = (nest.entry_and_latch(id), f.body.terminator(exiting));
    let &[condition, yes, _] = f.body.operands(branch) else {
        return None;
    };
    (f.body[branch].op == Op::Br && nest.dominators.dominates(exiting, latch)).then_some(())?;
    let mut program = Program {
        f,
        header: nest.loops[id].header,
        entry,
        steps: Vec::new(),
        base: None,
    };
    let (condition, mut carried, mut next) = (program.add(condition, 0)?, Vec::new(), 0);
    while let Some(step) = program.steps.get(next) {
        if step.inst.is_some_and(|inst| inst.op == Op::Phi) {
            carried.push((
                next,
                program.add(f.body.incoming_from(step.value, latch)?, 0)?,
            ));
        }
        next += 1;
    }
    let stays = u128::from(nest.loops.contains(id, yes.block()));
    let passed = program.skip_ahead(&carried, condition, stays == 1, limit);
    for count in 1 + passed.unwrap_or(0)..=limit {
        program.run_iteration()?;
        if program.steps[condition].number != stays {
            let overhead = program
                .steps
                .iter()
                .filter(|step| !step.operands.is_empty())
                .count()
                + 1;
            return Some(Trips {
                count,
                overhead,
                exiting,
            });
        }
        let numbers: SmallVec<[u128; 4]> = carried
            .iter()
            .map(|&(_, input)| program.steps[input].number)
            .collect();
        carried
            .iter()
            .zip(numbers)
            .for_each(|(&(phi, _), number)| program.steps[phi].number = number);
    }
    None
}

/// `None` if the count is unknown or above `limit`.
pub fn count(f: &Function, nest: &Nest, id: LoopId, limit: usize) -> Option<Trips> {
    let exits = nest.loops.exits(f.body, id);
    exits
        .iter()
        .take(8)
        .filter_map(|&(exiting, _)| count_at(f, nest, id, exiting, limit))
        .min_by_key(|trips| trips.count)
}
