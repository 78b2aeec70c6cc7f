//! Finds the groups of IR instructions that are one PTX instruction.
//!
//! The last of a group takes the operands of the whole and is marked with a [`Form`]; the others
//! die. The body is no longer valid IR afterwards.

use crate::{Chip, signs};
use ferrocast_analysis::address_step;
use ferrocast_ir::{Block, Body, Const, Flags, Inst, Intrinsic, Module, Op, Type, Value};
use ferrocast_lower::{Machine, Operation, packed_lanes};
use ferrocast_target::{Arch, CastPair, nvptx};
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    Plain,
    /// Two factors, and a third operand to add if there is one. With `wide`, the factors have
    /// half the width of the result, and it says whether they are signed.
    Product {
        wide: Option<bool>,
    },
    /// An access this many bytes from its address operand. A load may extend its result to the
    /// instruction's type from `narrow`, as signed or not.
    Access {
        offset: i32,
        narrow: Option<(Type, bool)>,
    },
    /// The operands are the lanes of a packed vector.
    Lanes,
    /// The operands are two floats, to be rounded to the lanes of a packed vector.
    RoundedPair,
    /// An `fneg` or `fabs` that must change nothing but the sign bit, even of a NaN.
    SignBit,
}

struct Selector<'a> {
    module: &'a mut Module,
    body: &'a mut Body,
    chip: &'a Chip,
    uses: Vec<u32>,
    homes: Vec<Block>,
    forms: Vec<Form>,
    /// Each `fneg` and `fabs` that may meet a NaN.
    sign_changes: Vec<Value>,
}

/// Gives the form of each value.
pub fn select(module: &mut Module, body: &mut Body, chip: &Chip) -> Vec<Form> {
    let (uses, homes, forms) = (
        body.use_counts(),
        body.homes(),
        vec![Form::Plain; body.value_count()],
    );
    let mut selector = Selector {
        module,
        body,
        chip,
        uses,
        homes,
        forms,
        sign_changes: Vec::new(),
    };
    for block in selector.body.reverse_postorder() {
        for at in 0..selector.body[block].insts.len() {
            selector.visit(selector.body[block].insts[at]);
        }
    }
    if !selector.sign_changes.is_empty() {
        let is_shown = signs::shown_values(selector.module, selector.body);
        for value in selector.sign_changes {
            if is_shown[value.index()] {
                selector.forms[value.index()] = Form::SignBit;
            }
        }
    }
    selector.forms
}

impl Selector<'_> {
    fn visit(&mut self, value: Value) {
        match self.body[value].op {
            Op::Mul | Op::Shl => _ = self.widening_product(value),
            Op::Add | Op::GetElementPtr => self.multiply_add(value, Op::Mul, Flags::NONE),
            Op::FAdd if self.body[value].flags.has(Flags::CONTRACT) => {
                let fma = Operation::Intrinsic(Intrinsic::Fma);
                if self
                    .chip
                    .supports(self.module, fma, Flags::NONE, self.body[value].ty)
                {
                    self.multiply_add(value, Op::FMul, Flags::CONTRACT);
                }
            }
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg => self.address(value),
            Op::ZExt | Op::SExt => self.extending_load(value),
            Op::AddrSpaceCast => self.cast_pair(value),
            Op::InsertElement => self.lanes(value),
            Op::Br => self.inverted_branch(value),
            Op::FNeg => self.sign_change(value),
            Op::Call if self.module.intrinsic_of(self.body, value) == Some(Intrinsic::FAbs) => {
                self.sign_change(value)
            }
            _ => {}
        }
    }

    fn sign_change(&mut self, value: Value) {
        if !self.body[value].flags.has(Flags::NNAN) {
            self.sign_changes.push(value);
        }
    }

    /// Whether `part` exists only for `user`, and beside it.
    fn serves_only(&self, part: Value, op: Op, user: Value) -> bool {
        self.body.is(part, op)
            && self.uses[part.index()] == 1
            && self.homes[part.index()] == self.homes[user.index()]
    }

    fn space(&self, pointer: Value) -> u32 {
        self.module
            .types
            .space(self.module.type_of(self.body, pointer))
            .unwrap_or(0)
    }

    /// The 32-bit value that a 64-bit one is the extension of.
    fn narrow_factor(&mut self, factor: Value, signed: bool) -> Option<Value> {
        if let Some(number) = self.module.as_signed(factor) {
            let fits = if signed {
                i32::try_from(number).is_ok()
            } else {
                u32::try_from(number).is_ok()
            };
            return fits.then(|| self.module.signed_int(Type::I32, number).into());
        }
        let inst = self.body.get(factor)?;
        let extends = match inst.op {
            Op::SExt => signed,
            Op::ZExt => !signed || inst.flags.has(Flags::NNEG),
            _ => false,
        };
        let source = extends.then(|| self.body.operand(factor, 0))?;
        (self.module.type_of(self.body, source) == Type::I32).then_some(source)
    }

    fn widening_product(&mut self, value: Value) -> Option<()> {
        (self.body[value].ty == Type::I64).then_some(())?;
        let (a, mut b) = (self.body.operand(value, 0), self.body.operand(value, 1));
        if self.body[value].op == Op::Shl {
            let places = self.module.as_int(b).filter(|&places| places < 31)?;
            b = self.module.int(Type::I64, 1 << places).into();
        }
        [false, true].into_iter().find_map(|signed| {
            let factors = [
                self.narrow_factor(a, signed)?,
                self.narrow_factor(b, signed)?,
            ];
            self.body[value].op = Op::Mul;
            self.body.set_operands(value, &factors);
            self.forms[value.index()] = Form::Product { wide: Some(signed) };
            Some(())
        })
    }

    fn multiply_add(&mut self, sum: Value, op: Op, needed: Flags) {
        let &[a, b] = self.body.operands(sum) else {
            return;
        };
        for (product, addend) in [(a, b), (b, a)] {
            // A product with three operands has taken in another sum already.
            if self.serves_only(product, op, sum)
                && self.body[product].flags.has(needed)
                && let &[left, right] = self.body.operands(product)
            {
                let operands = [left, right, addend];
                self.body[sum].op = op;
                self.body.set_operands(sum, &operands);
                self.forms[sum.index()] = match self.forms[product.index()] {
                    Form::Plain => Form::Product { wide: None },
                    wide => wide,
                };
                return;
            }
        }
    }

    fn address(&mut self, access: Value) {
        let (mut base, mut offset) = (self.body.address(access), 0i32);
        let is_plain = self.body[access].is_plain_access();
        for _ in 0..8 {
            if let Some((next, Some(bytes))) = address_step(self.module, self.body, base)
                && let Some(sum) = i32::try_from(bytes)
                    .ok()
                    .and_then(|bytes| offset.checked_add(bytes))
            {
                (base, offset) = (next, sum);
            } else if self.body.is(base, Op::AddrSpaceCast)
                && self.space(base) == nvptx::GENERIC
                && self.is_object(self.body.operand(base, 0))
                && is_plain
            {
                base = self.body.operand(base, 0);
            } else {
                break;
            }
        }
        let at = usize::from(self.body[access].op == Op::Store);
        self.body.operands_mut(access)[at] = base;
        self.forms[access.index()] = Form::Access {
            offset,
            narrow: None,
        };
    }

    fn is_object(&self, pointer: Value) -> bool {
        self.module.as_global(pointer).is_some() || self.body.is(pointer, Op::Alloca)
    }

    fn extending_load(&mut self, extension: Value) {
        let (inst, load) = (self.body[extension], self.body.operand(extension, 0));
        if self.serves_only(load, Op::Load, extension)
            && matches!(inst.ty, Type::I16 | Type::I32 | Type::I64)
            && let Form::Access {
                narrow: narrow @ None,
                ..
            } = &mut self.forms[load.index()]
        {
            *narrow = Some((self.body[load].ty, inst.op == Op::SExt));
            self.body[load].ty = inst.ty;
            self.body[extension].op = Op::Freeze;
        }
    }

    fn cast_pair(&mut self, outer: Value) {
        let mut inner = self.body.operand(outer, 0);
        if self.body.is(inner, Op::Freeze) {
            inner = self.body.operand(inner, 0);
        }
        if !self.body.is(inner, Op::AddrSpaceCast) {
            return;
        }
        let (inst, source) = (self.body[outer], self.body.operand(inner, 0));
        let (first, last) = (self.space(source), self.space(outer));
        let same = match Arch::Nvptx.cast_pair(first, self.space(inner), last) {
            CastPair::Direct if first == last => source,
            CastPair::Direct => return self.body.set_operands(outer, &[source]),
            CastPair::Poison => self.module.poison(inst.ty).into(),
            CastPair::Both => return,
        };
        self.body.rewrite(
            outer,
            Inst {
                op: Op::Freeze,
                ..inst
            },
            &[same],
        );
    }

    /// Legalization builds a packed vector by inserting each lane, into a constant.
    fn lanes(&mut self, insertion: Value) {
        let ty = self.body[insertion].ty;
        let count = packed_lanes(self.module, ty);
        if count == 1 {
            return;
        }
        let &[before, lane, index] = self.body.operands(insertion) else {
            return;
        };
        let mut lanes: SmallVec<[Value; 4]> = match before.as_const() {
            Some(constant) => self
                .module
                .members(constant)
                .into_iter()
                .flatten()
                .map(Value::from)
                .collect(),
            None if matches!(self.forms[before.index()], Form::Lanes) => {
                self.body.operands(before).into()
            }
            None => smallvec![],
        };
        let Some(slot) = self
            .module
            .as_int(index)
            .and_then(|at| lanes.get_mut(at as usize))
        else {
            return;
        };
        *slot = lane;
        let rounded = |&lane: &Value| {
            let source = self
                .serves_only(lane, Op::FpTrunc, insertion)
                .then(|| self.body.operand(lane, 0))?;
            (self.module.type_of(self.body, source) == Type::FLOAT).then_some(source)
        };
        let sources: Option<SmallVec<[Value; 4]>> = lanes.iter().map(rounded).collect();
        let (form, operands) = match sources {
            Some(sources) if self.chip.sm >= 80 => (Form::RoundedPair, sources),
            _ => (Form::Lanes, lanes),
        };
        self.body.set_operands(insertion, &operands);
        self.forms[insertion.index()] = form;
    }

    fn inverted_branch(&mut self, branch: Value) {
        if let &[condition, yes, no] = self.body.operands(branch)
            && self.body.is(condition, Op::Xor)
            && self.body.operand(condition, 1) == Const::TRUE.into()
        {
            self.body
                .set_operands(branch, &[self.body.operand(condition, 0), no, yes]);
        }
    }
}
