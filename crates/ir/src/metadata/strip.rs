//! Removes debug information.

use crate::{GlobalId, Meta, MetaKind, Module, Op};

impl Module {
    /// Whether the module states the version of debug information that LLVM reads. LLVM drops
    /// the debug information of any other module unseen.
    pub fn has_debug_version(&self) -> bool {
        let key = self.symbols.find("Debug Info Version");
        let flag = key.and_then(|key| self.metadata.module_flag(key));
        let version = flag.and_then(|flag| self.as_int(self.metadata.as_const(flag)?.into()));
        version == Some(3)
    }

    /// Removes locations, debug records, `!dbg` attachments and the list of compile units.
    pub fn strip_debug_info(&mut self) {
        (self.metadata.named).retain(|list| !list.name.starts_with(b"llvm.dbg."));
        for id in (0..self.global_count() as u32).map(GlobalId) {
            let list = self[id].attachments;
            self[id].attachments = (self.metadata).with_attachment(list, MetaKind::DBG, Meta::NONE);
            let Some(mut body) = self.take_body(id) else {
                continue;
            };
            for block in body.order.clone() {
                let mut insts = std::mem::take(&mut body[block].insts);
                insts.retain(|&value| body[value].op != Op::DebugRecord);
                insts
                    .iter()
                    .for_each(|&value| body[value].location = Meta::NONE);
                body[block].insts = insts;
            }
            self.put_body(id, body);
        }
    }
}
