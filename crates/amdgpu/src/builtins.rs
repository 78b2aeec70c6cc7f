//! The `llvm.amdgcn` intrinsics, by name.

use ferrocast_gcn::Dimension;
use ferrocast_gcn::Op::{self, *};
use ferrocast_ir::{Body, ConstKind, GlobalId, Intrinsic, Module, Value, is_type_suffix};
use std::ops::Index;

/// What a wave is given when it starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Dispatch,
    Queue,
    HiddenArguments,
    DispatchId,
    GroupX,
    GroupY,
    GroupZ,
    ItemX,
    ItemY,
    ItemZ,
    Arguments,
}

impl Input {
    pub const GROUPS: [Self; 3] = [Self::GroupX, Self::GroupY, Self::GroupZ];
    pub const ITEMS: [Self; 3] = [Self::ItemX, Self::ItemY, Self::ItemZ];
}

#[derive(Clone, Copy, PartialEq)]
pub enum BufferAccess {
    Load,
    Store,
    /// The operations on 32 and on 64 bits.
    Atomic([Op; 2]),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Buffer {
    pub access: BufferAccess,
    pub has_index: bool,
    pub is_formatted: bool,
}

impl Buffer {
    /// Which argument the descriptor is.
    pub fn resource(self) -> usize {
        match self.access {
            BufferAccess::Load => 0,
            BufferAccess::Atomic([buffer_atomic_cmpswap, _]) => 2,
            _ => 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Input(Input),
    /// One vector instruction with the arguments as its sources; one more says whether to clamp.
    Alu(Op),
    /// The same, chosen by whether the first argument has 16, 32 or 64 bits.
    Sized([Option<Op>; 3]),
    /// An [`Self::Alu`] whose result depends on the lane, or on other lanes.
    Crossing(Op),
    /// Each of the first two operands comes after a flag that says whether it is signed.
    MixedSigns(Op),
    Class,
    DivScale,
    DivFmas,
    FromFp8(Op),
    ToFp8(Op),
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Ballot,
    InverseBallot,
    CompareLanes,
    Dpp {
        has_old: bool,
    },
    Dpp8,
    Permute16(Op),
    Swizzle,
    /// A scalar instruction, with the argument as its immediate if there is one.
    Command(Op),
    /// The same, with the last argument in a register.
    Send(Op),
    /// It only keeps instructions on their side of it.
    Boundary,
    /// Advice to LLVM's scheduler.
    Advice,
    IsInAperture {
        is_shared: bool,
    },
    WaveSize,
    StaticLdsSize,
    MakeResource,
    ScalarBufferLoad,
    Buffer(Buffer),
    Image(Op, Dimension),
    Mfma(Op),
    Wmma(Op),
    /// Made by the back end: the high half of a 64-bit product, and whether two values have the same bits.
    MultiplyHigh,
    Same,
}

impl Builtin {
    /// The arguments that an instruction reads from scalar registers, whichever lane runs it.
    pub fn scalar_arguments(self, count: usize) -> [Option<usize>; 2] {
        match self {
            Self::ScalarBufferLoad => [Some(0), None],
            Self::Buffer(buffer) => [Some(buffer.resource()), count.checked_sub(2)],
            Self::Image(op, _) if op.descriptor().src[3].is_present() => {
                [count.checked_sub(5), count.checked_sub(4)]
            }
            Self::Image(..) => [count.checked_sub(3), None],
            _ => [None; 2],
        }
    }
}

fn buffer(name: &str) -> Option<Builtin> {
    let (family, rest) = name.split_once('.')?;
    let has_index = ["raw", "struct"]
        .iter()
        .position(|&known| known == family)?
        == 1;
    let rest = rest
        .strip_prefix("ptr.")
        .unwrap_or(rest)
        .strip_prefix("buffer.")?;
    let access = match rest {
        "load" | "load.format" => BufferAccess::Load,
        "store" | "store.format" => BufferAccess::Store,
        "atomic.fadd" => BufferAccess::Atomic([buffer_atomic_add_f32, buffer_atomic_add_f64]),
        "atomic.fmin" => BufferAccess::Atomic([buffer_atomic_min_f32, buffer_atomic_min_f64]),
        "atomic.fmax" => BufferAccess::Atomic([buffer_atomic_max_f32, buffer_atomic_max_f64]),
        _ => {
            let operation = rest.strip_prefix("atomic.")?;
            let named = |suffix| Op::from_name(&format!("buffer_atomic_{operation}{suffix}"));
            BufferAccess::Atomic([named("")?, named("_x2")?])
        }
    };
    Some(Builtin::Buffer(Buffer {
        access,
        has_index,
        is_formatted: rest.ends_with(".format"),
    }))
}

fn image(name: &str) -> Option<Builtin> {
    const DIMENSIONS: [&str; 8] = [
        "1d",
        "2d",
        "3d",
        "cube",
        "1darray",
        "2darray",
        "2dmsaa",
        "2darraymsaa",
    ];
    let (operation, dimension) = name.rsplit_once('.')?;
    let dimension = Dimension::ALL[DIMENSIONS.iter().position(|&known| known == dimension)?];
    let op = match operation {
        "image.getresinfo" => image_get_resinfo,
        "image.getlod" => image_get_lod,
        _ => Op::from_name(&operation.replace('.', "_"))?,
    };
    Some(Builtin::Image(op, dimension))
}

/// The intrinsics keep the names of older chips, which do not count the blocks.
fn mfma(name: &str) -> Option<Builtin> {
    let (result, rest) = name.strip_prefix("mfma.")?.split_once('.')?;
    let (shape, input) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
    let input = match input.trim_start_matches('.') {
        "bf16.1k" => "bf16".to_owned(),
        "bf16" => return None,
        other => other.replace('.', "_"),
    };
    let named = |blocks| Op::from_name(&format!("v_mfma_{result}_{shape}{blocks}_{input}"));
    ["", "_2b", "_4b", "_16b"]
        .into_iter()
        .find_map(named)
        .map(Builtin::Mfma)
}

fn named(name: &str) -> Option<Builtin> {
    use Builtin::*;
    let sized = |ops: [Op; 3]| Sized(ops.map(Some));
    let narrow = |half, single| Sized([Some(half), Some(single), None]);
    Some(match name {
        "dispatch.ptr" => Input(self::Input::Dispatch),
        "queue.ptr" => Input(self::Input::Queue),
        "implicitarg.ptr" => Input(self::Input::HiddenArguments),
        "kernarg.segment.ptr" => Input(self::Input::Arguments),
        "dispatch.id" => Input(self::Input::DispatchId),
        "workgroup.id.x" => Input(self::Input::GroupX),
        "workgroup.id.y" => Input(self::Input::GroupY),
        "workgroup.id.z" => Input(self::Input::GroupZ),
        "workitem.id.x" => Input(self::Input::ItemX),
        "workitem.id.y" => Input(self::Input::ItemY),
        "workitem.id.z" => Input(self::Input::ItemZ),
        "rcp" => sized([v_rcp_f16, v_rcp_f32, v_rcp_f64]),
        "rsq" => sized([v_rsq_f16, v_rsq_f32, v_rsq_f64]),
        "sqrt" => sized([v_sqrt_f16, v_sqrt_f32, v_sqrt_f64]),
        "fract" => sized([v_fract_f16, v_fract_f32, v_fract_f64]),
        "frexp.mant" => sized([v_frexp_mant_f16, v_frexp_mant_f32, v_frexp_mant_f64]),
        "frexp.exp" => sized([
            v_frexp_exp_i16_f16,
            v_frexp_exp_i32_f32,
            v_frexp_exp_i32_f64,
        ]),
        "div.fixup" => sized([v_div_fixup_f16, v_div_fixup_f32, v_div_fixup_f64]),
        "ldexp" => Sized([None, Some(v_ldexp_f32), Some(v_ldexp_f64)]),
        "trig.preop" => Sized([None, None, Some(v_trig_preop_f64)]),
        "exp2" => narrow(v_exp_f16, v_exp_f32),
        "log" => narrow(v_log_f16, v_log_f32),
        "sin" => narrow(v_sin_f16, v_sin_f32),
        "cos" => narrow(v_cos_f16, v_cos_f32),
        "fmed3" => narrow(v_med3_f16, v_med3_f32),
        "fmul.legacy" => Alu(v_mul_legacy_f32),
        "fma.legacy" => Alu(v_fma_dx9_zero_f32),
        "cubeid" => Alu(v_cubeid_f32),
        "cubesc" => Alu(v_cubesc_f32),
        "cubetc" => Alu(v_cubetc_f32),
        "cubema" => Alu(v_cubema_f32),
        "cvt.pkrtz" => Alu(v_cvt_pkrtz_f16_f32),
        "cvt.pknorm.i16" => Alu(v_cvt_pknorm_i16_f32),
        "cvt.pknorm.u16" => Alu(v_cvt_pknorm_u16_f32),
        "cvt.pk.i16" => Alu(v_cvt_pk_i16_i32),
        "cvt.pk.u16" => Alu(v_cvt_pk_u16_u32),
        "cvt.pk.u8.f32" => Alu(v_cvt_pk_u8_f32),
        "cvt.off.f32.i4" => Alu(v_cvt_off_f32_i4),
        "mul.i24" => Alu(v_mul_i32_i24),
        "mul.u24" => Alu(v_mul_u32_u24),
        "mulhi.i24" => Alu(v_mul_hi_i32_i24),
        "mulhi.u24" => Alu(v_mul_hi_u32_u24),
        "sad.u8" => Alu(v_sad_u8),
        "sad.hi.u8" => Alu(v_sad_hi_u8),
        "sad.u16" => Alu(v_sad_u16),
        "msad.u8" => Alu(v_msad_u8),
        "lerp" => Alu(v_lerp_u8),
        "perm" => Alu(v_perm_b32),
        "alignbyte" => Alu(v_alignbyte_b32),
        "ubfe" => Alu(v_bfe_u32),
        "sbfe" => Alu(v_bfe_i32),
        "sffbh" => Alu(v_ffbh_i32),
        "fdot2" => Alu(v_dot2_f32_f16),
        "fdot2.f32.bf16" => Alu(v_dot2_f32_bf16),
        "fdot2.f16.f16" => Alu(v_dot2_f16_f16),
        "fdot2.bf16.bf16" => Alu(v_dot2_bf16_bf16),
        "sdot2" => Alu(v_dot2_i32_i16),
        "udot2" => Alu(v_dot2_u32_u16),
        "sdot4" => Alu(v_dot4_i32_i8),
        "udot4" => Alu(v_dot4_u32_u8),
        "sdot8" => Alu(v_dot8_i32_i4),
        "udot8" => Alu(v_dot8_u32_u4),
        "sudot4" => MixedSigns(v_dot4_i32_iu8),
        "sudot8" => MixedSigns(v_dot8_i32_iu4),
        "class" => Class,
        "div.scale" => DivScale,
        "div.fmas" => DivFmas,
        "cvt.f32.fp8" => FromFp8(v_cvt_f32_fp8),
        "cvt.f32.bf8" => FromFp8(v_cvt_f32_bf8),
        "cvt.pk.f32.fp8" => FromFp8(v_cvt_pk_f32_fp8),
        "cvt.pk.f32.bf8" => FromFp8(v_cvt_pk_f32_bf8),
        "cvt.pk.fp8.f32" => ToFp8(v_cvt_pk_fp8_f32),
        "cvt.pk.bf8.f32" => ToFp8(v_cvt_pk_bf8_f32),
        "cvt.sr.fp8.f32" => ToFp8(v_cvt_sr_fp8_f32),
        "cvt.sr.bf8.f32" => ToFp8(v_cvt_sr_bf8_f32),
        "mbcnt.lo" => Crossing(v_mbcnt_lo_u32_b32),
        "mbcnt.hi" => Crossing(v_mbcnt_hi_u32_b32),
        "ds.bpermute" => Crossing(ds_bpermute_b32),
        "ds.permute" => Crossing(ds_permute_b32),
        "ds.swizzle" => Swizzle,
        "readfirstlane" => ReadFirstLane,
        "readlane" => ReadLane,
        "writelane" => WriteLane,
        "ballot" => Ballot,
        "inverse.ballot" => InverseBallot,
        "icmp" | "fcmp" => CompareLanes,
        "update.dpp" => Dpp { has_old: true },
        "mov.dpp" => Dpp { has_old: false },
        "mov.dpp8" => Dpp8,
        "permlane16" => Permute16(v_permlane16_b32),
        "permlanex16" => Permute16(v_permlanex16_b32),
        "s.barrier" => Command(s_barrier),
        "s.sleep" => Command(s_sleep),
        "s.setprio" => Command(s_setprio),
        "s.sethalt" => Command(s_sethalt),
        "s.nop" => Command(s_nop),
        "s.waitcnt" => Command(s_waitcnt),
        "s.incperflevel" => Command(s_incperflevel),
        "s.decperflevel" => Command(s_decperflevel),
        "s.getreg" => Command(s_getreg_b32),
        "s.getpc" => Command(s_getpc_b64),
        "s.memtime" => Command(s_memtime),
        "s.memrealtime" => Command(s_memrealtime),
        "s.dcache.inv" => Command(s_dcache_inv),
        "s.dcache.inv.vol" => Command(s_dcache_inv_vol),
        "s.dcache.wb" => Command(s_dcache_wb),
        "s.dcache.wb.vol" => Command(s_dcache_wb_vol),
        "buffer.wbinvl1" => Command(buffer_wbinvl1),
        "buffer.wbinvl1.vol" => Command(buffer_wbinvl1_vol),
        "endpgm" => Command(s_endpgm),
        "s.sendmsg" => Send(s_sendmsg),
        "s.sendmsghalt" => Send(s_sendmsghalt),
        "s.setreg" => Send(s_setreg_b32),
        "wave.barrier" | "sched.barrier" => Boundary,
        "sched.group.barrier" | "iglp.opt" => Advice,
        "is.shared" => IsInAperture { is_shared: true },
        "is.private" => IsInAperture { is_shared: false },
        "wavefrontsize" => WaveSize,
        "groupstaticsize" => StaticLdsSize,
        "make.buffer.rsrc" => MakeResource,
        "s.buffer.load" => ScalarBufferLoad,
        "ferrocast.mulhi" => MultiplyHigh,
        "ferrocast.same" => Same,
        _ if name.starts_with("image.") => return image(name),
        _ if name.starts_with("wmma.") => {
            Wmma(Op::from_name(&format!("v_{}", name.replace('.', "_")))?)
        }
        _ => return buffer(name).or_else(|| mfma(name)),
    })
}

fn parse(name: &[u8]) -> Option<Builtin> {
    let mut stem = str::from_utf8(name.strip_prefix(b"llvm.amdgcn.")?).ok()?;
    loop {
        if let Some(builtin) = named(stem) {
            return Some(builtin);
        }
        stem = stem
            .rsplit_once('.')
            .filter(|parts| is_type_suffix(parts.1))?
            .0;
    }
}

/// Whether the module could tell how many lanes a wave has.
pub fn sees_waves(module: &Module) -> bool {
    use Builtin::*;
    let is_assembly = |body: &Body, call| {
        body.is(call, ferrocast_ir::Op::Call)
            && matches!(
                module.const_kind(body.callee(call)),
                Some(ConstKind::InlineAsm(_))
            )
    };
    module.globals().any(
        |(id, global)| match (global.body(), parse(module.name_of(id))) {
            (Some(body), _) => body.instructions().any(|value| is_assembly(body, value)),
            (_, Some(builtin)) => matches!(
                builtin,
                Crossing(_)
                    | ReadFirstLane
                    | ReadLane
                    | WriteLane
                    | Ballot
                    | InverseBallot
                    | CompareLanes
                    | Dpp { .. }
                    | Dpp8
                    | Permute16(_)
                    | Swizzle
                    | WaveSize
                    | Mfma(_)
                    | Wmma(_)
            ),
            _ => false,
        },
    )
}

/// What each global of a module is.
#[derive(Clone, Default)]
pub struct Builtins(Vec<Option<Builtin>>);

impl Builtins {
    /// The intrinsic that `value` is a call of.
    #[inline]
    pub fn called_by(&self, module: &Module, body: &Body, value: Value) -> Option<Builtin> {
        body.is(value, ferrocast_ir::Op::Call).then_some(())?;
        self[module.as_global(body.callee(value))?]
    }

    /// Looks at the functions that were declared since the last time.
    pub fn refresh(&mut self, module: &Module) {
        let new = (self.0.len() as u32..module.global_count() as u32).map(GlobalId);
        self.0.extend(new.map(|id| {
            module[id]
                .intrinsic
                .filter(|&which| which == Intrinsic::Other)
                .and_then(|_| parse(module.name_of(id)))
        }));
    }
}

impl Index<GlobalId> for Builtins {
    type Output = Option<Builtin>;

    fn index(&self, id: GlobalId) -> &Option<Builtin> {
        &self.0[id.index()]
    }
}
