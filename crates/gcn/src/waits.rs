//! The immediate of `s_waitcnt`.

use crate::Chip;

/// How many operations of each kind may stay outstanding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waits {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Waits {
    /// The largest counts, which wait for nothing.
    pub fn none(chip: &Chip) -> Waits {
        Waits {
            vm: 63,
            exp: 7,
            lgkm: if chip.is_gfx11() { 63 } else { 15 },
        }
    }

    /// A count that does not fit becomes the largest, since no more can be outstanding.
    pub fn immediate(self, chip: &Chip) -> i32 {
        let most = Waits::none(chip);
        let [vm, exp, lgkm] = [
            self.vm.min(most.vm),
            self.exp.min(most.exp),
            self.lgkm.min(most.lgkm),
        ]
        .map(i32::from);
        if chip.is_gfx11() {
            vm << 10 | lgkm << 4 | exp
        } else {
            (vm >> 4) << 14 | lgkm << 8 | exp << 4 | vm & 15
        }
    }

    pub fn from_immediate(chip: &Chip, immediate: i32) -> Waits {
        let field = |at: u32, mask: i32| (immediate >> at & mask) as u8;
        if chip.is_gfx11() {
            Waits {
                vm: field(10, 63),
                exp: field(0, 7),
                lgkm: field(4, 63),
            }
        } else {
            Waits {
                vm: field(14, 3) << 4 | field(0, 15),
                exp: field(4, 7),
                lgkm: field(8, 15),
            }
        }
    }
}
