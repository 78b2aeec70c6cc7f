//! Prints constants.

use ferrocast_ir::{
    Block, Const, ConstKind, Constant, Flags, FloatFormat, GlobalId, Indices, InlineAsm, Op,
    POISON_LANE, Type, TypeKind, sign_extend,
};

use super::Printer;
use super::labels::{Label, Labels};

impl Printer<'_> {
    pub(super) fn typed_constant(&mut self, constant: Const) {
        self.ty(self.module.constants[constant].ty);
        self.text(" ");
        self.constant(constant);
    }

    fn constants(&mut self, open: &str, members: &[Const], close: &str) {
        self.list(open, members, close, |printer, &member| {
            printer.typed_constant(member)
        });
    }

    pub(super) fn constant(&mut self, constant: Const) {
        let module = self.module;
        let (Constant { ty, kind }, parts) = (module.constants[constant], module.parts(constant));
        match (kind, module.types[ty]) {
            (ConstKind::Int(bit), TypeKind::Int(1)) => {
                self.text(if bit == 0 { "false" } else { "true" })
            }
            (ConstKind::Int(_) | ConstKind::WideInt(_), _) => self.integer(constant, true),
            (ConstKind::Float(bits), _) => self.float(
                bits,
                module.types.float_format(ty).unwrap_or(FloatFormat::Double),
            ),
            (ConstKind::Zero, TypeKind::Pointer(_)) => self.text("null"),
            (ConstKind::Zero, TypeKind::Token) => self.text("none"),
            (ConstKind::Zero, _) => self.text("zeroinitializer"),
            (ConstKind::Undef, _) => self.text("undef"),
            (ConstKind::Poison, _) => self.text("poison"),
            (ConstKind::Splat(_), _) => self.constants("splat (", parts, ")"),
            (ConstKind::Aggregate(_), TypeKind::Struct { packed: true, .. }) => {
                self.constants("<{ ", parts, " }>")
            }
            (ConstKind::Aggregate(_), TypeKind::Struct { .. }) => self.constants("{ ", parts, " }"),
            (ConstKind::Aggregate(_), TypeKind::Array { .. }) => self.constants("[", parts, "]"),
            (ConstKind::Aggregate(_), _) => self.constants("<", parts, ">"),
            (ConstKind::Bytes(bytes), _) => {
                self.text("c");
                self.quoted_symbol(bytes);
            }
            (ConstKind::Global(global), _) => self.global_name(global),
            (
                ConstKind::Expr {
                    op,
                    flags,
                    aux,
                    in_range,
                    ..
                },
                _,
            ) => {
                self.text(op.name());
                self.flags(op, flags);
                if !module.constants[in_range].is_empty() {
                    self.list(
                        " inrange(",
                        &module.constants[in_range],
                        ")",
                        |printer, &bound| printer.constant(bound),
                    );
                }
                self.expression_operands(op, ty, aux, parts);
            }
            (ConstKind::InlineAsm(assembly), _) => self.inline_assembly(assembly),
            (ConstKind::BlockAddress(function, block), _) => {
                self.block_address(ty, function, block)
            }
            (ConstKind::DsoLocalEquivalent(global), _) => {
                self.text("dso_local_equivalent ");
                self.global_name(global);
            }
            (ConstKind::NoCfi(global), _) => {
                self.text("no_cfi ");
                self.global_name(global);
            }
            (ConstKind::PtrAuth(_), _) => {
                let given = parts
                    .iter()
                    .rposition(|&part| !module.is_zero(part))
                    .map_or(0, |last| last + 1);
                self.constants("ptrauth (", &parts[..given.max(2)], ")");
            }
        }
    }

    fn expression_operands(&mut self, op: Op, ty: Type, aux: u32, operands: &[Const]) {
        self.text(" (");
        if op == Op::GetElementPtr {
            self.ty(Type(aux));
            self.text(", ");
        }
        self.constants("", operands, "");
        if op.is_cast() {
            self.text(" to ");
            self.ty(ty);
        } else if op == Op::ShuffleVector {
            self.shuffle_mask(ty, Indices(aux));
        }
        self.text(")");
    }

    pub(super) fn shuffle_mask(&mut self, result: Type, mask: Indices) {
        let lanes = &self.module.indices[mask];
        let scalable = matches!(self.module.types.vector_shape(result), Some((_, true)));
        self.text(if scalable { ", <vscale x " } else { ", <" });
        self.number(lanes.len());
        self.text(" x i32> ");
        if lanes.iter().all(|&lane| lane == 0) {
            return self.text("zeroinitializer");
        }
        if lanes.iter().all(|&lane| lane == POISON_LANE) {
            return self.text("poison");
        }
        self.list("<", lanes, ">", |printer, &lane| {
            printer.text("i32 ");
            if lane == POISON_LANE {
                printer.text("poison")
            } else {
                printer.number(lane)
            }
        });
    }

    pub(super) fn flags(&mut self, op: Op, mut flags: Flags) {
        const SPELLINGS: [(Flags, &str); 16] = [
            (Flags(Flags::INBOUNDS.0 | Flags::NUSW.0), " inbounds"),
            (Flags::NUSW, " nusw"),
            (Flags::NUW, " nuw"),
            (Flags::NSW, " nsw"),
            (Flags::EXACT, " exact"),
            (Flags::DISJOINT, " disjoint"),
            (Flags::NNEG, " nneg"),
            (Flags::SAMESIGN, " samesign"),
            (Flags::FAST, " fast"),
            (Flags::REASSOC, " reassoc"),
            (Flags::NNAN, " nnan"),
            (Flags::NINF, " ninf"),
            (Flags::NSZ, " nsz"),
            (Flags::ARCP, " arcp"),
            (Flags::CONTRACT, " contract"),
            (Flags::AFN, " afn"),
        ];
        flags = flags & op.allowed_flags();
        for (flag, spelling) in SPELLINGS {
            if flags.has(flag) {
                self.text(spelling);
                flags = flags.without(flag);
            }
        }
    }

    /// Prints an integer constant in decimal.
    pub(super) fn integer(&mut self, constant: Const, signed: bool) {
        let Constant { ty, kind } = self.module.constants[constant];
        let bits = self.module.types.int_bits(ty).unwrap_or(128);
        match kind {
            ConstKind::Int(value) if signed => self.number(sign_extend(value, bits)),
            ConstKind::Int(value) => self.number(value),
            ConstKind::WideInt(words) => {
                self.wide_integer(self.module.constants[words].to_vec(), bits, signed)
            }
            _ => self.constant(constant),
        }
    }

    fn wide_integer(&mut self, mut words: Vec<u64>, bits: u32, signed: bool) {
        const CHUNK: u128 = 10u128.pow(19);
        let (top, sign) = (words.len() - 1, (bits - 1) % 64);
        if signed && words[top] >> sign & 1 == 1 {
            self.text("-");
            words[top] |= u64::MAX << sign;
            let mut carry = true;
            for word in &mut words {
                (*word, carry) = (!*word).overflowing_add(carry.into());
            }
        }
        let mut chunks = Vec::new();
        while let Some(highest) = words.iter().rposition(|&word| word != 0) {
            words.truncate(highest + 1);
            let mut remainder = 0;
            for word in words.iter_mut().rev() {
                let dividend = remainder << 64 | u128::from(*word);
                (*word, remainder) = ((dividend / CHUNK) as u64, dividend % CHUNK);
            }
            chunks.push(remainder);
        }
        self.number(chunks.pop().unwrap_or(0));
        for chunk in chunks.iter().rev() {
            self.text(&format!("{chunk:019}"));
        }
    }

    fn float(&mut self, bits: u128, format: FloatFormat) {
        let (low, high) = (bits as u64, (bits >> 64) as u64);
        self.text(&match format {
            FloatFormat::Half => format!("0xH{low:04X}"),
            FloatFormat::BFloat => format!("0xR{low:04X}"),
            FloatFormat::X87 => format!("0xK{high:04X}{low:016X}"),
            FloatFormat::Quad => format!("0xL{low:016X}{high:016X}"),
            FloatFormat::DoubleDouble => format!("0xM{low:016X}{high:016X}"),
            FloatFormat::Double => double(low),
            // Widening would quiet a signalling NaN.
            FloatFormat::Single if f32::from_bits(low as u32).is_nan() => {
                double(low >> 31 << 63 | 0x7ff << 52 | (low & 0x7f_ffff) << 29)
            }
            FloatFormat::Single => double(f64::from(f32::from_bits(low as u32)).to_bits()),
        });
    }

    fn inline_assembly(&mut self, assembly: InlineAsm) {
        self.text("asm ");
        self.text_if(assembly.side_effects, "sideeffect ");
        self.text_if(assembly.align_stack, "alignstack ");
        self.text_if(assembly.intel_dialect, "inteldialect ");
        self.text_if(assembly.can_unwind, "unwind ");
        self.list(
            "",
            [assembly.text, assembly.constraints],
            "",
            Self::quoted_symbol,
        );
    }

    fn block_address(&mut self, ty: Type, function: GlobalId, block: Block) {
        let module = self.module;
        let labels = |body| Labels::new(module, body);
        let labels = self
            .other_labels
            .entry(function)
            .or_insert_with(|| module[function].body().map(labels).unwrap_or_default());
        match labels
            .blocks
            .get(block.index())
            .copied()
            .unwrap_or(Label::Missing)
        {
            // The address of a deleted block is some value other than null.
            Label::Missing => {
                self.text("inttoptr (i32 1 to ");
                self.ty(ty);
            }
            label => {
                self.text("blockaddress(");
                self.global_name(function);
                self.label(", %", label);
            }
        }
        self.text(")");
    }
}

/// Seven significant digits if they give the value exactly, and otherwise its bits.
fn double(bits: u64) -> String {
    let value = f64::from_bits(bits);
    let short = format!("{value:.6e}");
    match short
        .split_once('e')
        .map(|(digits, exponent)| (digits, exponent.parse::<i32>()))
    {
        Some((digits, Ok(exponent))) if short.parse() == Ok(value) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => format!("0x{bits:X}"),
    }
}
