//! Constants, interned in one canonical form each, so equal handles mean equal constants.

use crate::{
    Block, Flags, GlobalId, ListPool, Module, Op, Pool, Symbol, Type, TypeKind, Value, handle,
};
use std::hash::{Hash, Hasher};
use std::ops::Index;

handle!(
    /// A constant of one module.
    Const
);
handle!(
    /// An interned list of constants.
    ConstList
);
handle!(
    /// The 64-bit words of a wide integer, least significant first.
    Words
);

impl Const {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    pub const fn bool(value: bool) -> Self {
        Self(value as u32)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ConstKind {
    /// An integer of up to 128 bits, zero-extended.
    Int(u128),
    /// An integer of a type wider than 128 bits, with as many words as the type needs.
    WideInt(Words),
    /// A float's bits.
    Float(u128),
    /// `null`, `none`, or `zeroinitializer` of a type that is no integer or float.
    Zero,
    Undef,
    Poison,
    /// A vector whose lanes are all this constant, which is not zero, undef or poison.
    Splat(Const),
    /// The members of a struct, array or vector that fits no other form.
    Aggregate(ConstList),
    /// An array of `i8` that is not all zero.
    Bytes(Symbol),
    /// The address of a global.
    Global(GlobalId),
    /// An operation on constants. `flags`, `detail` and `aux` mean what they do in an instruction.
    /// A `getelementptr` with `inrange` keeps the two bounds in `in_range`.
    Expr {
        op: Op,
        flags: Flags,
        detail: u8,
        aux: u32,
        operands: ConstList,
        in_range: ConstList,
    },
    InlineAsm(InlineAsm),
    BlockAddress(GlobalId, Block),
    DsoLocalEquivalent(GlobalId),
    NoCfi(GlobalId),
    /// A signed pointer: the pointer, key and discriminators.
    PtrAuth(ConstList),
}

impl ConstKind {
    /// The global that the constant itself names, in any of the ways that there are.
    #[inline]
    pub fn named_global(&self) -> Option<GlobalId> {
        match *self {
            Self::Global(id)
            | Self::BlockAddress(id, _)
            | Self::DsoLocalEquivalent(id)
            | Self::NoCfi(id) => Some(id),
            _ => None,
        }
    }
}

/// The callee of an inline assembly call.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub text: Symbol,
    pub constraints: Symbol,
    pub signature: Type,
    pub side_effects: bool,
    pub align_stack: bool,
    pub intel_dialect: bool,
    pub can_unwind: bool,
}

#[derive(Clone, Copy, Eq, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstKind,
}

// Most constants are integers, which these keep from the derived code for every kind.
impl PartialEq for Constant {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty
            && match (&self.kind, &other.kind) {
                (ConstKind::Int(one), ConstKind::Int(other)) => one == other,
                (one, other) => one == other,
            }
    }
}

impl Hash for Constant {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.ty.hash(hasher);
        match &self.kind {
            ConstKind::Int(number) => number.hash(hasher),
            kind => kind.hash(hasher),
        }
    }
}

#[derive(Clone)]
pub struct Constants {
    records: Pool<Constant>,
    lists: ListPool<Const>,
    words: ListPool<u64>,
    /// Integers that were asked for lately, by a quick hash.
    recent: Box<[Const; 256]>,
}

impl Default for Constants {
    fn default() -> Self {
        let mut constants = Self {
            records: Pool::with_capacity(224),
            lists: ListPool::default(),
            words: ListPool::default(),
            recent: Box::new([Const::FALSE; 256]),
        };
        constants.intern(Type::I1, ConstKind::Int(0));
        constants.intern(Type::I1, ConstKind::Int(1));
        constants
    }
}

impl Constants {
    pub fn count(&self) -> usize {
        self.records.items().len()
    }

    /// Interns a constant that is already canonical. [`Module`]'s constructors make it so.
    #[inline]
    pub fn intern(&mut self, ty: Type, kind: ConstKind) -> Const {
        Const(self.records.intern(Constant { ty, kind }))
    }

    #[inline]
    fn int(&mut self, ty: Type, value: u128) -> Const {
        let (wanted, kind) = (value as u32 ^ ty.0 << 16, ConstKind::Int(value));
        let place = (wanted.wrapping_mul(0x9e37_79b9) >> 24) as usize;
        if self[self.recent[place]] != (Constant { ty, kind }) {
            self.recent[place] = self.intern(ty, kind);
        }
        self.recent[place]
    }

    pub fn list(&mut self, items: &[Const]) -> ConstList {
        ConstList(self.lists.intern(items))
    }
}

impl Index<Const> for Constants {
    type Output = Constant;

    #[inline]
    fn index(&self, constant: Const) -> &Constant {
        &self.records[constant.0]
    }
}

impl Index<ConstList> for Constants {
    type Output = [Const];

    fn index(&self, list: ConstList) -> &[Const] {
        self.lists.get(list.0)
    }
}

impl Index<Words> for Constants {
    type Output = [u64];

    fn index(&self, words: Words) -> &[u64] {
        self.words.get(words.0)
    }
}

/// The value with the low `bits` bits set.
#[inline]
pub const fn low_mask(bits: u32) -> u128 {
    if bits >= 128 {
        u128::MAX
    } else {
        (1 << bits) - 1
    }
}

/// The low `bits` bits of `value` (from 1 to 128), read as signed.
#[inline]
pub const fn sign_extend(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

impl Module {
    /// An integer, or a splat of it, cut or zero-extended to the type's width.
    #[inline]
    pub fn int(&mut self, ty: Type, value: u128) -> Const {
        match self.types[ty] {
            TypeKind::Int(bits @ ..=128) => self.constants.int(ty, value & low_mask(bits)),
            _ => self.wide_int(ty, &[value as u64, (value >> 64) as u64], false),
        }
    }

    /// An integer, or a splat of it, cut or sign-extended to the type's width.
    pub fn signed_int(&mut self, ty: Type, value: i128) -> Const {
        match self.types[ty] {
            TypeKind::Int(..=128) => self.int(ty, value as u128),
            _ => self.wide_int(ty, &[value as u64, (value >> 64) as u64], value < 0),
        }
    }

    /// An integer of any width, or a splat of it. Missing high words are all ones if `negative`.
    pub fn wide_int(&mut self, ty: Type, words: &[u64], negative: bool) -> Const {
        let scalar = self.types.scalar(ty);
        let bits = self.types.int_bits(scalar).expect("an integer type");
        let fill = if negative { u64::MAX } else { 0 };
        let word = |index: usize| words.get(index).copied().unwrap_or(fill);
        let kind = if bits <= 128 {
            ConstKind::Int((u128::from(word(1)) << 64 | u128::from(word(0))) & low_mask(bits))
        } else {
            let mut all: Vec<u64> = (0..bits.div_ceil(64) as usize).map(word).collect();
            all[(bits as usize - 1) / 64] &= low_mask((bits - 1) % 64 + 1) as u64;
            ConstKind::WideInt(Words(self.constants.words.intern(&all)))
        };
        let constant = self.constants.intern(scalar, kind);
        self.splat(ty, constant)
    }

    /// The float with these bits, or a splat of it.
    pub fn float_bits(&mut self, ty: Type, bits: u128) -> Const {
        let scalar = self.types.scalar(ty);
        let constant = self.constants.intern(scalar, ConstKind::Float(bits));
        self.splat(ty, constant)
    }

    /// The all-zero constant of any type.
    pub fn zero(&mut self, ty: Type) -> Const {
        match self.types[ty] {
            TypeKind::Int(_) => self.int(ty, 0),
            TypeKind::Float(_) => self.constants.intern(ty, ConstKind::Float(0)),
            _ => self.constants.intern(ty, ConstKind::Zero),
        }
    }

    pub fn undef(&mut self, ty: Type) -> Const {
        self.constants.intern(ty, ConstKind::Undef)
    }

    pub fn poison(&mut self, ty: Type) -> Const {
        self.constants.intern(ty, ConstKind::Poison)
    }

    /// `lane` in every lane of `ty`; `lane` itself if `ty` is no vector.
    pub fn splat(&mut self, ty: Type, lane: Const) -> Const {
        if !self.types.is_vector(ty) {
            return lane;
        }
        let kind = match self.constants[lane].kind {
            kind @ (ConstKind::Undef | ConstKind::Poison) => kind,
            _ if self.is_zero(lane) => ConstKind::Zero,
            _ => ConstKind::Splat(lane),
        };
        self.constants.intern(ty, kind)
    }

    /// A struct, array or fixed-length vector of these members.
    pub fn aggregate(&mut self, ty: Type, members: &[Const]) -> Const {
        let kind_of = |member: &Const| self.constants[*member].kind;
        let kind = if members.iter().all(|&member| self.is_zero(member)) {
            ConstKind::Zero
        } else if members.iter().all(|m| kind_of(m) == ConstKind::Poison) {
            ConstKind::Poison
        } else if members.iter().all(|m| kind_of(m) == ConstKind::Undef) {
            ConstKind::Undef
        } else if self.types.is_vector(ty) && members.iter().all(|&m| m == members[0]) {
            ConstKind::Splat(members[0])
        } else if let TypeKind::Array {
            element: Type::I8, ..
        } = self.types[ty]
            && let Some(bytes) = members
                .iter()
                .map(|&member| Some(self.as_int(member.into())? as u8))
                .collect::<Option<Vec<u8>>>()
        {
            ConstKind::Bytes(self.symbols.intern(bytes))
        } else {
            ConstKind::Aggregate(self.constants.list(members))
        };
        self.constants.intern(ty, kind)
    }

    /// An array of `i8`.
    pub fn bytes(&mut self, bytes: &[u8]) -> Const {
        let ty = self.types.array(Type::I8, bytes.len() as u64);
        if bytes.iter().all(|&byte| byte == 0) {
            return self.zero(ty);
        }
        let kind = ConstKind::Bytes(self.symbols.intern(bytes));
        self.constants.intern(ty, kind)
    }

    /// A constant expression, unfolded.
    pub fn expr(&mut self, op: Op, ty: Type, flags: Flags, aux: u32, operands: &[Const]) -> Const {
        let kind = ConstKind::Expr {
            op,
            flags,
            detail: 0,
            aux,
            operands: self.constants.list(operands),
            in_range: ConstList(0),
        };
        self.constants.intern(ty, kind)
    }

    /// A constant cast. One between typed pointers that have become the same type disappears.
    pub fn cast_expr(&mut self, op: Op, ty: Type, operand: Const) -> Const {
        if op == Op::BitCast && self.constants[operand].ty == ty {
            return operand;
        }
        self.expr(op, ty, Flags::NONE, 0, &[operand])
    }

    /// A constant `getelementptr` of a base and its indices. `in_range` is empty or two bounds.
    pub fn address_expr(
        &mut self,
        source: Type,
        flags: Flags,
        in_range: &[i64],
        operands: &[Const],
    ) -> Const {
        let type_of = |&operand: &Const| self.constants[operand].ty;
        let ty =
            (self.types).address_type(type_of(&operands[0]), operands[1..].iter().map(type_of));
        let bounds: Vec<Const> = (in_range.iter())
            .map(|&bound| self.signed_int(Type::I64, bound.into()))
            .collect();
        let kind = ConstKind::Expr {
            op: Op::GetElementPtr,
            flags,
            detail: 0,
            aux: source.0,
            operands: self.constants.list(operands),
            in_range: self.constants.list(&bounds),
        };
        self.constants.intern(ty, kind)
    }

    /// Whether every bit of the constant is zero.
    #[inline]
    pub fn is_zero(&self, constant: Const) -> bool {
        match self.constants[constant].kind {
            ConstKind::Int(0) | ConstKind::Float(0) | ConstKind::Zero => true,
            ConstKind::WideInt(words) => self.constants[words].iter().all(|&word| word == 0),
            _ => false,
        }
    }

    /// The form of `value` if it is a constant.
    #[inline]
    pub fn const_kind(&self, value: Value) -> Option<&ConstKind> {
        Some(&self.constants[value.as_const()?].kind)
    }

    /// Whether `value` is `undef` or `poison`.
    #[inline]
    pub fn is_undefined(&self, value: Value) -> bool {
        let kind = &self.constants[value.const_or_false()].kind;
        matches!(kind, ConstKind::Undef | ConstKind::Poison)
    }

    #[inline]
    pub fn is_poison(&self, value: Value) -> bool {
        matches!(
            self.constants[value.const_or_false()].kind,
            ConstKind::Poison
        )
    }

    /// The zero-extended value of a scalar integer constant of up to 128 bits.
    #[inline]
    pub fn as_int(&self, value: Value) -> Option<u128> {
        match self.const_kind(value)? {
            ConstKind::Int(bits) => Some(*bits),
            _ => None,
        }
    }

    /// The sign-extended value of a scalar integer constant of up to 128 bits.
    #[inline]
    pub fn as_signed(&self, value: Value) -> Option<i128> {
        let bits = self.types.int_bits(self.constants[value.as_const()?].ty)?;
        Some(sign_extend(self.as_int(value)?, bits))
    }

    /// The bits of an integer or float constant of up to 128 bits, or of every lane of a vector.
    #[inline]
    pub fn as_splat_bits(&self, value: Value) -> Option<u128> {
        let constant = &self.constants[value.as_const()?];
        match constant.kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => Some(bits),
            ConstKind::Splat(lane) => match self.constants[lane].kind {
                ConstKind::Int(bits) | ConstKind::Float(bits) => Some(bits),
                _ => None,
            },
            ConstKind::Zero => match self.types[self.types.scalar(constant.ty)] {
                TypeKind::Int(..=128) | TypeKind::Float(_) => Some(0),
                _ => None,
            },
            _ => None,
        }
    }

    /// The global whose address `value` is.
    #[inline]
    pub fn as_global(&self, value: Value) -> Option<GlobalId> {
        match self.constants[value.const_or_false()].kind {
            ConstKind::Global(global) => Some(global),
            _ => None,
        }
    }

    /// A member of a constant struct, array or vector. The index must be in range.
    pub fn member(&mut self, constant: Const, index: u64) -> Option<Const> {
        let Constant { ty, kind } = self.constants[constant];
        let member = self.types.member(ty, index)?;
        Some(match kind {
            ConstKind::Zero => self.zero(member),
            ConstKind::Undef | ConstKind::Poison => self.constants.intern(member, kind),
            ConstKind::Splat(lane) => lane,
            ConstKind::Aggregate(members) => *self.constants[members].get(index as usize)?,
            ConstKind::Bytes(bytes) => {
                let byte = *self.symbols[bytes].get(index as usize)?;
                self.int(Type::I8, byte.into())
            }
            _ => return None,
        })
    }

    /// Whether a constant names a global that has been removed, as one in metadata may.
    pub fn is_dangling(&self, constant: Const) -> bool {
        match self.constants[constant].kind.named_global() {
            Some(id) => self[id].is_removed(),
            None => (self.parts(constant).iter()).any(|&part| self.is_dangling(part)),
        }
    }

    /// The constants that this one is built from.
    pub fn parts(&self, constant: Const) -> &[Const] {
        match &self.constants[constant].kind {
            ConstKind::Splat(lane) => std::slice::from_ref(lane),
            ConstKind::Aggregate(list)
            | ConstKind::PtrAuth(list)
            | ConstKind::Expr { operands: list, .. } => &self.constants[*list],
            _ => &[],
        }
    }
}
