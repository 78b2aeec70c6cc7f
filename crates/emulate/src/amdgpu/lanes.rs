//! Instructions and modifiers that move data between lanes.

use super::step::Step;
use super::waits::Queue;
use super::wave::{Row, Wave, lanes_of};
use ferrocast_gcn::{Extra, Flags, Format, Inst, Op, dpp};

pub fn moves_across(op: Op) -> bool {
    matches!(
        op,
        Op::v_readfirstlane_b32
            | Op::v_readlane_b32
            | Op::v_writelane_b32
            | Op::v_swap_b32
            | Op::v_swap_b16
            | Op::v_permlane16_b32
            | Op::v_permlanex16_b32
            | Op::v_permlane64_b32
            | Op::ds_swizzle_b32
            | Op::ds_permute_b32
            | Op::ds_bpermute_b32
    )
}

/// The lane whose first source `lane` reads, or `Some(None)` if it reads zero. `None` if the lane
/// does nothing.
#[inline]
pub fn dpp_source(inst: &Inst, lane: usize, exec: u64) -> Option<Option<usize>> {
    let is_readable = |&source: &usize| exec >> source & 1 == 1 || inst.has(Flags::FETCH_INACTIVE);
    match inst.modifiers.extra {
        Extra::Dpp {
            control,
            row_mask,
            bank_mask,
        } => {
            let source = neighbour(control, lane).filter(is_readable);
            let is_enabled = row_mask >> (lane / 16) & bank_mask >> (lane / 4 % 4) & 1 == 1;
            (is_enabled && (source.is_some() || inst.has(Flags::BOUND_CTRL))).then_some(source)
        }
        Extra::Dpp8 { lanes: [a, b, c] } => {
            let selector = u32::from_le_bytes([a, b, c, 0]) as usize >> (3 * (lane % 8)) & 7;
            Some(Some(lane & !7 | selector).filter(is_readable))
        }
        _ => Some(Some(lane)),
    }
}

fn neighbour(control: u16, lane: usize) -> Option<usize> {
    let (row, column, by) = (lane & !15, lane & 15, usize::from(control & 15));
    match (control, control & !15) {
        (0..0x100, _) => Some(lane & !3 | usize::from(control) >> (2 * (lane & 3)) & 3),
        (dpp::WAVE_SHL, _) => Some(lane + 1).filter(|&source| source < 64),
        (dpp::WAVE_ROL, _) => Some((lane + 1) % 64),
        (dpp::WAVE_SHR, _) => lane.checked_sub(1),
        (dpp::WAVE_ROR, _) => Some((lane + 63) % 64),
        (dpp::ROW_MIRROR, _) => Some(lane ^ 15),
        (dpp::ROW_HALF_MIRROR, _) => Some(lane ^ 7),
        (dpp::ROW_BCAST15, _) => row.checked_sub(1),
        (dpp::ROW_BCAST31, _) => (lane >= 32).then_some(31),
        (_, dpp::ROW_SHL) => (column + by < 16).then_some(lane + by),
        (_, dpp::ROW_SHR) => column.checked_sub(by).map(|column| row + column),
        (_, dpp::ROW_ROR) => Some(row + (column + 16 - by) % 16),
        (_, dpp::ROW_SHARE) => Some(row + by),
        (_, dpp::ROW_XMASK) => Some(lane ^ by),
        _ => None,
    }
}

fn swizzled(pattern: usize, lane: usize) -> usize {
    let [keep, set, flip] = [0, 5, 10].map(|at| pattern >> at & 31);
    let within = match pattern >> 13 {
        7 => {
            let reversed = (lane as u8).reverse_bits() as usize >> 3 >> keep.count_ones();
            reversed | lane & keep
        }
        6 => {
            lane & keep
                | (if flip & 1 == 0 {
                    lane + set
                } else {
                    lane + 32 - set
                }) & !keep
        }
        4 | 5 => lane & !3 | pattern >> (2 * (lane & 3)) & 3,
        _ => (lane & keep | set) ^ flip,
    };
    lane & !31 | within & 31
}

impl Wave {
    pub fn move_across_lanes(&mut self, step: &Step) {
        let (inst, exec, count) = (&step.inst, self.exec(), self.lane_count());
        let row = |operand| -> Row { std::array::from_fn(|lane| self.dword(operand, 0, lane)) };
        let (first, second, old) = (row(inst.src[0]), row(inst.src[1]), row(inst.dst[0]));
        let active = |row: &Row, lane: usize| if exec >> lane & 1 == 1 { row[lane] } else { 0 };
        let (offset, op_sel) = (inst.modifiers.offset as usize, inst.modifiers.op_sel);
        // On gfx11 a permutation through LDS stays within 32 lanes.
        let reach = if self.chip.is_gfx11() { 31 } else { 63 };
        let addressed = |lane: usize| lane & !reach | (first[lane] as usize + offset) >> 2 & reach;
        let selectors = u64::from(second[0]) | u64::from(self.dword(inst.src[2], 0, 0)) << 32;
        let (to, from) = (16 * (op_sel >> 3), 16 * (op_sel & 1));
        let with_half =
            |word: u32, at: u8, half: u32| word & !(0xffff << at) | (half & 0xffff) << at;
        match inst.op {
            Op::v_readfirstlane_b32 => {
                return self.set_dword(
                    inst.dst[0],
                    0,
                    0,
                    first[exec.trailing_zeros() as usize % 64],
                );
            }
            Op::v_readlane_b32 => {
                return self.set_dword(inst.dst[0], 0, 0, first[second[0] as usize % count]);
            }
            Op::v_writelane_b32 => {
                return self.set_dword(inst.dst[0], 0, second[0] as usize % count, first[0]);
            }
            _ => {}
        }
        for lane in lanes_of(exec) {
            let value = match inst.op {
                Op::v_swap_b32 => {
                    self.set_dword(inst.src[0], 0, lane, old[lane]);
                    first[lane]
                }
                Op::v_swap_b16 => {
                    self.set_dword(
                        inst.src[0],
                        0,
                        lane,
                        with_half(first[lane], from, old[lane] >> to),
                    );
                    with_half(self.dword(inst.dst[0], 0, lane), to, first[lane] >> from)
                }
                Op::v_permlane64_b32 if count == 32 => old[lane],
                Op::v_permlane64_b32 => first[lane ^ 32],
                Op::ds_swizzle_b32 => active(&first, swizzled(offset, lane)),
                Op::ds_bpermute_b32 => active(&second, addressed(lane)),
                Op::ds_permute_b32 => lanes_of(exec)
                    .filter(|&sender| addressed(sender) == lane)
                    .last()
                    .map_or(0, |sender| second[sender]),
                op => {
                    let row = lane & !15 ^ if op == Op::v_permlanex16_b32 { 16 } else { 0 };
                    let source = row | (selectors >> (4 * (lane & 15)) & 15) as usize;
                    // `op_sel` holds whether to read inactive lanes, and whether those read as zero.
                    match op_sel & 3 {
                        _ if exec >> source & 1 == 1 => first[source],
                        0 => old[lane],
                        2 => 0,
                        _ => first[source],
                    }
                }
            };
            self.set_dword(inst.dst[0], 0, lane, value);
        }
        if inst.op.format() == Format::Ds {
            self.outstanding.issue(Queue::Lds, step, true);
        }
    }
}
