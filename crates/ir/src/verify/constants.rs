//! Constants: their types, and the limits on their depth and size.

use smallvec::SmallVec;

use super::{Check, Verifier};
use crate::{
    Const, ConstKind, Constant, GlobalId, GlobalKind, Inst, Type, TypeKind, Value, limits,
};

#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    depth: u16,
    /// How many constants its spelling names.
    spelled: u32,
}

impl Verifier<'_> {
    #[inline(always)]
    pub(super) fn constant(&mut self, constant: Const) -> Check {
        if self.extents[constant.index()].depth == 0 {
            self.measure(constant, limits::NESTING)?;
        }
        Ok(())
    }

    pub(super) fn is_integer_constant(&self, value: Value) -> bool {
        matches!(
            self.module.const_kind(value),
            Some(ConstKind::Int(_) | ConstKind::WideInt(_))
        )
    }

    fn measure(&mut self, constant: Const, room: usize) -> Check<Extent> {
        let known = self.extents[constant.index()];
        require!(
            usize::from(known.depth.max(1)) <= room,
            "{}",
            limits::exceeded("the nesting of a constant", limits::NESTING)
        );
        if known.depth != 0 {
            return Ok(known);
        }
        let mut extent = Extent {
            depth: 1,
            spelled: 1,
        };
        for &part in self.module.parts(constant) {
            let inner = self.measure(part, room - 1)?;
            extent.depth = extent.depth.max(inner.depth + 1);
            extent.spelled = extent.spelled.saturating_add(inner.spelled);
        }
        require!(
            u64::from(extent.spelled) <= limits::EXPANSION,
            "{}",
            limits::exceeded("the number of members in a constant", limits::EXPANSION)
        );
        self.form(constant)?;
        self.extents[constant.index()] = extent;
        Ok(extent)
    }

    fn form(&self, constant: Const) -> Check {
        let module = self.module;
        let Constant { ty, kind } = module.constants[constant];
        let parts = module.parts(constant);
        let types = parts.iter().map(|&part| module.constants[part].ty);
        match kind {
            ConstKind::Int(_) | ConstKind::WideInt(_) | ConstKind::Float(_) => {}
            ConstKind::Bytes(_) | ConstKind::Splat(_) => {}
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => {
                require!(
                    self.types.can_be_member(ty) || ty == Type::TOKEN,
                    "no constant has this type"
                );
                require!(
                    kind != ConstKind::Zero || !self.summary(ty).has_no_zero,
                    "this target type has no `zeroinitializer`"
                );
            }
            ConstKind::Aggregate(_) => {
                let mut members = (0..).zip(types);
                require!(
                    self.types.member_count(ty) == Some(parts.len() as u64)
                        && members.all(|(at, found)| self.types.member(ty, at) == Some(found)),
                    "the members of a constant do not fit its type"
                );
            }
            ConstKind::Expr {
                op,
                flags,
                detail,
                aux,
                ..
            } => {
                require!(
                    op.is_constant_operation(),
                    "`{}` is no constant expression",
                    op.name()
                );
                let inst = Inst::new(op, ty)
                    .with_flags(flags)
                    .with_detail(detail)
                    .with_aux(aux);
                let operands: SmallVec<[Value; 4]> = parts.iter().map(|&c| c.into()).collect();
                self.flags(&inst)?;
                self.operation(&inst, &operands, &types.collect::<SmallVec<[_; 4]>>())?;
            }
            ConstKind::InlineAsm(_) => return Err("inline assembly can only be called".into()),
            ConstKind::Global(id) | ConstKind::NoCfi(id) => self.global_address(id, ty)?,
            ConstKind::DsoLocalEquivalent(id) => {
                require!(
                    matches!(self.types[module[id].value_type], TypeKind::Function { .. }),
                    "`dso_local_equivalent` must name a function"
                );
                self.global_address(id, ty)?;
            }
            ConstKind::BlockAddress(id, block) => {
                self.global_address(id, ty)?;
                let body = module[id].body();
                let data = body.and_then(|body| body.blocks.get(block.index()));
                require!(
                    data.is_some_and(|data| !data.insts.is_empty())
                        && body.is_some_and(|body| body.order.first() != Some(&block)),
                    "`blockaddress` must name a block of a function other than its entry"
                );
            }
            ConstKind::PtrAuth(_) => {
                let fits = match types.collect::<Vec<_>>()[..] {
                    [pointer, Type::I32, Type::I64, address, symbol] => {
                        pointer == ty
                            && [pointer, address, symbol]
                                .iter()
                                .all(|&ty| self.is_pointer(ty))
                            && parts[1..3]
                                .iter()
                                .all(|&c| self.is_integer_constant(c.into()))
                    }
                    _ => false,
                };
                require!(
                    fits,
                    "`ptrauth` takes a pointer, an `i32`, an `i64` and pointers"
                );
            }
        }
        Ok(())
    }

    fn global_address(&self, id: GlobalId, ty: Type) -> Check {
        let global = &self.module[id];
        require!(!global.is_removed(), "this refers to a global that is gone");
        require!(
            self.types.space(ty) == Some(global.space),
            "a global's address must be a pointer into its address space"
        );
        require!(
            global.intrinsic.is_none() || !matches!(global.kind, GlobalKind::Function(_)),
            "an intrinsic can only be called"
        );
        Ok(())
    }
}
