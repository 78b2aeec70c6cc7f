//! Blocks of constants. One that only instructions use is written in each of their functions.

use ferrocast_ir::{
    AttributeRange, Block, Const, ConstKind, ConstList, Constant, Flags, FloatFormat, GlobalId,
    Indices, InlineAsm, Op, POISON_LANE, Type, TypeKind, sign_extend,
};
use rustc_hash::FxHashMap;

use super::attributes::push_range;
use super::function::block_numbers;
use super::{Numbering, Writer};
use crate::codes::{block, constant};
use crate::encodings::{encode_binary, encode_cast, encode_flags, encode_signed};

#[derive(Default)]
pub(super) struct ConstantTable {
    /// They are numbered after the globals, but for a gap where a function's parameters are.
    numbering: Numbering<Const>,
    gap: u64,
    /// The numbers of the blocks of each function that a `blockaddress` names.
    blocks: FxHashMap<GlobalId, Vec<u32>>,
}

impl ConstantTable {
    pub fn count(&self) -> usize {
        self.numbering.items.len()
    }

    pub fn start_function(&mut self, parameters: usize) {
        self.gap = parameters as u64;
    }

    /// Forgets the constants of a function.
    pub fn truncate(&mut self, count: usize) {
        for constant in self.numbering.items.drain(count..) {
            self.numbering.numbers.remove(&constant);
        }
    }
}

impl Writer<'_> {
    pub(super) fn constant_number(&self, constant: Const) -> u64 {
        match self.pools.constants[constant].kind {
            ConstKind::Global(id) => self.global_numbers[id.index()],
            _ => self.globals.len() as u64 + self.constants.numbering.numbers[&constant],
        }
    }

    /// Numbers a constant after all that its record names.
    pub(super) fn number_constant(&mut self, constant: Const) {
        let is_global = matches!(self.pools.constants[constant].kind, ConstKind::Global(_));
        if is_global || self.constants.numbering.get(constant).is_some() {
            return;
        }
        for operand in self.constant_operands(constant) {
            self.number_constant(operand);
        }
        let Numbering { items, numbers } = &mut self.constants.numbering;
        numbers.insert(constant, items.len() as u64 + self.constants.gap);
        items.push(constant);
    }

    /// The mask of a shuffle with this result, as the constant that bitcode wants.
    pub(super) fn mask(&mut self, result: Type, lanes: Indices) -> Const {
        let pools = &mut self.pools;
        let ty = pools.types.with_scalar(result, Type::I32);
        let lane = |&lane: &u32| match lane {
            POISON_LANE => pools.poison(Type::I32),
            _ => pools.int(Type::I32, lane.into()),
        };
        let members: Vec<Const> = self.module.indices[lanes].iter().map(lane).collect();
        pools.aggregate(ty, &members)
    }

    fn is_number(&self, constant: Const) -> bool {
        let kind = self.pools.constants[constant].kind;
        matches!(
            kind,
            ConstKind::Int(_) | ConstKind::WideInt(_) | ConstKind::Float(_)
        )
    }

    /// Whether an aggregate is written as a plain list of numbers.
    fn is_data(&self, ty: Type, members: ConstList) -> bool {
        let types = &self.pools.types;
        let (TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) = types[ty] else {
            return false;
        };
        matches!(
            element,
            Type::I8
                | Type::I16
                | Type::I32
                | Type::I64
                | Type::HALF
                | Type::BFLOAT
                | Type::FLOAT
                | Type::DOUBLE
        ) && (self.pools.constants[members].iter()).all(|&member| self.is_number(member))
    }

    fn constant_operands(&mut self, constant: Const) -> Vec<Const> {
        let Constant { ty, kind } = self.pools.constants[constant];
        match kind {
            ConstKind::Aggregate(members) if self.is_data(ty, members) => Vec::new(),
            ConstKind::Splat(lane) if self.is_number(lane) => Vec::new(),
            ConstKind::Splat(lane) if let Some(lanes) = self.pools.types.lanes(ty) => {
                vec![lane; lanes as usize]
            }
            // A scalable splat is a shuffle of a vector that has the value in its first lane.
            ConstKind::Splat(lane) => {
                let pools = &mut self.pools;
                let operands = [pools.poison(ty), lane, pools.int(Type::I64, 0)];
                let first = pools.expr(Op::InsertElement, ty, Flags::NONE, 0, &operands);
                let mask = pools.types.with_scalar(ty, Type::I32);
                vec![first, operands[0], pools.zero(mask)]
            }
            ConstKind::Expr {
                op: Op::ShuffleVector,
                aux,
                ..
            } => {
                let mask = self.mask(ty, Indices(aux));
                [self.pools.parts(constant), &[mask]].concat()
            }
            _ => self.pools.parts(constant).to_vec(),
        }
    }

    /// Writes the constants from position `first` on.
    pub(super) fn constant_block(&mut self, first: usize) {
        if first == self.constants.count() {
            return;
        }
        self.out.enter(block::CONSTANTS);
        let mut current = Type::VOID;
        for position in first..self.constants.count() {
            let constant = self.constants.numbering.items[position];
            let ty = self.pools.constants[constant].ty;
            if std::mem::replace(&mut current, ty) != ty {
                self.push_type(ty);
                self.emit(constant::SET_TYPE);
            }
            let code = self.constant_record(constant);
            self.emit(code);
        }
        self.out.leave();
    }

    fn push_constants(&mut self, constants: &[Const]) {
        for &constant in constants {
            self.record.push(self.constant_number(constant));
        }
    }

    fn push_typed_constant(&mut self, constant: Const) {
        self.push_type(self.pools.constants[constant].ty);
        self.push_constants(&[constant]);
    }

    fn push_global(&mut self, id: GlobalId) {
        let ty = self.pools.types.pointer(self.module[id].space);
        self.push_type(ty);
        self.record.push(self.global_numbers[id.index()]);
    }

    fn constant_record(&mut self, constant: Const) -> u32 {
        let Constant { ty, kind } = self.pools.constants[constant];
        let operands = self.constant_operands(constant);
        match kind {
            ConstKind::Zero => constant::ZERO,
            ConstKind::Undef => constant::UNDEF,
            ConstKind::Poison => constant::POISON,
            ConstKind::Int(_) | ConstKind::WideInt(_) => match self.push_words(constant) {
                ..=64 => constant::INTEGER,
                _ => constant::WIDE_INTEGER,
            },
            ConstKind::Float(bits) => {
                match self.pools.types.float_format(ty) {
                    Some(FloatFormat::X87) => {
                        (self.record).extend([(bits >> 16) as u64, bits as u64 & 0xffff]);
                    }
                    Some(FloatFormat::Quad | FloatFormat::DoubleDouble) => {
                        self.record.extend([bits as u64, (bits >> 64) as u64]);
                    }
                    _ => self.record.push(bits as u64),
                }
                constant::FLOAT
            }
            ConstKind::Splat(lane) if operands.is_empty() => self.constant_record(lane),
            ConstKind::Splat(_) if self.pools.types.lanes(ty).is_none() => {
                self.push_constants(&operands);
                constant::SHUFFLE
            }
            ConstKind::Aggregate(members) if operands.is_empty() => {
                let bits = |&member: &Const| self.pools.as_splat_bits(member.into()).unwrap_or(0);
                let numbers = self.pools.constants[members].iter().map(bits);
                self.record.extend(numbers.map(|bits| bits as u64));
                constant::DATA
            }
            ConstKind::Splat(_) | ConstKind::Aggregate(_) => {
                self.push_constants(&operands);
                constant::AGGREGATE
            }
            ConstKind::PtrAuth(_) => {
                self.push_constants(&operands);
                constant::SIGNED_POINTER
            }
            ConstKind::Bytes(bytes) => {
                let bytes = self.module.symbols[bytes].iter();
                self.record.extend(bytes.map(|&byte| u64::from(byte)));
                constant::STRING
            }
            ConstKind::Expr {
                op,
                flags,
                aux,
                in_range,
                ..
            } => match op {
                Op::GetElementPtr => self.address(Type(aux), flags, in_range, &operands),
                _ => self.expression(op, flags, &operands),
            },
            ConstKind::InlineAsm(assembly) => self.assembly(assembly),
            ConstKind::BlockAddress(id, block) => self.block_address(id, block),
            ConstKind::DsoLocalEquivalent(id) => {
                self.push_global(id);
                constant::DSO_LOCAL_EQUIVALENT
            }
            ConstKind::NoCfi(id) => {
                self.push_global(id);
                constant::NO_CFI
            }
            ConstKind::Global(_) => unreachable!("a global has a record of its own"),
        }
    }

    /// Adds the words of an integer, and returns its width.
    pub(super) fn push_words(&mut self, constant: Const) -> u32 {
        let Constant { ty, kind } = self.pools.constants[constant];
        let bits = self.pools.types.int_bits(ty).unwrap_or(64);
        let words: &[u64] = match kind {
            ConstKind::Int(value) if bits <= 64 => &[sign_extend(value, bits) as u64],
            ConstKind::Int(value) => &[value as u64, (value >> 64) as u64],
            ConstKind::WideInt(words) => &self.pools.constants[words],
            _ => &[0],
        };
        (self.record).extend(words.iter().map(|&word| encode_signed(word as i64)));
        bits
    }

    fn expression(&mut self, op: Op, flags: Flags, operands: &[Const]) -> u32 {
        match op {
            _ if op.is_cast() => {
                self.record.push(encode_cast(op));
                self.push_typed_constant(operands[0]);
                constant::CAST
            }
            Op::ExtractElement => {
                self.push_typed_constant(operands[0]);
                self.push_typed_constant(operands[1]);
                constant::EXTRACT_ELEMENT
            }
            Op::InsertElement => {
                self.push_constants(&operands[..2]);
                self.push_typed_constant(operands[2]);
                constant::INSERT_ELEMENT
            }
            Op::ShuffleVector => {
                self.push_typed_constant(operands[0]);
                self.push_constants(&operands[1..]);
                constant::RESIZING_SHUFFLE
            }
            _ => {
                self.record.push(encode_binary(op));
                self.push_constants(operands);
                self.record.push(encode_flags(op, flags));
                constant::BINARY
            }
        }
    }

    fn address(&mut self, source: Type, flags: Flags, bounds: ConstList, parts: &[Const]) -> u32 {
        self.push_type(source);
        self.record.push(encode_flags(Op::GetElementPtr, flags));
        let mut code = constant::ADDRESS;
        if let [lower, upper] = self.pools.constants[bounds] {
            let types = &self.pools.types;
            let space = types.space(types.scalar(self.pools.constants[parts[0]].ty));
            let bound = |bound: Const| self.pools.as_signed(bound.into()).unwrap_or(0);
            let range = AttributeRange {
                bits: self.module.layout.pointer(space.unwrap_or(0)).index_bits,
                lower: bound(lower),
                upper: bound(upper),
            };
            push_range(range, &mut self.record);
            code = constant::RANGE_ADDRESS;
        }
        parts
            .iter()
            .for_each(|&part| self.push_typed_constant(part));
        code
    }

    fn assembly(&mut self, assembly: InlineAsm) -> u32 {
        self.push_type(assembly.signature);
        self.record.push(
            u64::from(assembly.side_effects)
                | u64::from(assembly.align_stack) << 1
                | u64::from(assembly.intel_dialect) << 2
                | u64::from(assembly.can_unwind) << 3,
        );
        for symbol in [assembly.text, assembly.constraints] {
            let text = &self.module.symbols[symbol];
            self.record.push(text.len() as u64);
            self.record.extend(text.iter().map(|&byte| u64::from(byte)));
        }
        constant::ASSEMBLY
    }

    fn block_address(&mut self, id: GlobalId, block: Block) -> u32 {
        self.push_global(id);
        let body = self.module[id].body().expect("it has the block");
        let numbers = (self.constants.blocks.entry(id)).or_insert_with(|| block_numbers(body));
        self.record.push(numbers[block.index()].into());
        constant::BLOCK_ADDRESS
    }
}
