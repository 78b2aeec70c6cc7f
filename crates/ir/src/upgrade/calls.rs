//! Rewrites the calls of old intrinsics in one body.

use rustc_hash::{FxHashMap, FxHashSet};

use super::intrinsics::Plan;
use super::rules::Rewrite;
use crate::{
    Access, Attachments, Attribute, AttributeKind, AttributeSet, Body, CallSite, Const, Flags,
    GlobalId, Inst, IntPredicate, MetaKind, Module, Op, Ordering, Slot, Symbol, Type, Value,
    limits,
};

pub(super) struct Rewriter<'a> {
    pub module: &'a mut Module,
    pub body: &'a mut Body,
    /// The instructions made for the call at hand; the last takes over its handle.
    made: Vec<Value>,
    /// For each rewritten call, what now stands in its place.
    replacements: FxHashMap<Value, Vec<Value>>,
    /// The names in use, if names are kept.
    names: Option<FxHashSet<Symbol>>,
    last_suffix: u32,
}

impl<'a> Rewriter<'a> {
    pub fn new(module: &'a mut Module, body: &'a mut Body, keep_names: bool) -> Self {
        let names = keep_names.then(|| {
            let values = body
                .parameters()
                .chain(body.instructions())
                .map(|value| body.name(value));
            values
                .chain(body.blocks.iter().map(|block| block.name))
                .collect()
        });
        Self {
            module,
            body,
            made: Vec::new(),
            replacements: FxHashMap::default(),
            names,
            last_suffix: 0,
        }
    }

    pub fn finish(self) {
        for block in &mut self.body.blocks {
            if block
                .insts
                .iter()
                .any(|value| self.replacements.contains_key(value))
            {
                let replaced = |value| {
                    self.replacements
                        .get(value)
                        .map_or(std::slice::from_ref(value), Vec::as_slice)
                };
                block.insts = block.insts.iter().flat_map(replaced).copied().collect();
            }
        }
    }

    /// Returns the intrinsic that is now called, if any; `None` if the call is malformed.
    pub fn rewrite(&mut self, call: Value, plan: Plan) -> Option<Option<GlobalId>> {
        if plan.rewrite == Rewrite::Rename {
            *self.body.operands_mut(call).last_mut()? = self.module.address_of(plan.target?).into();
            return Some(plan.target);
        }
        let (old, old_name) = (self.body[call], self.body.name(call));
        let arguments = self.module.arguments(self.body, call).to_vec();
        let called = self.expand(&old, &arguments, plan)?;
        let mut made = std::mem::take(&mut self.made);
        for &value in &made {
            self.body[value] = self.body[value].at(&old);
        }
        if let Some(last) = made.last_mut() {
            let (inst, operands) = (self.body[*last], self.body.operands(*last).to_vec());
            if inst.ty != old.ty {
                return None;
            }
            self.body.rewrite(call, inst, &operands);
            if plan.rewrite.declares_on_use() {
                self.body.set_name(call, self.body.name(*last));
                self.names.as_mut().map(|names| names.remove(&old_name));
            }
            *last = call;
        }
        self.replacements.insert(call, made);
        Some(called)
    }

    fn expand(&mut self, old: &Inst, arguments: &[Value], plan: Plan) -> Option<Option<GlobalId>> {
        let first = arguments.first().copied().unwrap_or(Value::NONE);
        match plan.rewrite {
            Rewrite::Rename | Rewrite::Gone => return None,
            Rewrite::Extend => drop(self.call(plan.target?, arguments)),
            Rewrite::MoveAlignment { align, pointers } => {
                self.move_alignment(old, arguments, plan.target?, align, pointers)?
            }
            Rewrite::Lifetime => return self.lifetime(arguments[1], plan.target?),
            Rewrite::Call | Rewrite::ApproximateCall => {
                let parameters = self
                    .module
                    .types
                    .signature(self.module[plan.target?].value_type)?
                    .1
                    .to_vec();
                let cast: Vec<_> = arguments
                    .iter()
                    .zip(parameters)
                    .map(|(&value, ty)| self.cast(Op::BitCast, value, ty))
                    .collect();
                let result = self.call(plan.target?, &cast);
                self.body[result].flags = Flags::AFN.when(plan.rewrite == Rewrite::ApproximateCall);
                self.cast(Op::BitCast, result, old.ty);
            }
            Rewrite::CountBits(name) => {
                let count = self.call(plan.target?, arguments);
                self.name(count, name);
                let narrow = self.cast(Op::Trunc, count, old.ty);
                self.name(narrow, &format!("{name}.trunc"));
            }
            Rewrite::HalfToFloat => {
                let result = self.call(plan.target?, arguments);
                self.name(result, "h2f");
            }
            Rewrite::Absolute => self.absolute(first, old.ty),
            Rewrite::Rotate => {
                let amount = match arguments
                    .get(1)
                    .map(|&amount| (amount, self.module.as_int(amount)))
                {
                    Some((amount, None)) => self.cast(Op::ZExt, amount, old.ty),
                    constant => self
                        .module
                        .int(old.ty, constant.and_then(|pair| pair.1).unwrap_or(32))
                        .into(),
                };
                self.call(plan.target?, &[first, first, amount]);
            }
            Rewrite::Barrier0 | Rewrite::BarrierReduction => {
                let mut operands = vec![Value::from(self.module.int(Type::I32, 0))];
                if plan.rewrite == Rewrite::BarrierReduction {
                    operands.push(match self.module.as_int(first) {
                        Some(known) => Const::bool(known != 0).into(),
                        None => self.make(
                            Inst::new(Op::ICmp, Type::I1).with_detail(IntPredicate::Ne as u8),
                            &[first, operands[0]],
                        ),
                    });
                }
                let result = self.call(plan.target?, &operands);
                self.cast(Op::ZExt, result, old.ty);
            }
            Rewrite::Atomic(operation) => {
                let access = Access {
                    operation,
                    ordering: Ordering::SeqCst,
                    ..Access::PLAIN
                };
                let bytes = if old.ty == Type::DOUBLE { 8 } else { 4 };
                self.make(
                    Inst::new(Op::AtomicRmw, old.ty)
                        .with_align(bytes)
                        .with_aux(access.pack()),
                    arguments,
                );
            }
            Rewrite::Cast(op) => drop(self.make(Inst::new(op, old.ty), arguments)),
            Rewrite::GlobalLoad => {
                let (bytes, global) = (
                    self.alignment(arguments[1])?.max(1),
                    self.module.types.pointer(1),
                );
                let address = self.cast(Op::AddrSpaceCast, first, global);
                let mut load = Inst::new(Op::Load, old.ty).with_align(bytes);
                let empty = self.module.metadata.tuple(&[]);
                load.attachments = self.module.metadata.with_attachment(
                    Attachments::NONE,
                    MetaKind::INVARIANT_LOAD,
                    empty,
                );
                self.make(load, &[address]);
            }
        }
        Some(plan.target)
    }

    fn make(&mut self, inst: Inst, operands: &[Value]) -> Value {
        let value = self.body.create(inst, operands);
        self.made.push(value);
        value
    }

    /// `value` itself if it already has the type.
    fn cast(&mut self, op: Op, value: Value, ty: Type) -> Value {
        if self.module.type_of(self.body, value) == ty {
            value
        } else {
            self.make(Inst::new(op, ty), &[value])
        }
    }

    /// Passes zero for the arguments that are missing.
    fn call(&mut self, callee: GlobalId, arguments: &[Value]) -> Value {
        let signature = self.module[callee].value_type;
        let (result, parameters, _) = self.module.types.signature(signature).expect("a function");
        let (mut operands, parameters) = (arguments.to_vec(), parameters.to_vec());
        operands.truncate(parameters.len());
        for &ty in &parameters[operands.len()..] {
            operands.push(self.module.zero(ty).into());
        }
        operands.push(self.module.address_of(callee).into());
        let site = self.module.call_sites.intern(CallSite::plain(signature));
        self.make(Inst::new(Op::Call, result).with_aux(site), &operands)
    }

    /// Names a value as LLVM does: a name that is taken gets the function's next suffix.
    fn name(&mut self, value: Value, name: &str) {
        let Some(names) = &mut self.names else { return };
        let mut symbol = self.module.symbols.intern(name);
        while !names.insert(symbol) {
            self.last_suffix += 1;
            symbol = self
                .module
                .symbols
                .intern(format!("{name}{}", self.last_suffix));
        }
        self.body.set_name(value, symbol);
    }

    /// The alignment that a constant gives; zero stands for none.
    fn alignment(&self, argument: Value) -> Option<u64> {
        let bytes = u64::try_from(self.module.as_int(argument)?).ok()?;
        (bytes == 0 || bytes.is_power_of_two() && bytes <= limits::ALIGNMENT).then_some(bytes)
    }

    fn move_alignment(
        &mut self,
        old: &Inst,
        arguments: &[Value],
        target: GlobalId,
        align: usize,
        pointers: &[usize],
    ) -> Option<()> {
        let (old_site, mut arguments) = (*self.module.call_site(old), arguments.to_vec());
        let mut bytes = self.alignment(arguments.remove(align))?;
        let call = self.call(target, &arguments);
        let mut site = *self.module.call_site(&self.body[call]);
        let is_masked = align < 3;
        if is_masked {
            (site.tail, self.body[call].attachments) = (old_site.tail, old.attachments);
            if bytes == 0 {
                let data = if old.ty == Type::VOID {
                    self.module.type_of(self.body, arguments[0])
                } else {
                    old.ty
                };
                bytes = self.module.abi_align(self.module.types.scalar(data));
            }
        } else {
            let mut sets = self.module.attributes.sets(old_site.attributes).to_vec();
            sets.resize(
                Slot::Param(arguments.len() + 1).index(),
                AttributeSet::EMPTY,
            );
            sets.remove(Slot::Param(align).index());
            site.attributes = self.module.attributes.make_list(&sets);
        }
        for slot in pointers.iter().map(|&index| Slot::Param(index)) {
            site.attributes = match bytes {
                0 => self
                    .module
                    .attributes
                    .without(site.attributes, slot, AttributeKind::Align),
                _ => self.module.attributes.with(
                    site.attributes,
                    slot,
                    Attribute::Int(AttributeKind::Align, bytes),
                ),
            };
        }
        self.body[call].aux = self.module.call_sites.intern(site);
        Some(())
    }

    /// A marker now names an alloca itself; one on any other pointer is dropped.
    fn lifetime(&mut self, mut pointer: Value, planned: GlobalId) -> Option<Option<GlobalId>> {
        for _ in 0..limits::NESTING {
            let Some(inst) = self.body.get(pointer) else {
                break;
            };
            let operands = self.body.operands(pointer);
            let is_zero = |index: &Value| {
                index
                    .as_const()
                    .is_some_and(|index| self.module.is_zero(index))
            };
            match inst.op {
                Op::BitCast | Op::AddrSpaceCast => pointer = operands[0],
                Op::GetElementPtr if operands[1..].iter().all(is_zero) => pointer = operands[0],
                Op::Alloca => {
                    let signature = self.module.types.function(Type::VOID, &[inst.ty], false);
                    let name = super::rules::mangled_name(
                        self.module,
                        self.module[planned].intrinsic?,
                        signature,
                    )?;
                    let target =
                        super::intrinsics::declare(self.module, planned, &name, signature).ok()?;
                    self.call(target, &[pointer]);
                    return Some(Some(target));
                }
                _ => break,
            }
        }
        Some(None)
    }

    fn absolute(&mut self, value: Value, ty: Type) {
        let zero = self.module.int(ty, 0).into();
        let negated = self.make(Inst::new(Op::Sub, ty), &[zero, value]);
        let condition = self.make(
            Inst::new(Op::ICmp, Type::I1).with_detail(IntPredicate::Sge as u8),
            &[value, zero],
        );
        let result = self.make(Inst::new(Op::Select, ty), &[condition, value, negated]);
        for (value, name) in [(negated, "neg"), (condition, "abs.cond"), (result, "abs")] {
            self.name(value, name);
        }
    }
}
