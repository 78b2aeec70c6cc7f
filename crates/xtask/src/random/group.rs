//! Shuffles, votes and barriers, at places that all threads reach together.

use super::THREADS;
use super::builder::Builder;
use crate::types::{Ty, pick};

const MEMBERS: u32 = (1 << THREADS) - 1;

impl Builder {
    pub fn cooperate(&mut self) {
        if !self.function.is_uniform {
            return self.compute();
        }
        let value = self.operand(Ty::I32, 1);
        let result = match self.rng.u32(..6) {
            0..3 => {
                let mode = pick(&mut self.rng, &["up", "down", "bfly", "idx"]);
                let (lane, clamp) = (
                    self.index(THREADS),
                    if mode == "up" { 0 } else { THREADS - 1 },
                );
                let control = (32 - THREADS) << 8 | clamp;
                self.emit(format!(
                    "call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 {MEMBERS}, i32 {value}, i32 {lane}, i32 {control})"
                ))
            }
            3 => {
                let vote = self.operand(Ty::BOOL, 1);
                let (mode, ty) = pick(
                    &mut self.rng,
                    &[("all", Ty::BOOL), ("any", Ty::BOOL), ("ballot", Ty::I32)],
                );
                let outcome = self.emit(format!(
                    "call {ty} @llvm.nvvm.vote.{mode}.sync(i32 {MEMBERS}, i1 {vote})"
                ));
                return self.add_value(ty, outcome, None);
            }
            _ => self.exchange_through_memory(&value),
        };
        self.add_value(Ty::I32, result, None);
    }

    fn exchange_through_memory(&mut self, value: &str) -> String {
        let barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)";
        let mailbox = |this: &mut Self, index: &str| {
            this.emit(format!(
                "getelementptr i32, ptr addrspace(3) @mailboxes, i32 {index}"
            ))
        };
        let own = mailbox(self, "%thread");
        self.line(format!("store i32 {value}, ptr addrspace(3) {own}"));
        self.line(barrier);
        let sender = self.index(THREADS);
        let other = mailbox(self, &sender);
        let received = self.emit(format!("load i32, ptr addrspace(3) {other}"));
        self.line(barrier);
        received
    }
}
