//! Copies the body of a callee to the place of a call.

use crate::manager::Function;
use ferrocast_ir::{
    Attribute, AttributeKind, Block, Body, Build, CallSite, Const, Flags, GlobalId, Inst,
    Intrinsic, Location, Meta, MetaKind, Op, Rewriter, Slot, TailKind, Type, TypeKind, Value,
};
use rustc_hash::FxHashMap;

struct Splicer<'a> {
    b: Rewriter<'a>,
    allocas: Vec<Value>,
    /// The call's location, and what each location of the callee has become there.
    site: Meta,
    locations: FxHashMap<Meta, Meta>,
}

/// Inlines these calls, which are in the order of the function's instructions.
pub fn all(f: &mut Function, mut calls: &[(Value, GlobalId)]) {
    let mut splicer = Splicer {
        b: Rewriter::new(f.module, f.body),
        allocas: Vec::new(),
        site: Meta::NONE,
        locations: FxHashMap::default(),
    };
    for block in splicer.b.body.order.clone() {
        if calls
            .first()
            .is_none_or(|first| !splicer.b.body[block].insts.contains(&first.0))
        {
            continue;
        }
        splicer.b.block = block;
        for value in std::mem::take(&mut splicer.b.body[block].insts) {
            match calls {
                [(call, id), rest @ ..] if *call == value => {
                    let callee = splicer
                        .b
                        .module
                        .take_body(*id)
                        .expect("a measured function");
                    splicer.inline(value, *id, &callee);
                    splicer.b.module.put_body(*id, callee);
                    calls = rest;
                }
                _ => splicer.b.placed.push(value),
            }
        }
        let b = &mut splicer.b;
        b.body[b.block].insts = std::mem::take(&mut b.placed);
        if b.block != block {
            b.body.move_outgoing_edges(block, b.block);
        }
    }
    let entry = splicer.b.body.entry();
    splicer.b.body[entry].insts.splice(0..0, splicer.allocas);
    splicer.b.finish();
}

impl Splicer<'_> {
    /// The callee's location, as inlined at the call.
    fn relocate(&mut self, location: Meta) -> Meta {
        let metadata = &mut self.b.module.metadata;
        let (mut chain, mut next) = (Vec::new(), location);
        while let Some(at) = metadata
            .as_location(next)
            .filter(|_| !self.locations.contains_key(&next) && chain.len() < 1 << 12)
        {
            chain.push((next, at));
            next = at.inlined_at;
        }
        let mut inlined_at = self.locations.get(&next).copied().unwrap_or(self.site);
        for (old, at) in chain.into_iter().rev() {
            let at = Location { inlined_at, ..at };
            inlined_at = if metadata.is_distinct(old) {
                metadata.distinct_location(at)
            } else {
                metadata.location(at)
            };
            self.locations.insert(old, inlined_at);
        }
        inlined_at
    }

    /// `None` if the instruction has no place in the caller.
    fn adapt(&mut self, callee: &Body, value: Value) -> Option<Inst> {
        let (mut inst, module) = (callee[value], &mut *self.b.module);
        // Scopes of aliasing speak of one run of the callee, and the caller may have several.
        if inst.op == Op::DebugRecord && self.site.is_none()
            || module.intrinsic_of(callee, value) == Some(Intrinsic::NoAliasScopeDecl)
        {
            return None;
        }
        if !inst.attachments.is_none() {
            inst.attachments = module
                .metadata
                .retain_attachments(inst.attachments, |kind, _| {
                    ![
                        MetaKind::ALIAS_SCOPE,
                        MetaKind::NOALIAS,
                        MetaKind::ASSIGN_ID,
                    ]
                    .contains(&kind)
                });
        }
        if inst.op == Op::Call && module.call_site(&inst).tail == TailKind::Tail {
            inst.aux = module.call_sites.intern(CallSite {
                tail: TailKind::None,
                ..*module.call_site(&inst)
            });
        }
        inst.location = match inst.location {
            _ if self.site.is_none() || inst.op == Op::Alloca => Meta::NONE,
            Meta::NONE => self.b.position.location,
            own => self.relocate(own),
        };
        Some(inst)
    }

    fn argument(&mut self, id: GlobalId, at: usize, value: Value) -> Value {
        let (list, b) = (self.b.module[id].attributes, &mut self.b);
        let Some(ty) = b
            .module
            .attributes
            .ty(list, Slot::Param(at), AttributeKind::ByVal)
        else {
            return value;
        };
        let align = b
            .module
            .attributes
            .int(list, Slot::Param(at), AttributeKind::Align)
            .unwrap_or(1)
            .max(b.module.abi_align(ty));
        let (pointer, one, size) = (
            b.module.types.pointer(b.module.layout.alloca_space),
            b.int(Type::I32, 1),
            b.int(Type::I64, b.module.alloc_size(ty).into()),
        );
        let copy = b.body.create(
            Inst {
                origin: b.position.origin,
                ..Inst::new(Op::Alloca, pointer)
                    .with_aux(ty.0)
                    .with_align(align)
            },
            &[one],
        );
        self.allocas.push(copy);
        let transfer = b.intrinsic_with(
            Intrinsic::MemCpy,
            Flags::NONE,
            Type::VOID,
            &[copy, value, size, Const::FALSE.into()],
        );
        // The caller vouches for the alignment of what it passes.
        let stated = b.module.attributes.find(
            b.module.call_site(&b.position).attributes,
            Slot::Param(at),
            AttributeKind::Align,
        );
        let site = *b.module.call_site(&b.body[transfer]);
        let holds =
            |stated: &Attribute| matches!(*stated, Attribute::Int(_, bytes) if bytes <= align);
        let attributes =
            (stated.filter(holds).into_iter()).flat_map(|align| [(0, align), (1, align)]);
        let attributes = attributes.fold(site.attributes, |list, (at, align)| {
            b.module.attributes.with(list, Slot::Param(at), align)
        });
        b.body[transfer].aux = b.module.call_sites.intern(CallSite { attributes, ..site });
        b.cast(Op::AddrSpaceCast, copy, b.ty(value))
    }

    fn inline(&mut self, call: Value, id: GlobalId, callee: &Body) {
        self.b.position = self.b.body[call];
        let metadata = &mut self.b.module.metadata;
        self.site = metadata
            .as_location(self.b.position.location)
            .map_or(Meta::NONE, |at| metadata.distinct_location(at));
        self.locations.clear();
        self.b.body.reserve(callee.size(), 3 * callee.size());
        let mut values = vec![Value::NONE; callee.value_count()];
        for (at, value) in values.iter_mut().enumerate().take(callee.parameter_count()) {
            *value = self.argument(id, at, self.b.body.operand(call, at));
        }
        let (first_new, mut blocks, mut returns) = (
            self.b.body.value_count(),
            vec![self.b.block; callee.blocks.len()],
            Vec::new(),
        );
        let (mut arrays, home, start) = (Vec::new(), self.b.block, self.b.placed.len());
        callee.order[1..]
            .iter()
            .for_each(|block| blocks[block.index()] = self.b.body.append_block());
        for &block in &callee.order {
            self.b.placed.reserve(callee[block].insts.len());
            for &value in &callee[block].insts {
                let Some(inst) = self.adapt(callee, value) else {
                    continue;
                };
                let copy = self.b.body.create(inst, callee.operands(value));
                values[value.index()] = copy;
                self.b.body.set_name(copy, callee.name(value));
                if inst.op == Op::Alloca {
                    &mut self.allocas
                } else {
                    &mut self.b.placed
                }
                .push(copy);
                let is_array = inst.op == Op::Alloca
                    && matches!(
                        self.b.module.types[inst.element_type()],
                        TypeKind::Array { .. }
                    );
                arrays.extend(is_array.then_some(copy));
                returns.extend((inst.op == Op::Ret).then_some((blocks[block.index()], copy)));
            }
            self.b.body[blocks[block.index()]].insts = std::mem::take(&mut self.b.placed);
        }
        for copy in (first_new..self.b.body.value_count()).map(Value::local) {
            for operand in self.b.body.operands_mut(copy) {
                *operand = operand
                    .as_block()
                    .map(|block| blocks[block.index()].into())
                    .or(values.get(operand.index()).copied())
                    .unwrap_or(*operand);
            }
        }
        let is_marker = |value| {
            self.b
                .module
                .intrinsic_of(callee, value)
                .is_some_and(Intrinsic::is_lifetime_marker)
        };
        if !arrays.is_empty() && !callee.instructions().any(is_marker) {
            // Each call starts with nothing in them, which lets those of different calls share memory.
            arrays.into_iter().for_each(|array| {
                _ = self.b.intrinsic_with(
                    Intrinsic::LifetimeStart,
                    Flags::NONE,
                    Type::VOID,
                    &[array],
                )
            });
            self.b.body[home]
                .insts
                .splice(start..start, self.b.placed.drain(..));
        }
        self.continue_after(call, &returns);
    }

    fn continue_after(&mut self, call: Value, returns: &[(Block, Value)]) {
        let (ty, b) = (self.b.position.ty, &mut self.b);
        let inputs: Vec<Value> = returns
            .iter()
            .flat_map(|&(block, ret)| {
                b.body
                    .operands(ret)
                    .iter()
                    .flat_map(move |&result| [result, block.into()])
            })
            .collect();
        if let [(block, _)] = *returns {
            (b.block, b.placed) = (block, std::mem::take(&mut b.body[block].insts));
            b.placed.pop();
        } else {
            b.block = b.body.append_block();
            for &(_, ret) in returns {
                b.body.rewrite(
                    ret,
                    Inst::new(Op::Br, Type::VOID).at(&b.body[ret]),
                    &[b.block.into()],
                );
            }
        }
        let result = match inputs[..] {
            _ if ty == Type::VOID => return,
            [] => b.poison(ty),
            // Only code that never runs can pass a call its own result.
            [only, _] if b.substitution.resolve(only) == call => b.poison(ty),
            [only, _] => only,
            _ => {
                b.placed.push(
                    b.body
                        .create(Inst::new(Op::Phi, ty).at(&b.position), &inputs),
                );
                b.placed[0]
            }
        };
        b.substitution.replace(call, result);
    }
}
