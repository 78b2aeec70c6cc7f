//! Gives accesses and queries the pointers whose spaces have been inferred.

use super::{Inference, Space, sources};
use crate::manager::Function;
use ferrocast_analysis::{cast_source, substitute_and_sweep};
use ferrocast_ir::{Build, CallSite, Const, ConstKind, Inst, Intrinsic, Op, Rewriter, Type, Value};
use ferrocast_target::{
    Arch, Cast, SpaceQuery, WindowNull, nvptx, rewritable_pointers, space_query,
};
use rustc_hash::FxHashMap;

/// Whether a call is a `ptrmask` that clears only bits below every window's alignment.
pub fn keeps_window(f: &Function, call: Value) -> bool {
    f.module.intrinsic_of(f.body, call) == Some(Intrinsic::PtrMask)
        && f.module
            .as_signed(f.body.operand(call, 1))
            .is_some_and(|mask| (-4096..0).contains(&mask))
}

struct Rewrite<'r, 'i, 'a> {
    inference: &'r mut Inference<'i, 'a>,
    /// Each pointer in its own space.
    twins: FxHashMap<(Value, u32), Value>,
    /// The twins that still have the operands of their originals.
    unfinished: Vec<(Value, Value, u32)>,
    /// New instructions, with the value that each is to follow.
    added: Vec<(Value, Value)>,
    replaced: Vec<(Value, Value)>,
}

impl Rewrite<'_, '_, '_> {
    fn known_space(&self, pointer: Value) -> Option<u32> {
        match self.inference.space_of(pointer) {
            Space::Only(space)
                if self.inference.space_in_type(pointer) == Some(self.inference.flat) =>
            {
                Some(space)
            }
            _ => None,
        }
    }

    fn constant_twin(&mut self, constant: Const, ty: Type) -> Const {
        let module = &mut *self.inference.f.module;
        match module.constants[constant].kind {
            ConstKind::Undef => module.undef(ty),
            ConstKind::Poison => module.poison(ty),
            ConstKind::Expr {
                op: Op::AddrSpaceCast,
                operands,
                ..
            } => module.constants[operands][0],
            ConstKind::Expr {
                op: Op::GetElementPtr,
                flags,
                aux,
                operands,
                ..
            } => {
                let mut operands = module.constants[operands].to_vec();
                operands[0] = self.constant_twin(operands[0], ty);
                self.inference
                    .f
                    .module
                    .address_expr(Type(aux), flags, &[], &operands)
            }
            _ => module.cast_expr(Op::AddrSpaceCast, ty, constant),
        }
    }

    fn twin(&mut self, pointer: Value, space: u32) -> Value {
        let f = &mut *self.inference.f;
        let ty = f.module.types.pointer(space);
        if let Some(constant) = pointer.as_const() {
            return self.constant_twin(constant, ty).into();
        }
        if let Some(twin) =
            cast_source(f.module, f.body, pointer).or(self.twins.get(&(pointer, space)).copied())
        {
            return twin;
        }
        let twin = if sources(f, pointer).next().is_some() {
            let twin = f.body.duplicate(pointer);
            f.body[twin].ty = ty;
            f.body.set_name(twin, f.body.name(pointer));
            self.unfinished.push((pointer, twin, space));
            twin
        } else {
            f.body.create(
                Inst::new(Op::AddrSpaceCast, ty).at(&f.body[pointer]),
                &[pointer],
            )
        };
        self.added.push((pointer, twin));
        self.twins.insert((pointer, space), twin);
        twin
    }

    fn narrow(&mut self, user: Value, at: usize, space: u32) {
        self.inference.f.body.operands_mut(user)[at] =
            self.twin(self.inference.f.body.operand(user, at), space);
    }

    /// Points a call whose operand types have changed at the intrinsic that takes them.
    fn redeclare(&mut self, call: Value) {
        let f = &mut *self.inference.f;
        let (old, module) = (
            f.module
                .as_global(f.body.callee(call))
                .expect("an intrinsic"),
            &mut *f.module,
        );
        let parameters: Vec<Type> = module
            .arguments(f.body, call)
            .iter()
            .map(|&argument| module.type_of(f.body, argument))
            .collect();
        let (result, name) = (
            f.body[call].ty,
            module.symbols.text(module[old].name).into_owned(),
        );
        let name = match module[old]
            .intrinsic
            .filter(|&which| which != Intrinsic::Other)
        {
            Some(which) => module.intrinsic_name(
                which.name(),
                &which.overloads(&module.types, result, &parameters),
            ),
            None => {
                let space = parameters
                    .iter()
                    .find_map(|&ty| module.types.space(ty))
                    .unwrap_or(0);
                name.replacen(
                    &format!(".p{}", self.inference.flat),
                    &format!(".p{space}"),
                    1,
                )
            }
        };
        let (signature, count) = (
            module.types.function(result, &parameters, false),
            module.global_count(),
        );
        let new = module.declare_function(&name, signature);
        // The passes know the others, whose declarations must not depend on who makes them first.
        if new.index() >= count && module[new].intrinsic == Some(Intrinsic::Other) {
            module[new].attributes = module[old].attributes;
        }
        f.body[call].aux = module.call_sites.intern(CallSite {
            signature,
            ..*module.call_site(&f.body[call])
        });
        *f.body.operands_mut(call).last_mut().expect("a callee") = module.address_of(new).into();
    }

    /// PTX cannot mark an access of constant or local memory as volatile. Nothing else can see the latter.
    fn can_access(&self, space: u32, writes: bool, is_volatile: bool) -> bool {
        let arch = self.inference.f.knowledge.arch;
        !(writes && arch.is_read_only(space)
            || is_volatile && (arch, space) == (Arch::Nvptx, nvptx::CONSTANT))
    }

    fn visit(&mut self, value: Value) -> bool {
        let body = &*self.inference.f.body;
        let inst = body[value];
        match inst.op {
            Op::Load | Op::Store | Op::AtomicRmw | Op::CmpXchg => {
                let space = self.known_space(body.address(value)).filter(|&space| {
                    self.can_access(space, inst.op != Op::Load, inst.access().volatile)
                });
                space
                    .map(|space| self.narrow(value, usize::from(inst.op == Op::Store), space))
                    .is_some()
            }
            Op::ICmp => self.comparison(value).is_some(),
            Op::AddrSpaceCast => {
                let source = body.operand(value, 0);
                let space = self
                    .known_space(source)
                    .filter(|&space| Some(space) == self.inference.space_in_type(value));
                // The cast that gives an assumed space is its own twin.
                let is_derived =
                    source.is_const() || sources(self.inference.f, source).next().is_some();
                let twin = space
                    .filter(|_| is_derived)
                    .map(|space| self.twin(source, space));
                twin.map(|twin| self.replaced.push((value, twin))).is_some()
            }
            Op::Call => self.intrinsic(value).is_some(),
            _ => false,
        }
    }

    /// Only where the space keeps the whole address, and null with it.
    fn comparison(&mut self, value: Value) -> Option<()> {
        let (f, flat) = (&*self.inference.f, self.inference.flat);
        let sides = [0, 1].map(|at| f.body.operand(value, at));
        let space = sides
            .iter()
            .filter(|side| side.is_local())
            .find_map(|&side| self.known_space(side))?;
        let is_exact = matches!(
            f.knowledge.arch.cast(space, flat),
            Cast::SameBits | Cast::OutOfWindow(WindowNull::Zero)
        );
        (is_exact
            && f.body[value].int_predicate().is_equality()
            && sides
                .iter()
                .all(|&side| self.known_space(side) == Some(space)))
        .then_some(())?;
        (0..2).for_each(|at| self.narrow(value, at, space));
        Some(())
    }

    /// Whether a flat pointer is an object's address, and so not null.
    fn is_object(&self, pointer: Value) -> bool {
        let f = &*self.inference.f;
        let object = ferrocast_analysis::underlying_object(f.module, f.body, pointer);
        f.body.is(object, Op::Alloca)
            || f.module.as_global(object).is_some()
            || self.inference.space_in_type(object) != Some(self.inference.flat)
    }

    fn answer(&mut self, call: Value, query: SpaceQuery) -> Option<Value> {
        let (pointer, arch) = (
            self.inference.f.body.operand(call, 0),
            self.inference.f.knowledge.arch,
        );
        let space = self.known_space(pointer)?;
        match query {
            SpaceQuery::Test(asked) if arch.are_disjoint(space, asked) => Some(Const::FALSE.into()),
            SpaceQuery::Test(asked) => ((space == asked || arch.window(space, asked).is_some())
                && self.is_object(pointer))
            .then_some(Const::TRUE.into()),
            SpaceQuery::CastOrNull if self.inference.space_in_type(call) == Some(space) => {
                Some(self.twin(pointer, space))
            }
            SpaceQuery::CastOrNull => Some(
                self.inference
                    .f
                    .module
                    .zero(self.inference.f.body[call].ty)
                    .into(),
            ),
        }
    }

    fn intrinsic(&mut self, call: Value) -> Option<()> {
        let (module, body) = (&*self.inference.f.module, &*self.inference.f.body);
        let (which, id) = (
            module.intrinsic_of(body, call)?,
            module.direct_callee(body, call)?,
        );
        let name = str::from_utf8(module.name_of(id)).ok()?;
        if let Some(query) = space_query(name).filter(|_| body[call].operand_count > 1) {
            return self
                .answer(call, query)
                .map(|answer| self.replaced.push((call, answer)));
        }
        let (pointers, written) = match which {
            _ if which.is_memory_transfer() => (0..2, 0),
            _ if which.is_memory_fill() => (0..1, 0),
            Intrinsic::MaskedStore => (1..2, 1),
            Intrinsic::MaskedLoad | Intrinsic::Prefetch | Intrinsic::ObjectSize => (0..1, 1),
            _ => (0..usize::from(rewritable_pointers(name)), 0),
        };
        let is_volatile = which.is_bulk() && module.as_int(body.operand(call, 3)) != Some(0);
        let known = |at| {
            Some((
                at,
                self.known_space(body.operand(call, at))
                    .filter(|&space| self.can_access(space, at == written, is_volatile))?,
            ))
        };
        let changes: Vec<(usize, u32)> = pointers.filter_map(known).collect();
        changes
            .iter()
            .for_each(|&(at, space)| self.narrow(call, at, space));
        (!changes.is_empty()).then(|| self.redeclare(call))
    }

    fn finish_twins(&mut self) {
        while let Some((original, twin, space)) = self.unfinished.pop() {
            sources(self.inference.f, original).for_each(|at| self.narrow(twin, at, space));
            let f = &mut *self.inference.f;
            if f.body[twin].op == Op::Call {
                let (mask, ty) = (
                    f.module.as_signed(f.body.operand(twin, 1)).unwrap_or(-1),
                    f.body[twin].ty,
                );
                let mut b = Rewriter::new(f.module, f.body);
                let bits = b.offset_type(ty);
                b.body.operands_mut(twin)[1] = b.int(bits, mask);
                self.redeclare(twin);
            }
        }
    }

    /// Puts each twin just after its original.
    fn place_twins(&mut self) {
        let body = &mut *self.inference.f.body;
        let pairs: Vec<(u32, Value)> = self
            .added
            .iter()
            .map(|&(original, twin)| (original.index() as u32, twin))
            .collect();
        let twins = ferrocast_ir::Groups::new(body.value_count(), &pairs);
        for block in body.order.clone() {
            let parameters = body.parameters().filter(|_| block == body.entry());
            let mut insts: Vec<Value> = parameters
                .flat_map(|parameter| twins.get(parameter.index()))
                .copied()
                .collect();
            for &value in &body[block].insts {
                insts.push(value);
                insts.extend(twins.get(value.index()));
            }
            body[block].insts = insts;
        }
    }
}

pub(super) fn run(inference: &mut Inference) -> bool {
    let values: Vec<Value> = inference.f.body.instructions().collect();
    let (twins, unfinished, added, replaced) = Default::default();
    let mut rewrite = Rewrite {
        inference,
        twins,
        unfinished,
        added,
        replaced,
    };
    if values
        .into_iter()
        .filter(|&value| rewrite.visit(value))
        .count()
        == 0
    {
        return false;
    }
    rewrite.finish_twins();
    rewrite.place_twins();
    let mut substitution = ferrocast_ir::Substitution::default();
    rewrite
        .replaced
        .iter()
        .for_each(|&(old, new)| substitution.replace(old, new));
    let f = &mut *inference.f;
    substitute_and_sweep(f.module, f.body, f.knowledge, substitution);
    true
}
