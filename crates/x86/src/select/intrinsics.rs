//! Calls of target-independent intrinsics and of inline assembly.

use super::emit::WORD;
use super::{Outcome, Regs, Selector};
use crate::convention::WORD_ARGUMENTS;
use crate::form::Op;
use crate::inst::{Base, Inst, Memory, RAX, RDX};
use crate::shape::Kind;
use ferrocast_ir::{ConstKind, InlineAsm, Intrinsic, Type, Value};
use ferrocast_mir::{Operand, Reg};

/// The size of a `va_list`.
const LIST_BYTES: u64 = 24;

impl Selector<'_> {
    pub(super) fn assembly_of(&self, call: Value) -> Option<InlineAsm> {
        match self.module.const_kind(self.body.callee(call))? {
            ConstKind::InlineAsm(assembly) => Some(*assembly),
            _ => None,
        }
    }

    /// Takes assembly that is a barrier to the optimizer, perhaps with one bare instruction.
    fn assembly(&mut self, call: Value, assembly: InlineAsm, arguments: &[Value]) -> Option<Regs> {
        let bare = [
            Op::Pause,
            Op::Lfence,
            Op::Mfence,
            Op::Sfence,
            Op::Int3,
            Op::Ud2,
        ];
        let op = match self.module.symbols[assembly.text].trim_ascii() {
            [] => Op::Opaque,
            text => bare
                .into_iter()
                .find(|op| op.names().0.as_bytes() == text)?,
        };
        let constraints = self.module.symbols.text(assembly.constraints).into_owned();
        let outputs: Vec<&str> = constraints
            .split(',')
            .filter(|item| item.starts_with('=') && !item.contains('*'))
            .collect();
        let mut inputs = constraints.split(',').filter(|item| {
            !item.starts_with('~') && (!item.starts_with('=') || item.contains('*'))
        });
        self.put(Inst::new(op, 0));
        match outputs[..] {
            [] if self.ty(call) == Type::VOID => Some(Regs::new()),
            // No instruction changes the register, so the result is the input that shares it.
            [_] => {
                let source = *arguments.get(inputs.position(|item| item == "0")?)?;
                (self.ty(source) == self.ty(call)).then(|| self.regs(source))
            }
            _ => None,
        }
    }

    fn start_list(&mut self, list: Value) -> Option<()> {
        let ((taken, area), list) = (self.variadic?, self.address(list));
        let offsets = [
            8 * u32::from(taken.words),
            8 * WORD_ARGUMENTS.len() as u32 + 16 * u32::from(taken.vectors),
        ];
        for (at, offset) in [0, 4].into_iter().zip(offsets) {
            self.put(Inst::new(Op::MovI, 4).at(list.plus(at)).imm(offset.into()));
        }
        let in_memory =
            self.def(Inst::new(Op::Lea, 8).at(Memory::at(Base::Incoming).plus(taken.stack_bytes)));
        for (at, address) in [(8, in_memory), (16, self.slot_address(area))] {
            self.put(Inst::new(Op::MovM, 8).a(address).at(list.plus(at)));
        }
        Some(())
    }

    pub(super) fn cycle_count(&mut self) -> Reg {
        let [low, high] = [(); 2].map(|()| self.new_reg(WORD));
        self.put_with(
            Inst::new(Op::Rdtsc, 0),
            &[
                Operand::write(low).fixed(RAX),
                Operand::write(high).fixed(RDX),
            ],
        );
        let high = self.one_imm(Op::ShlI, 8, high, 32);
        self.two(Op::Or, 8, low, high)
    }

    fn intrinsic(&mut self, which: Intrinsic, call: Value, arguments: &[Value]) -> Option<Regs> {
        use Intrinsic::*;
        match which {
            LifetimeStart | LifetimeEnd | DoNothing | SideEffect => {}
            Trap | UbsanTrap => self.put(Inst::new(Op::Ud2, 0)),
            DebugTrap => self.put(Inst::new(Op::Int3, 0)),
            ReadCycleCounter => return Some(Regs::from_slice(&[self.cycle_count()])),
            // The intrinsic gives zero where there is no such counter.
            ReadSteadyCounter => return Some(Regs::from_slice(&[self.number(0)])),
            StackSave => return Some(Regs::from_slice(&[self.def(Inst::new(Op::SaveStack, 8))])),
            StackRestore => {
                let saved = self.reg(arguments[0]);
                self.put(Inst::new(Op::RestoreStack, 8).b(saved));
            }
            Prefetch => {
                let row = (4 - self.module.as_int(arguments[2])?.min(3) as usize) % 4;
                let memory = self.address(arguments[0]);
                if self.module.as_int(arguments[3]) == Some(1) {
                    self.put(Inst::new(Op::Prefetchnta.plus(row), 1).at(memory));
                }
            }
            VaStart => self.start_list(arguments[0])?,
            VaCopy => {
                let to = self.address(arguments[0]);
                self.copy_bytes(to, arguments[1], LIST_BYTES);
            }
            MaskedLoad | MaskedStore | MaskedGather | MaskedScatter => {
                return self.masked_access(which, arguments);
            }
            Other => return self.named(call, arguments),
            _ => {
                let first = *arguments.first()?;
                let is_float = self
                    .module
                    .types
                    .float_format(self.module.types.scalar(self.ty(first)))
                    .is_some();
                return match self.kind_of(first) {
                    _ if is_float => self.float_intrinsic(which, call, arguments),
                    Kind::Int(bits @ ..=64) => self.integer_intrinsic(which, bits, arguments),
                    Kind::Vector(shape) => self.packed_intrinsic(which, shape, arguments),
                    _ => None,
                };
            }
        }
        Some(Regs::new())
    }

    pub(super) fn call(&mut self, call: Value) -> Outcome {
        let (arguments, which) = (
            self.module.arguments(self.body, call),
            self.module.intrinsic_of(self.body, call),
        );
        let assembly = self.assembly_of(call);
        if which.is_none() && assembly.is_none() {
            return self.call_function(call, false);
        }
        self.check_types(call, arguments)?;
        let regs = match (which, assembly) {
            (Some(which), _) => self
                .intrinsic(which, call, arguments)
                .ok_or_else(|| self.unsupported(call))?,
            (_, assembly) => assembly
                .and_then(|assembly| self.assembly(call, assembly, arguments))
                .ok_or("inline assembly is not supported on x86-64, except as a barrier")?,
        };
        self.define(call, &regs);
        Ok(())
    }
}
