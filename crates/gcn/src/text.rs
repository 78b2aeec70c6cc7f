//! Instructions as assembly text: the spellings that the printer and the parser share.

mod parse;
mod parse_modifiers;
mod print;
mod print_modifiers;

pub use parse::parse;
pub use print::{print, print_dual, print_with_symbol};

use crate::{Chip, Flags, Format, Generation, Inst, Op, Operand, Traits, dpp};

/// What stands between two commas.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Dst(usize),
    Src(usize),
    Immediate,
    /// The offset register of SMEM, or else its offset.
    ScalarOffset,
    Attribute,
}

/// The places of an instruction, in order. `returns` says whether a flat atomic has a result.
fn places(chip: &Chip, inst: &Inst, returns: bool) -> impl Iterator<Item = Place> + use<> {
    use Place::*;
    let (op, descriptor) = (inst.op, inst.op.descriptor());
    let stores = descriptor.traits.has(Traits::STORE | Traits::ATOMIC);
    let order: &[Place] = match descriptor.format {
        Format::Sopk if matches!(op, Op::s_setreg_b32 | Op::s_setreg_imm32_b32) => {
            &[Immediate, Src(0)]
        }
        Format::Smem if stores => &[Src(2), Src(0), ScalarOffset],
        Format::Smem => &[Dst(0), Src(0), ScalarOffset],
        Format::Valu if chip.is_gfx11() && op.is(Traits::WRITES_EXEC) => &[Src(0), Src(1)],
        Format::Flat | Format::Global | Format::Scratch if stores && !returns => {
            &[Src(0), Src(1), Src(2)]
        }
        Format::Mubuf if inst.has(Flags::LDS) => &[Src(0), Src(2), Src(3)],
        Format::Mubuf | Format::Mtbuf | Format::Mimg if stores => &[Src(1), Src(0), Src(2), Src(3)],
        Format::Exp if inst.has(Flags::COMPR) => &[Src(0), Src(0), Src(1), Src(1)],
        Format::Vintrp | Format::Ldsdir if op != Op::lds_direct_load => {
            &[Dst(0), Src(0), Attribute]
        }
        _ => &[Dst(0), Dst(1), Src(0), Src(1), Src(2), Src(3), Immediate],
    };
    order.iter().copied().filter(move |&place| match place {
        Dst(index) => descriptor.dst[index].is_present(),
        Src(index) => descriptor.src[index].is_present(),
        Immediate => descriptor.traits.has(Traits::IMMEDIATE),
        ScalarOffset => descriptor.src[0].is_present(),
        Attribute => true,
    })
}

/// The special registers, with the names of one dword and of two.
const SPECIAL_REGISTERS: [(Operand, &str, &str); 15] = [
    (Operand::Vcc, "vcc_lo", "vcc"),
    (Operand::VccHi, "vcc_hi", ""),
    (Operand::Exec, "exec_lo", "exec"),
    (Operand::ExecHi, "exec_hi", ""),
    (Operand::M0, "m0", ""),
    (Operand::Null, "null", "null"),
    (Operand::FlatScratch, "flat_scratch_lo", "flat_scratch"),
    (Operand::FlatScratchHi, "flat_scratch_hi", ""),
    (Operand::SharedBase, "src_shared_base", "src_shared_base"),
    (Operand::SharedLimit, "src_shared_limit", "src_shared_limit"),
    (Operand::PrivateBase, "src_private_base", "src_private_base"),
    (
        Operand::PrivateLimit,
        "src_private_limit",
        "src_private_limit",
    ),
    (Operand::Vccz, "src_vccz", "src_vccz"),
    (Operand::Execz, "src_execz", "src_execz"),
    (Operand::Scc, "src_scc", "src_scc"),
];

/// The flags that are one word, in the order in which they are written.
fn flag_names(chip: &Chip, format: Format) -> [(Flags, &'static str); 18] {
    let scopes = chip.generation == Generation::Gfx94 && format != Format::Smem;
    [
        (Flags::UNORM, "unorm"),
        (Flags::GLC, if scopes { "sc0" } else { "glc" }),
        (Flags::SLC, if scopes { "nt" } else { "slc" }),
        (Flags::DLC, "dlc"),
        (Flags::SC1, "sc1"),
        (Flags::R128, "r128"),
        (Flags::A16, "a16"),
        (Flags::LDS, "lds"),
        (Flags::TFE, "tfe"),
        (Flags::LWE, "lwe"),
        (Flags::D16, "d16"),
        (Flags::GDS, "gds"),
        (Flags::DONE, "done"),
        (Flags::COMPR, "compr"),
        (Flags::VM, "vm"),
        (Flags::ROW_EN, "row_en"),
        (Flags::IDXEN, "idxen"),
        (Flags::OFFEN, "offen"),
    ]
}

/// DPP controls other than `quad_perm`: the name, the first control, its argument and their count.
fn dpp_names(chip: &Chip) -> [(&'static str, u16, u16, u16); 13] {
    [
        ("row_shl", dpp::ROW_SHL + 1, 1, 15),
        ("row_shr", dpp::ROW_SHR + 1, 1, 15),
        ("row_ror", dpp::ROW_ROR + 1, 1, 15),
        ("wave_shl", dpp::WAVE_SHL, 1, 1),
        ("wave_rol", dpp::WAVE_ROL, 1, 1),
        ("wave_shr", dpp::WAVE_SHR, 1, 1),
        ("wave_ror", dpp::WAVE_ROR, 1, 1),
        ("row_mirror", dpp::ROW_MIRROR, 0, 1),
        ("row_half_mirror", dpp::ROW_HALF_MIRROR, 0, 1),
        ("row_bcast", dpp::ROW_BCAST15, 15, 1),
        ("row_bcast", dpp::ROW_BCAST31, 31, 1),
        (
            if chip.is_gfx11() {
                "row_share"
            } else {
                "row_newbcast"
            },
            dpp::ROW_SHARE,
            0,
            16,
        ),
        ("row_xmask", dpp::ROW_XMASK, 0, 16),
    ]
}

/// Export targets: the name, the first number and their count.
const EXPORT_TARGETS: [(&str, u8, u8); 7] = [
    ("mrtz", 8, 1),
    ("mrt", 0, 8),
    ("null", 9, 1),
    ("pos", 12, 5),
    ("prim", 20, 1),
    ("dual_src_blend", 21, 2),
    ("param", 32, 32),
];
const SELECTS: [&str; 7] = [
    "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
];
const PADDINGS: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
const DIMENSIONS: [&str; 8] = [
    "1D",
    "2D",
    "3D",
    "CUBE",
    "1D_ARRAY",
    "2D_ARRAY",
    "2D_MSAA",
    "2D_MSAA_ARRAY",
];
const OUTPUT_SCALES: [&str; 3] = ["mul:2", "mul:4", "div:2"];
const INTERPOLATION_PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];
const CHANNELS: [&str; 4] = ["x", "y", "z", "w"];

/// The bits of `op_sel` that its list spells.
fn op_sel_bits(op: Op) -> &'static [u8] {
    match (op.format(), op.descriptor().source_count()) {
        _ if matches!(op, Op::v_permlane16_b32 | Op::v_permlanex16_b32) => &[0, 1],
        _ if matches!(op, Op::v_cvt_sr_fp8_f32 | Op::v_cvt_sr_bf8_f32) => &[0, 1, 2, 3],
        (Format::Vop3p | Format::Wmma, count) => &[0, 1, 2][..count.min(3)],
        (_, 2) if op.descriptor().dst[0].ty == crate::Type::Mask => &[0, 1],
        (_, 1) => &[0, 3],
        (_, 2) => &[0, 1, 3],
        _ => &[0, 1, 2, 3],
    }
}
