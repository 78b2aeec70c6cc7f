//! The `llvm.spv` intrinsics. Names are given without that prefix.

use crate::grid::Meeting;
use crate::thread::{Operands, Place, Status, Thread};
use crate::{Datum, Interpreter, Result, Scalar, unsupported};
use ferrocast_ir::{Inst, is_one_type};

fn identity(stem: &str, axis: usize, place: Place) -> Option<u32> {
    let (threads, blocks) = (place.grid.threads, place.grid.blocks);
    let local = place.thread / threads.get(..axis)?.iter().product::<u32>() % threads.get(axis)?;
    Some(match stem {
        "thread.id.in.group" => local,
        "thread.id" => place.block[axis] * threads[axis] + local,
        "group.id" => place.block[axis],
        "workgroup.size" => threads[axis],
        "num.workgroups" => blocks[axis],
        "global.size" => blocks[axis] * threads[axis],
        _ => return None,
    })
}

impl<'m> Interpreter<'m> {
    pub(crate) fn spv_call(
        &mut self,
        thread: &mut Thread<'m>,
        name: &str,
        inst: &Inst,
        arguments: Operands,
    ) -> Result<()> {
        let stem = name
            .rsplit_once('.')
            .filter(|parts| is_one_type(parts.1))
            .map_or(name, |parts| parts.0);
        let result = match (stem, &arguments[..]) {
            ("group.memory.barrier.with.group.sync", []) => {
                thread.status = Status::Waiting(Meeting::BARRIER, arguments);
                return Ok(());
            }
            (_, [axis])
                if let Some(id) = identity(stem, axis.first().low() as usize, thread.place) =>
            {
                Scalar::new(id).depending_on(axis.first())
            }
            _ => return unsupported(format!("`llvm.spv.{name}`")),
        };
        self.finish_call(thread, Datum::scalar(inst.ty, result))
    }
}
