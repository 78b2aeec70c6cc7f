//! From allocated machine IR to the instructions that the chip runs.

mod assembly;
mod frame;
mod hazards;
mod layout;
mod listing;
mod touches;
mod waits;

use crate::Result;
use crate::allocate::Registers;
use crate::code::{
    ACCUMULATOR, ADDRESS, ASSEMBLY, BOUNDARY, CALL, Code, Details, END_WAVE, ENTRY, FALL_THROUGH,
    M0, RETURN, SCALAR, Special, VCC, operation,
};
use crate::select::Selected;
use crate::settings::Settings;
use crate::unit::Unit;
use ferrocast_gcn::{Chip, Inst, Op, Operand as Field};
use ferrocast_hsaco::{Item, Label, Resources, SymbolId};
use ferrocast_ir::{Diagnostic, GlobalId, Meta, Module};
use ferrocast_mir::{self as mir, Kind, Opcode, Operand};
use frame::Frame;
use listing::Listing;
use waits::Step;

const RETURN_ADDRESS: Field = Field::Sgpr(30);

struct Writer<'a> {
    chip: &'a Chip,
    code: &'a Code,
    selected: &'a Selected,
    registers: &'a Registers,
    frame: Frame,
    listing: Listing<'a>,
}

impl Writer<'_> {
    fn put(&mut self, op: Op, results: &[Field], sources: &[Field]) {
        self.listing.add(Inst::new(op, results, sources));
    }

    fn register(&self, operand: Operand) -> Field {
        match (
            self.code.function.bank(mir::Reg(operand.value)),
            operand.unit,
        ) {
            (SCALAR, VCC) => Field::Vcc,
            (SCALAR, M0) => Field::M0,
            (SCALAR, unit) if unit == VCC + 1 => Field::VccHi,
            (SCALAR, unit) => Field::Sgpr(unit),
            (ACCUMULATOR, unit) => Field::Agpr(unit),
            (_, unit) => Field::Vgpr(unit),
        }
    }

    fn field(&self, tuple: &[Operand]) -> Field {
        match (tuple[0].kind, tuple) {
            (Kind::Immediate, [low, high]) => {
                Field::imm64(u64::from(low.value) | u64::from(high.value) << 32)
                    .expect("the builder has checked it")
            }
            (Kind::Immediate, _) => Field::imm(tuple[0].value),
            (Kind::Physical, _) if tuple[0].value == Special::FramePointer as u32 => {
                self.frame.base
            }
            (Kind::Physical, _) => Special::field(tuple[0].value),
            _ => self.register(tuple[0]),
        }
    }

    fn copy(&mut self, to: Field, from: Field) {
        let op = match (to, from) {
            _ if to == from => return,
            (Field::Agpr(_), Field::Agpr(_)) => Op::v_accvgpr_mov_b32,
            (Field::Agpr(_), _) => Op::v_accvgpr_write_b32,
            (_, Field::Agpr(_)) => Op::v_accvgpr_read_b32,
            (Field::Vgpr(_), _) => Op::v_mov_b32,
            _ => Op::s_mov_b32,
        };
        self.put(op, &[to], &[from]);
    }

    fn operation(&mut self, op: Op, details: Details, operands: &[Operand]) {
        let mut inst = Inst {
            op,
            dst: [Field::None; 2],
            src: [Field::None; 4],
            modifiers: self.code.modifiers[details.index as usize],
        };
        let fields = inst.dst[..details.results.into()]
            .iter_mut()
            .chain(&mut inst.src[..details.sources.into()]);
        fields
            .zip(mir::tuples(operands))
            .for_each(|(field, tuple)| *field = self.field(tuple));
        self.listing.add(inst);
    }

    fn instruction(&mut self, inst: &mir::Inst) -> Result<()> {
        let (operands, details) = (self.code.function.operands(inst), Details::of(inst));
        self.listing.location = inst.location;
        match (inst.opcode, operands) {
            (Opcode::MOVE, &[slot, value]) if slot.kind == Kind::Slot => {
                self.spill(self.register(value), slot.value)
            }
            (Opcode::MOVE, &[value, slot]) if slot.kind == Kind::Slot => {
                self.reload(self.register(value), slot.value)
            }
            (Opcode::MOVE | Opcode::COPY, &[to, from]) => {
                self.copy(self.register(to), self.register(from))
            }
            (Opcode(op), &[to, from])
                if [Op::v_accvgpr_read_b32, Op::v_accvgpr_write_b32]
                    .map(|op| op as u16)
                    .contains(&op) =>
            {
                self.copy(self.register(to), self.register(from))
            }
            (Opcode::SWAP, &[a, b]) => {
                self.put(Op::v_swap_b32, &[self.register(a)], &[self.register(b)])
            }
            (ENTRY, _) => self.prologue(),
            (BOUNDARY, _) => {}
            (CALL, _) => self.put(
                Op::s_swappc_b64,
                &[RETURN_ADDRESS],
                &[self.register(operands[0])],
            ),
            (RETURN, _) if details.index == END_WAVE => self.put(Op::s_endpgm, &[], &[]),
            (RETURN, _) if details.index == FALL_THROUGH => {
                self.listing.branch(Op::s_branch, self.end())
            }
            (RETURN, _) => self.epilogue(),
            (ADDRESS, _) => {
                let (symbol, got) = self.code.symbols[details.index as usize];
                self.listing.push(Item::Address {
                    sgpr: operands[0].unit,
                    symbol: SymbolId(symbol.0),
                    offset: 0,
                    got,
                });
            }
            (ASSEMBLY, _) => {
                let assembly = &self.code.assembly[details.index as usize];
                self.inline_assembly(assembly, operands)
                    .map_err(|message| Diagnostic::new(assembly.origin, message))?;
            }
            _ => self.operation(
                operation(inst).expect("branches are laid out apart"),
                details,
                operands,
            ),
        }
        Ok(())
    }

    /// The label after the last instruction.
    fn end(&self) -> Label {
        Label(self.code.function.blocks.len() as u32)
    }
}

pub fn finish(
    module: &Module,
    unit: &Unit,
    (id, settings): (GlobalId, &Settings),
    selected: &Selected,
    registers: &Registers,
) -> Result<(Vec<Item>, Resources)> {
    let (chip, code) = (unit.chip, &selected.code);
    let frame = Frame::new(&chip, selected, registers)
        .map_err(|message| Diagnostic::new(module[id].origin, message))?;
    let listing = Listing::new(
        &chip,
        code.function
            .blocks
            .iter()
            .map(|block| block.insts.len())
            .sum(),
    );
    let mut writer = Writer {
        chip: &chip,
        code,
        selected,
        registers,
        frame,
        listing,
    };
    writer.write_blocks()?;
    let resources = Resources {
        lds_size: unit.lds.size(id).0,
        mode: settings.mode,
        ..writer.resources()
    };
    let lines = writer.listing.lines;
    let touches = touches::Touches::of_all(&chip, &lines);
    let waits = waits::place(&chip, selected, &lines, &touches);
    let (mut spacer, mut location) = (hazards::Spacer::new(&chip, &lines, &touches), Meta::NONE);
    let (mut added, mut places, mut kept) = (Vec::new(), Vec::new(), 0);
    for (at, (line, &wait)) in lines.iter().zip(&waits).enumerate() {
        if line.location != location && !line.location.is_none() {
            location = line.location;
            added.extend(unit.location(module, location));
        }
        if let Step::Wait(counts) | Step::Replace(counts) = wait {
            spacer.wait(counts, &mut added);
        }
        if keeps_line(&wait) {
            spacer.admit(at, &mut added);
        }
        places.resize(added.len(), kept);
        kept += usize::from(keeps_line(&wait));
        if let Step::AfterLabel(counts) = wait {
            spacer.wait(counts, &mut added);
            places.resize(added.len(), kept);
        }
    }
    let mut steps = waits.iter();
    let lines = lines
        .into_iter()
        .filter(|_| steps.next().is_some_and(keeps_line));
    let mut items: Vec<Item> = lines.map(|line| line.item).collect();
    insert_all(&mut items, places.into_iter().zip(added));
    Ok((items, resources))
}

fn keeps_line(step: &Step) -> bool {
    !matches!(step, Step::Replace(_) | Step::Drop)
}

/// Puts each addition before the item at its place, in the memory that the items already have.
fn insert_all(
    items: &mut Vec<Item>,
    added: impl DoubleEndedIterator<Item = (usize, Item)> + ExactSizeIterator,
) {
    let mut end = items.len();
    items.reserve_exact(added.len());
    items.resize(end + added.len(), Item::Label(Label(0)));
    for (before, (place, item)) in added.enumerate().rev() {
        (place..end)
            .rev()
            .for_each(|at| items.swap(at, at + before + 1));
        (items[place + before], end) = (item, place);
    }
}
