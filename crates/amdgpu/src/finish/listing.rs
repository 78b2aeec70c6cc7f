//! Collects physical instructions, joining each with the one before where the chip can.

use crate::code::Special;
use ferrocast_gcn::Op::{self, *};
use ferrocast_gcn::{
    Chip, Format, Inst, Modifiers, Operand as Field, Traits, Type, can_pair, is_inline_constant,
};
use ferrocast_hsaco::{Item, Label};
use ferrocast_ir::Meta;

/// Running this many instructions with no lane active costs less than branching over them.
const LONGEST_UNSKIPPED: usize = 8;

pub struct Line {
    pub item: Item,
    pub location: Meta,
}

pub struct Listing<'a> {
    chip: &'a Chip,
    pub lines: Vec<Line>,
    pub location: Meta,
    /// The lines before this one stay as they are.
    settled: usize,
}

/// Whether two registers or constants make a 64-bit operand, and which.
fn paired(low: Field, high: Field) -> Option<Field> {
    match (low, high) {
        (Field::Sgpr(a), Field::Sgpr(b)) | (Field::Vgpr(a), Field::Vgpr(b)) => {
            (a % 2 == 0 && b == a + 1).then_some(low)
        }
        (Field::Vcc, Field::VccHi) => Some(low),
        (Field::Constant(a), Field::Constant(b)) => Some(a.bits() | b.bits() << 32)
            .filter(|&bits| is_inline_constant(bits, Type::B64))
            .and_then(Field::imm64),
        _ => None,
    }
}

fn needs_no_lanes(item: &Item) -> bool {
    let Item::Inst(inst) = item else {
        return matches!(item, Item::Pair(_) | Item::Label(_));
    };
    match inst.op.format() {
        Format::Valu | Format::Vop3p | Format::Sop2 | Format::Sopc => {
            inst.dst[0] != Field::Sgpr(Special::STACK_POINTER)
        }
        Format::Sop1 => {
            !matches!(
                inst.op,
                s_swappc_b64 | s_setpc_b64 | s_sendmsg_rtn_b32 | s_sendmsg_rtn_b64
            ) && inst.dst[0] != Field::Sgpr(Special::STACK_POINTER)
        }
        _ => false,
    }
}

fn sets_exec(inst: &Inst) -> bool {
    matches!(
        inst.op,
        s_mov_b32 | s_mov_b64 | s_and_b32 | s_and_b64 | s_andn2_b32 | s_andn2_b64
    ) && inst.dst[0] == Field::Exec
}

impl<'a> Listing<'a> {
    pub fn new(chip: &'a Chip, expected: usize) -> Self {
        Self {
            chip,
            lines: Vec::with_capacity(expected + 8),
            location: Meta::NONE,
            settled: 0,
        }
    }

    pub fn push(&mut self, item: Item) {
        self.lines.push(Line {
            item,
            location: self.location,
        });
    }

    pub fn push_verbatim(&mut self, item: Item) {
        self.push(item);
        self.settled = self.lines.len();
    }

    pub fn branch(&mut self, op: Op, target: Label) {
        self.push(Item::Branch { op, target });
    }

    pub fn label(&mut self, label: Label) {
        let recent = self.lines[self.settled..]
            .iter()
            .rev()
            .take(LONGEST_UNSKIPPED + 1);
        if let Some((back, line)) = recent
            .enumerate()
            .find(|(_, line)| !needs_no_lanes(&line.item))
            && matches!(line.item, Item::Branch { op, target } if target == label && (back == 0 || op == s_cbranch_execz))
        {
            self.lines.remove(self.lines.len() - 1 - back);
        }
        self.push(Item::Label(label));
    }

    /// Removes a setting of `exec` that comes just before another.
    fn drop_exec(&mut self) {
        let mut recent = self.lines[self.settled..].iter().rev().take(4).enumerate();
        if let Some((back, line)) = recent.find(|(_, line)| !matches!(line.item, Item::Label(_)))
            && matches!(&line.item, Item::Inst(inst) if sets_exec(inst))
        {
            self.lines.remove(self.lines.len() - 1 - back);
        }
    }

    fn joined(&self, first: &Inst, second: &Inst) -> Option<Item> {
        let plain =
            || first.modifiers == Modifiers::default() && second.modifiers == Modifiers::default();
        let wide = |op: Op| {
            let (low, high) = if paired(first.dst[0], second.dst[0]).is_some() {
                (first, second)
            } else {
                (second, first)
            };
            let (to, from) = (
                paired(low.dst[0], high.dst[0])?,
                paired(low.src[0], high.src[0])?,
            );
            (plain() && self.chip.has(op)).then(|| Item::Inst(Inst::new(op, &[to], &[from])))
        };
        let saving = |op| Some(Item::Inst(Inst::new(op, &[first.dst[0]], &[second.src[1]])));
        let narrows_saved = first.src[0] == Field::Exec
            && second.dst[0] == Field::Exec
            && second.src[0] == first.dst[0]
            && second.src[1] != first.dst[0];
        match (first.op, second.op) {
            (s_mov_b32, s_and_b32) if narrows_saved => saving(s_and_saveexec_b32),
            (s_mov_b64, s_and_b64) if narrows_saved => saving(s_and_saveexec_b64),
            (s_mov_b32, s_andn2_b32) if narrows_saved => saving(s_and_not0_saveexec_b32),
            (s_mov_b64, s_andn2_b64) if narrows_saved => saving(s_andn1_saveexec_b64),
            (_, scratch_load_dword | scratch_store_dword) => {
                self.widened(first, second).map(Item::Inst)
            }
            (s_mov_b32, s_mov_b32) => wide(s_mov_b64),
            (v_mov_b32, v_mov_b32) if !self.chip.is_gfx11() => wide(v_mov_b64),
            _ if self.chip.is_gfx11() && !second.src.contains(&first.dst[0]) => {
                let pair = [[first, second], [second, first]]
                    .into_iter()
                    .find(|[x, y]| can_pair(self.chip, x, y))?;
                Some(Item::Pair(Box::new(pair.map(|inst| *inst))))
            }
            _ => None,
        }
    }

    /// One access of the frame in place of two that are next to each other, as their registers are.
    fn widened(&self, first: &Inst, second: &Inst) -> Option<Inst> {
        let is_load = second.op == scratch_load_dword;
        let ops = match is_load {
            true => [
                scratch_load_dword,
                scratch_load_dwordx2,
                scratch_load_dwordx3,
                scratch_load_dwordx4,
            ],
            false => [
                scratch_store_dword,
                scratch_store_dwordx2,
                scratch_store_dwordx3,
                scratch_store_dwordx4,
            ],
        };
        let count = 1 + ops[..3].iter().position(|&op| op == first.op)?;
        let [Field::Vgpr(low), Field::Vgpr(high)] =
            [first, second].map(|inst| if is_load { inst.dst[0] } else { inst.src[1] })
        else {
            return None;
        };
        let is_next = usize::from(low) + count == high.into()
            && first
                .with_offset(first.modifiers.offset + 4 * count as i32)
                .modifiers
                == second.modifiers;
        let is_in_frame = [first.src[0], second.src[0]] == [Field::None; 2]
            && first.src[2] == second.src[2]
            && first.modifiers.flags.0 == 0;
        (is_next && is_in_frame && !(self.chip.aligned_vgprs && low % 2 == 1)).then_some(Inst {
            op: ops[count],
            ..*first
        })
    }

    /// The short form of a fused product that adds to its own destination.
    fn shortened(&self, inst: Inst) -> Inst {
        let [a, b, sum, _] = inst.src;
        if inst.op != v_fma_f32
            || sum != inst.dst[0]
            || !b.is_vector()
            || inst.modifiers != Modifiers::default()
            || !self.chip.has(v_fmac_f32)
        {
            return inst;
        }
        Inst::new(v_fmac_f32, &[sum], &[a, b])
    }

    pub fn add(&mut self, inst: Inst) {
        let inst = self.shortened(inst);
        if inst.op == s_endpgm
            || sets_exec(&inst)
                && !inst.src.contains(&Field::Exec)
                && !inst.op.is(Traits::READS_SCC)
        {
            self.drop_exec();
        }
        if let [
            ..,
            Line {
                item: Item::Inst(last),
                ..
            },
        ] = &self.lines[self.settled..]
            && let Some(item) = self.joined(last, &inst)
        {
            self.lines.last_mut().expect("it was just read").item = item;
        } else {
            self.push(Item::Inst(inst));
        }
    }
}
