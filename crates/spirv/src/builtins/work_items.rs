//! The functions that say where in a launch a work-item is.

use super::Name;
use crate::function::Writer;
use crate::layout::is_integer;
use crate::words::Id;
use ferrocast_ir::{Type, Value};
use spirv::{BuiltIn, Capability, Op};

#[derive(Clone, Copy)]
enum Shape {
    /// A `size_t` for each axis, and the answer for an axis that there is not.
    Axes(u64),
    Size,
    Word,
    /// Four words, with a bit for each member of a subgroup.
    Mask,
}

#[derive(Clone, Copy)]
pub struct Query(BuiltIn, Shape);

/// The OpenCL C name after `get_`, and the intrinsic's after `llvm.spv.`.
#[rustfmt::skip]
const QUERIES: [(&str, &str, Query); 22] = {
    use {BuiltIn::*, Shape::*};
    [
        ("global_id", "thread.id", Query(GlobalInvocationId, Axes(0))),
        ("local_id", "thread.id.in.group", Query(LocalInvocationId, Axes(0))),
        ("group_id", "group.id", Query(WorkgroupId, Axes(0))),
        ("global_offset", "global.offset", Query(GlobalOffset, Axes(0))),
        ("global_size", "global.size", Query(GlobalSize, Axes(1))),
        ("local_size", "workgroup.size", Query(WorkgroupSize, Axes(1))),
        ("enqueued_local_size", "", Query(EnqueuedWorkgroupSize, Axes(1))),
        ("num_groups", "num.workgroups", Query(NumWorkgroups, Axes(1))),
        ("global_linear_id", "", Query(GlobalLinearId, Size)),
        ("local_linear_id", "flattened.thread.id.in.group", Query(LocalInvocationIndex, Size)),
        ("work_dim", "", Query(WorkDim, Word)),
        ("sub_group_size", "subgroup.size", Query(SubgroupSize, Word)),
        ("max_sub_group_size", "subgroup.max.size", Query(SubgroupMaxSize, Word)),
        ("num_sub_groups", "num.subgroups", Query(NumSubgroups, Word)),
        ("enqueued_num_sub_groups", "", Query(NumEnqueuedSubgroups, Word)),
        ("sub_group_id", "subgroup.id", Query(SubgroupId, Word)),
        ("sub_group_local_id", "subgroup.local.invocation.id", Query(SubgroupLocalInvocationId, Word)),
        ("sub_group_eq_mask", "", Query(SubgroupEqMask, Mask)),
        ("sub_group_ge_mask", "", Query(SubgroupGeMask, Mask)),
        ("sub_group_gt_mask", "", Query(SubgroupGtMask, Mask)),
        ("sub_group_le_mask", "", Query(SubgroupLeMask, Mask)),
        ("sub_group_lt_mask", "", Query(SubgroupLtMask, Mask)),
    ]
};

pub fn recognize(name: Name) -> Option<Query> {
    let row = match name {
        Name::OpenCl(name) => {
            let name = name.strip_prefix("get_")?;
            QUERIES.iter().find(|row| row.0 == name)
        }
        Name::Spirv(name) => {
            let which: BuiltIn = name.strip_prefix("BuiltIn")?.parse().ok()?;
            QUERIES.iter().find(|row| row.2.0 == which)
        }
        // What `prepare` makes of a built-in variable.
        Name::Intrinsic(stem) if let Some(name) = stem.strip_prefix("spv.__spirv_") => {
            return recognize(Name::Spirv(name));
        }
        Name::Intrinsic(stem) => {
            let name = stem.strip_prefix("spv.").filter(|name| !name.is_empty())?;
            QUERIES.iter().find(|row| row.1 == name)
        }
    };
    row.map(|row| row.2)
}

impl Writer<'_, '_> {
    pub(super) fn work_item(
        &mut self,
        Query(which, shape): Query,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        let (lane, lanes, beyond) = match shape {
            Shape::Axes(beyond) => (self.unit.size_type(), 3, beyond),
            Shape::Size => (self.unit.size_type(), 1, 0),
            Shape::Word => (Type::I32, 1, 0),
            Shape::Mask => {
                self.unit.need(Capability::GroupNonUniformBallot);
                (Type::I32, 4, 0)
            }
        };
        let lane_id = self.unit.ty(lane);
        let whole = self.unit.vector(lane_id, lanes);
        let variable = self.unit.input(which, whole);
        let inputs = &mut self.unit.written[self.function.index()].inputs;
        if !inputs.contains(&variable) {
            inputs.push(variable);
        }
        let all = self.emit(Op::Load, whole, &[variable]);
        let one = match *arguments {
            [] if self.unit.ty(ty) == whole => return Some(all),
            [] | [_] if lanes == 1 => all,
            [axis] => match self.module.as_int(axis) {
                Some(axis) if axis < lanes.into() => {
                    self.make(Op::CompositeExtract, lane, &[all, axis as u32])
                }
                Some(_) => self.unit.splat(lane, beyond),
                None => {
                    let (axis, count, first) = (
                        self.integer(axis, Type::I32)?,
                        self.unit.word(lanes),
                        self.unit.word(0),
                    );
                    let exists = self.make(Op::ULessThan, Type::I1, &[axis, count]);
                    let axis = self.make(Op::Select, Type::I32, &[exists, axis, first]);
                    let choice = [
                        exists,
                        self.make(Op::VectorExtractDynamic, lane, &[all, axis]),
                        self.unit.splat(lane, beyond),
                    ];
                    self.make(Op::Select, lane, &choice)
                }
            },
            _ => return None,
        };
        is_integer(ty).then(|| {
            if ty == lane {
                one
            } else {
                self.make(Op::UConvert, ty, &[one])
            }
        })
    }
}
