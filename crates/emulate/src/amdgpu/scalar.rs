//! The scalar unit: arithmetic, `exec`, branches and waits.

use super::numbers::{bit_field, extend, leading_sign_bits};
use super::wave::{M0, Status, Wave};
use crate::{Error, Result};
use ferrocast_gcn::{Format, Inst, Op, Operand, Traits, Waits};

/// Operands, extended as the name's last part says.
#[derive(Clone, Copy)]
pub struct Inputs {
    a: i128,
    b: i128,
    old: i128,
    scc: bool,
    /// Of the first source.
    width: u32,
}

type Compute = fn(Inputs) -> i128;

#[derive(Clone, Copy)]
pub enum Effect {
    /// Where it writes `scc`, that says whether the result is not zero.
    Value(Compute),
    /// `scc` says whether the exact result does not fit.
    Sum(Compute),
    /// It gives the first source if the test holds, else the second. `scc` is the test.
    Test(fn(Inputs) -> bool),
    /// The second source is `exec`, which gets the result.
    Exec {
        compute: Compute,
        saves: bool,
    },
    Control,
}

pub struct ScalarRule {
    effect: Effect,
    is_signed: bool,
}

fn logic(stem: &str) -> Option<Compute> {
    Some(match stem {
        "and" => |x| x.a & x.b,
        "or" => |x| x.a | x.b,
        "xor" => |x| x.a ^ x.b,
        "nand" => |x| !(x.a & x.b),
        "nor" => |x| !(x.a | x.b),
        "xnor" => |x| !(x.a ^ x.b),
        "andn2" | "and_not1" => |x| x.a & !x.b,
        "orn2" | "or_not1" => |x| x.a | !x.b,
        "andn1" | "and_not0" => |x| !x.a & x.b,
        "orn1" | "or_not0" => |x| !x.a | x.b,
        _ => return None,
    })
}

impl Inputs {
    fn shift(self) -> u32 {
        self.b as u32 & (self.width - 1)
    }

    /// Whether each four bits have any set.
    fn quads(self) -> impl Iterator<Item = (u32, i128)> {
        (0..self.width / 4).map(move |quad| (quad, (self.a >> (4 * quad) & 15 != 0).into()))
    }
}

fn lowest_set(bits: i128, width: u32) -> i128 {
    Some(bits.trailing_zeros())
        .filter(|&bit| bit < width)
        .map_or(-1, i128::from)
}

fn value(stem: &str) -> Option<Compute> {
    Some(match stem {
        "mov" => |x| x.a,
        "movk" => |x| x.b,
        "cmov" => |x| if x.scc { x.a } else { x.old },
        "cmovk" => |x| if x.scc { x.b } else { x.old },
        "cselect" => |x| if x.scc { x.a } else { x.b },
        "not" => |x| !x.a,
        "brev" => |x| ((x.a as u64).reverse_bits() >> (64 - x.width)).into(),
        "ff0_i32" => |x| lowest_set(!x.a, x.width),
        "ff1_i32" => |x| lowest_set(x.a, x.width),
        "wqm" => |x| x.quads().map(|(quad, any)| (15 * any) << (4 * quad)).sum(),
        "quadmask" => |x| x.quads().map(|(quad, any)| any << quad).sum(),
        "bcnt0_i32" => |x| (x.width - x.a.count_ones()).into(),
        "bcnt1_i32" => |x| x.a.count_ones().into(),
        "bitreplicate_b64" => |x| (0..32).map(|bit| (3 * (x.a >> bit & 1)) << (2 * bit)).sum(),
        "abs" => |x| x.a.abs(),
        "absdiff" => |x| i128::from((x.a - x.b) as i32).abs(),
        "lshl" => |x| x.a << x.shift(),
        "lshr" | "ashr" => |x| x.a >> x.shift(),
        "mul" => |x| x.a * x.b,
        "mulk" => |x| x.old * x.b,
        "mul_hi" => |x| (x.a * x.b) >> 32,
        "pack_ll_b32" => |x| x.a & 0xffff | x.b << 16,
        "pack_lh_b32" => |x| x.a & 0xffff | x.b & !0xffff,
        "pack_hl_b32" => |x| x.a >> 16 | x.b << 16,
        "pack_hh_b32" => |x| x.a >> 16 | x.b & !0xffff,
        _ => return logic(stem),
    })
}

impl ScalarRule {
    pub fn of(op: Op) -> Option<Self> {
        use Effect::{Control, Exec, Sum, Test, Value};
        let name = op.name().strip_prefix("s_")?;
        let (stem, suffix) = name.rsplit_once('_').unwrap_or((name, ""));
        let is_signed = suffix.starts_with('i');
        let effect = match (stem, suffix) {
            ("sext_i32", "i8") => Value(|x| (x.a as i8).into()),
            ("sext_i32", _) => Value(|x| (x.a as i16).into()),
            ("flbit_i32", "b32" | "b64") => Value(|x| {
                if x.a == 0 {
                    -1
                } else {
                    (x.a.leading_zeros() + x.width - 128).into()
                }
            }),
            ("flbit" | "flbit_i32", _) => Value(|x| leading_sign_bits(x.a, x.width)),
            ("bitset0", "b32") => Value(|x| x.old & !(1 << (x.a & 31))),
            ("bitset0", _) => Value(|x| x.old & !(1 << (x.a & 63))),
            ("bitset1", "b32") => Value(|x| x.old | 1 << (x.a & 31)),
            ("bitset1", _) => Value(|x| x.old | 1 << (x.a & 63)),
            ("bfm", "b32") => Value(|x| ((1 << (x.a & 31)) - 1) << (x.b & 31)),
            ("bfm", _) => Value(|x| ((1 << (x.a & 63)) - 1) << (x.b & 63)),
            ("bfe", _) if is_signed => {
                Value(|x| bit_field(x.a, x.shift(), x.b as u32 >> 16 & 127, true))
            }
            ("bfe", _) => Value(|x| bit_field(x.a, x.shift(), x.b as u32 >> 16 & 127, false)),
            ("add", _) => Sum(|x| x.a + x.b),
            ("sub", _) => Sum(|x| x.a - x.b),
            ("addc", _) => Sum(|x| x.a + x.b + i128::from(x.scc)),
            ("subb", _) => Sum(|x| x.a - x.b - i128::from(x.scc)),
            ("addk", _) => Sum(|x| x.old + x.b),
            ("lshl1_add", _) => Sum(|x| 2 * x.a + x.b),
            ("lshl2_add", _) => Sum(|x| 4 * x.a + x.b),
            ("lshl3_add", _) => Sum(|x| 8 * x.a + x.b),
            ("lshl4_add", _) => Sum(|x| 16 * x.a + x.b),
            ("cmp_eq" | "cmpk_eq", _) => Test(|x| x.a == x.b),
            ("cmp_lg" | "cmpk_lg", _) => Test(|x| x.a != x.b),
            ("cmp_gt" | "cmpk_gt" | "max", _) => Test(|x| x.a > x.b),
            ("cmp_ge" | "cmpk_ge", _) => Test(|x| x.a >= x.b),
            ("cmp_lt" | "cmpk_lt" | "min", _) => Test(|x| x.a < x.b),
            ("cmp_le" | "cmpk_le", _) => Test(|x| x.a <= x.b),
            ("bitcmp0", _) => Test(|x| x.a >> x.shift() & 1 == 0),
            ("bitcmp1", _) => Test(|x| x.a >> x.shift() & 1 == 1),
            _ if op.is(Traits::WRITES_EXEC) => {
                let (operation, kind) = stem.rsplit_once('_')?;
                Exec {
                    compute: logic(operation)?,
                    saves: kind == "saveexec",
                }
            }
            _ => value(stem).map_or(Control, Value),
        };
        Some(Self { effect, is_signed })
    }
}

const MODE_REGISTER: i32 = 1;
const FREE_VGPRS: i32 = 3;

impl Wave {
    pub fn execute_scalar(&mut self, inst: &Inst, rule: &ScalarRule) -> Result<()> {
        let descriptor = inst.op.descriptor();
        let (dwords, width) = (
            descriptor.dst[0].dwords,
            32 * u32::from(descriptor.src[0].dwords.max(1)),
        );
        let read = |operand, dwords: u8| {
            extend(
                self.scalar(operand, dwords),
                32 * u32::from(dwords.max(1)),
                rule.is_signed,
            )
        };
        let mut inputs = Inputs {
            a: read(inst.src[0], descriptor.src[0].dwords),
            b: match descriptor.format {
                Format::Sopk => extend(inst.modifiers.offset as u64, 16, rule.is_signed),
                _ => read(inst.src[1], descriptor.src[1].dwords),
            },
            old: read(inst.dst[0], dwords),
            scc: self.scc,
            width,
        };
        let cut = |value: i128| extend(value as u64, 32 * u32::from(dwords.max(1)), rule.is_signed);
        let (result, scc) = match rule.effect {
            Effect::Value(compute) => {
                let result = cut(compute(inputs));
                (result, result != 0)
            }
            Effect::Sum(compute) => {
                let exact = compute(inputs);
                (exact, exact != cut(exact))
            }
            Effect::Test(test) if test(inputs) => (inputs.a, true),
            Effect::Test(_) => (inputs.b, false),
            Effect::Exec { compute, saves } => {
                inputs.b = read(Operand::Exec, dwords);
                let exec = cut(compute(inputs));
                self.set_scalar(Operand::Exec, dwords, exec as u64);
                (if saves { inputs.b } else { exec }, exec != 0)
            }
            Effect::Control => return self.control(inst, inputs.a as u64),
        };
        self.set_scalar(inst.dst[0], dwords, result as u64);
        if inst.op.is(Traits::WRITES_SCC) {
            self.scc = scc;
        }
        Ok(())
    }

    fn control(&mut self, inst: &Inst, source: u64) -> Result<()> {
        let immediate = inst.modifiers.offset;
        let insert = |word: &mut u32, at: i32, width: i32, value: u64| {
            let mask = (((1u64 << width) - 1) << at) as u32;
            *word = *word & !mask | (value << at) as u32 & mask;
        };
        let (register, at, width) = (
            immediate & 63,
            immediate >> 6 & 31,
            (immediate >> 11 & 31) + 1,
        );
        match inst.op {
            op if op.is(Traits::BRANCH) => {
                self.set_scalar(inst.dst[0], 2, self.pc);
                if self.takes_branch(op) {
                    self.pc = self.pc.wrapping_add_signed(4 * i64::from(immediate));
                }
            }
            Op::s_getpc_b64 => self.set_scalar(inst.dst[0], 2, self.pc),
            Op::s_setpc_b64 | Op::s_swappc_b64 => {
                self.set_scalar(inst.dst[0], 2, self.pc);
                self.pc = source;
            }
            Op::s_endpgm => self.status = Status::Ended,
            Op::s_barrier => self.status = Status::AtBarrier,
            Op::s_trap | Op::s_sethalt | Op::s_code_end => {
                return Err(Error::fault("the wave traps"));
            }
            Op::s_waitcnt => {
                let waits = Waits::from_immediate(&self.chip, immediate);
                // No more than the largest count can be outstanding, so that count holds too.
                self.outstanding.wait_for_vector(waits.vm.into());
                self.outstanding.wait_for_lds_and_scalar(waits.lgkm.into());
            }
            Op::s_waitcnt_vmcnt => self.outstanding.wait_for_vector(immediate as u32),
            Op::s_waitcnt_lgkmcnt => self.outstanding.wait_for_lds_and_scalar(immediate as u32),
            Op::s_wait_idle => {
                self.outstanding.wait_for_vector(0);
                self.outstanding.wait_for_lds_and_scalar(0);
            }
            Op::s_getreg_b32 if register == MODE_REGISTER => {
                self.set_scalar(
                    inst.dst[0],
                    1,
                    u64::from(self.mode.0) >> at & ((1 << width) - 1),
                );
            }
            Op::s_setreg_b32 | Op::s_setreg_imm32_b32 if register == MODE_REGISTER => {
                insert(&mut self.mode.0, at, width, source)
            }
            Op::s_round_mode => insert(&mut self.mode.0, 0, 4, immediate as u64),
            Op::s_denorm_mode => insert(&mut self.mode.0, 4, 4, immediate as u64),
            Op::s_set_gpr_idx_on => {
                let operands = self.scalar(inst.src[1], 1);
                insert(&mut self.scalars[M0], 0, 8, source);
                insert(&mut self.scalars[M0], 12, 4, operands);
                self.indexes_registers = true;
            }
            Op::s_set_gpr_idx_idx => insert(&mut self.scalars[M0], 0, 8, source),
            Op::s_set_gpr_idx_mode => insert(&mut self.scalars[M0], 12, 4, immediate as u64),
            Op::s_set_gpr_idx_off => self.indexes_registers = false,
            Op::s_sendmsg if self.chip.is_gfx11() && immediate == FREE_VGPRS => {}
            Op::s_nop
            | Op::s_sleep
            | Op::s_wakeup
            | Op::s_setprio
            | Op::s_clause
            | Op::s_delay_alu
            | Op::s_waitcnt_depctr
            | Op::s_waitcnt_vscnt
            | Op::s_waitcnt_expcnt
            | Op::s_icache_inv
            | Op::s_set_inst_prefetch_distance
            | Op::s_version
            | Op::s_incperflevel
            | Op::s_decperflevel => {}
            _ => return Err(Error::unreadable("the instruction is not emulated")),
        }
        Ok(())
    }

    fn takes_branch(&self, op: Op) -> bool {
        match op {
            Op::s_branch | Op::s_call_b64 => true,
            Op::s_cbranch_scc0 => !self.scc,
            Op::s_cbranch_scc1 => self.scc,
            Op::s_cbranch_vccz => self.mask(Operand::Vcc) == 0,
            Op::s_cbranch_vccnz => self.mask(Operand::Vcc) != 0,
            Op::s_cbranch_execz => self.exec() == 0,
            Op::s_cbranch_execnz => self.exec() != 0,
            // The others ask for a debugger.
            _ => false,
        }
    }
}
