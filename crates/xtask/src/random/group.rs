//! Shuffles, votes and barriers, at places that all threads reach together.

use super::THREADS;
use super::builder::Builder;
use crate::target::Target;
use crate::types::{Ty, pick};

const MEMBERS: u32 = (1 << THREADS) - 1;

impl Builder {
    pub fn cooperate(&mut self) {
        if !self.function.is_uniform || self.style.target == Target::X86 {
            return self.compute();
        }
        let value = self.operand(Ty::I32, 1);
        let result = match self.rng.u32(..6) {
            0..4 if self.style.target == Target::Amdgpu => self.cross_wave(&value),
            _ if self.style.target == Target::Spirv => self.exchange_through_memory(&value),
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

    fn cross_wave(&mut self, value: &str) -> String {
        let call = match self.rng.u32(..6) {
            0 => format!("readfirstlane.i32(i32 {value})"),
            1 => format!("readlane.i32(i32 {value}, i32 {})", self.rng.u32(..THREADS)),
            2 => {
                let lane = self.index(THREADS);
                let address = self.emit(format!("shl i32 {lane}, 2"));
                format!("ds.bpermute(i32 {address}, i32 {value})")
            }
            3 => format!(
                "ds.swizzle(i32 {value}, i32 {})",
                self.rng.u32(..THREADS) << 10 | 31
            ),
            4 => {
                let (old, zeroes) = (self.operand(Ty::I32, 0), self.rng.bool());
                let (control, banks) = (
                    pick(&mut self.rng, &[0x4e, 0xb1, 0x111, 0x112, 0x141]),
                    pick(&mut self.rng, &[15, 15, 2]),
                );
                format!(
                    "update.dpp.i32(i32 {old}, i32 {value}, i32 {control}, i32 15, i32 {banks}, i1 {zeroes})"
                )
            }
            _ => {
                let (vote, mask) = (
                    self.operand(Ty::BOOL, 1),
                    Ty::I32.of_int(self.style.wave_size),
                );
                let votes = self.emit(format!("call {mask} @llvm.amdgcn.ballot.{mask}(i1 {vote})"));
                let cast = if mask == Ty::I32 { "bitcast" } else { "trunc" };
                return self.emit(format!("{cast} {mask} {votes} to i32"));
            }
        };
        self.emit(format!("call i32 @llvm.amdgcn.{call}"))
    }

    fn exchange_through_memory(&mut self, value: &str) -> String {
        let barrier = match self.style.target {
            Target::X86 => unreachable!("its threads run one after another"),
            Target::Nvptx => "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",
            Target::Spirv => "call void @llvm.spv.group.memory.barrier.with.group.sync()",
            Target::Amdgpu => {
                "fence syncscope(\"workgroup\") release\n  call void @llvm.amdgcn.s.barrier()\n  fence syncscope(\"workgroup\") acquire"
            }
        };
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
