//! Registers and the other things that an instruction can name.

use super::Writer;
use crate::convention::Role;
use crate::names::{OWN_PREFIX, PARAMETER_INFIX, RETURN_VALUE};
use crate::variables::home_space;
use ferrocast_ir::{Const, ConstKind, Module, Op, Type, TypeKind, Value, low_mask, sign_extend};
use ferrocast_lower::packed_lanes;
use ferrocast_target::nvptx;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum Class {
    Predicate,
    B16,
    B32,
    B64,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Predicate, Self::B16, Self::B32, Self::B64];

    /// `None` if a value of this type is not in one register.
    #[inline]
    pub fn of(module: &Module, ty: Type) -> Option<Self> {
        Some(match ty {
            Type::I32 | Type::FLOAT => Self::B32,
            Type::I1 => Self::Predicate,
            Type::I16 | Type::HALF | Type::BFLOAT => Self::B16,
            Type::I64 | Type::DOUBLE => Self::B64,
            _ => match module.types[ty] {
                TypeKind::Int(..32) => Self::B32,
                TypeKind::Int(..64) => Self::B64,
                TypeKind::Pointer(space) => match module.layout.pointer(space).bits {
                    32 => Self::B32,
                    64 => Self::B64,
                    _ => return None,
                },
                TypeKind::Vector {
                    lanes: lanes @ 2.., ..
                } if packed_lanes(module, ty) == lanes => Self::B32,
                _ => return None,
            },
        })
    }

    pub fn width(self) -> u32 {
        [1, 16, 32, 64][self as usize]
    }

    pub fn prefix(self) -> &'static str {
        ["%p", "%rs", "%r", "%rd"][self as usize]
    }

    pub fn bits(self) -> &'static str {
        [".pred", ".b16", ".b32", ".b64"][self as usize]
    }

    pub fn integer(self, signed: bool) -> &'static str {
        [
            [".pred", ".u16", ".u32", ".u64"],
            [".pred", ".s16", ".s32", ".s64"],
        ][usize::from(signed)][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub Class, pub u32);

/// What an address starts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Base {
    Register(Register),
    Variable(Value),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Register(Register),
    /// Bits, sign-extended from the width of their type.
    Integer(i64),
    Single(u32),
    Double(u64),
    /// A global or an alloca, by its name.
    Variable(Value),
    Memory(Base, i32),
    Label(u32),
    /// A range of [`Writer::members`].
    Tuple(u32, u32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl Writer<'_> {
    #[inline]
    pub(super) fn class(&mut self, ty: Type) -> Class {
        Class::of(self.module, ty).unwrap_or_else(|| {
            self.refuse("PTX cannot do this with a value of this type");
            Class::B32
        })
    }

    #[inline]
    pub(super) fn class_of(&mut self, value: Value) -> Class {
        self.class(self.ty(value))
    }

    #[inline]
    pub(super) fn fresh(&mut self, class: Class) -> Register {
        self.register_counts[class as usize] += 1;
        Register(class, self.register_counts[class as usize] - 1)
    }

    /// The register that `value` is computed into.
    #[inline]
    pub(super) fn result(&mut self, value: Value) -> Operand {
        let place = self.places[value.index()].unwrap_or_else(|| {
            let class = self.class(self.body[value].ty);
            self.fresh(class).into()
        });
        *self.places[value.index()].insert(place)
    }

    pub(super) fn alias(&mut self, value: Value, source: Value) {
        self.places[value.index()] = Some(self.raw(source));
    }

    /// Where a value is, without regard to how it is about to be used.
    #[inline]
    pub(super) fn raw(&mut self, value: Value) -> Operand {
        match (self.places.get(value.index()), value.as_const()) {
            (Some(&Some(place)), _) => place,
            (_, Some(constant)) => self.constant(constant),
            _ => {
                self.refuse("PTX has no operands of this kind");
                Operand::Integer(0)
            }
        }
    }

    fn constant(&mut self, constant: Const) -> Operand {
        let record = self.module.constants[constant];
        if Class::of(self.module, record.ty).is_none() {
            return self.constant_tuple(constant);
        }
        match record.kind {
            ConstKind::Int(bits) | ConstKind::Float(bits) => {
                Operand::Integer(sign_extend(bits, self.module.bit_size(record.ty) as u32) as i64)
            }
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => Operand::Integer(0),
            ConstKind::Global(_) => Operand::Variable(constant.into()),
            ConstKind::Splat(_) | ConstKind::Aggregate(_) => {
                let lanes = self.module.members(constant).unwrap_or_default();
                let bits = |&lane: &Const| self.module.as_splat_bits(lane.into()).unwrap_or(0);
                let word = lanes
                    .iter()
                    .rev()
                    .fold(0, |word, lane| word << (32 / lanes.len()) | bits(lane));
                Operand::Integer(sign_extend(word, 32) as i64)
            }
            _ => {
                self.refuse("PTX has no constants of this kind");
                Operand::Integer(0)
            }
        }
    }

    /// A register or a literal.
    #[inline]
    pub(super) fn source(&mut self, value: Value) -> Operand {
        match self.raw(value) {
            register @ Operand::Register(_) => register,
            other => self.styled(other, self.ty(value)),
        }
    }

    /// Floats have literals of their own; those of 16 bits, predicates and addresses have none.
    pub(super) fn styled(&mut self, operand: Operand, ty: Type) -> Operand {
        match (operand, self.module.types.scalar(ty)) {
            (Operand::Integer(bits), Type::FLOAT) => Operand::Single(bits as u32),
            (Operand::Integer(bits), Type::DOUBLE) => Operand::Double(bits as u64),
            (Operand::Integer(_), Type::I1 | Type::HALF | Type::BFLOAT)
            | (Operand::Variable(_), _) => {
                let class = self.class(ty);
                self.in_register(operand, class).into()
            }
            _ => operand,
        }
    }

    pub(super) fn register(&mut self, value: Value) -> Register {
        let (operand, class) = (self.raw(value), self.class_of(value));
        self.in_register(operand, class)
    }

    /// Anything else than a register is put into one at the start of the function.
    pub(super) fn in_register(&mut self, operand: Operand, class: Class) -> Register {
        if let Operand::Register(register) = operand {
            return register;
        }
        if let Some(&known) = self.constants.get(&(class, operand)) {
            return known;
        }
        let register = self.fresh(class);
        self.constants.insert((class, operand), register);
        std::mem::swap(&mut self.out, &mut self.prologue);
        match operand {
            Operand::Variable(variable) => {
                self.emit(&["mov", class.integer(false)], &[register.into(), operand]);
                if self.variable_space(variable) != self.space(variable) {
                    self.emit(
                        &["cvta.global", class.integer(false)],
                        &[register.into(); 2],
                    );
                }
            }
            _ => self.emit(&["mov", class.bits()], &[register.into(), operand]),
        }
        std::mem::swap(&mut self.out, &mut self.prologue);
        register
    }

    pub(super) fn space(&self, pointer: Value) -> u32 {
        self.module
            .types
            .space(self.ty(pointer))
            .unwrap_or(nvptx::GENERIC)
    }

    /// The space that the name of a global or an alloca is an address in.
    pub(super) fn variable_space(&self, variable: Value) -> u32 {
        let global = self
            .module
            .as_global(variable)
            .filter(|&id| self.module[id].variable().is_some());
        global.map_or(self.space(variable), |id| home_space(self.module, id))
    }

    /// An integer with the rest of its register filled by its sign or by zeros.
    #[inline]
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Operand {
        let operand = self.source(value);
        match self.module.types.int_bits(self.ty(value)) {
            Some(1 | 16 | 32 | 64..) | None => operand,
            Some(_) if !signed && self.is_clean.get(value.index()) == Some(&true) => operand,
            Some(bits) => self.extend_odd(operand, bits, signed),
        }
    }

    fn extend_odd(&mut self, operand: Operand, bits: u32, signed: bool) -> Operand {
        let (class, mask) = (
            if bits < 32 { Class::B32 } else { Class::B64 },
            low_mask(bits) as i64,
        );
        match operand {
            Operand::Integer(number) if signed => {
                Operand::Integer(sign_extend(number as u128, bits) as i64)
            }
            Operand::Integer(number) => Operand::Integer(number & mask),
            _ if !signed => self.compute(
                class,
                &["and", class.bits()],
                &[operand, Operand::Integer(mask)],
            ),
            _ if bits == 8 => self.compute(class, &["cvt.s32.s8"], &[operand]),
            _ => {
                let field = [operand, Operand::Integer(0), Operand::Integer(bits.into())];
                self.compute(class, &["bfe", class.integer(true)], &field)
            }
        }
    }

    /// The low bits of an operand, zero-extended if need be, in a register of another class.
    pub(super) fn reclass(&mut self, operand: Operand, to: Class) -> Operand {
        match operand {
            Operand::Register(Register(from, _)) if from == to => operand,
            Operand::Register(Register(Class::Predicate, _)) => self.compute(
                to,
                &["selp", to.bits()],
                &[Operand::Integer(1), Operand::Integer(0), operand],
            ),
            Operand::Register(Register(from, _)) if to == Class::Predicate => {
                let bit =
                    self.compute(from, &["and", from.bits()], &[operand, Operand::Integer(1)]);
                self.compute(to, &["setp.ne", from.bits()], &[bit, Operand::Integer(0)])
            }
            Operand::Register(Register(from, _)) => self.compute(
                to,
                &["cvt", to.integer(false), from.integer(false)],
                &[operand],
            ),
            Operand::Integer(number) => {
                Operand::Integer(sign_extend(number as u128, to.width()) as i64)
            }
            _ => operand,
        }
    }

    #[inline]
    pub(super) fn print(&mut self, operand: Operand) {
        match operand {
            Operand::Register(Register(class, number)) => self.out.numbered(class.prefix(), number),
            _ => self.print_other(operand),
        }
    }

    fn print_other(&mut self, operand: Operand) {
        match operand {
            Operand::Register(_) => self.print(operand),
            // The assembler reads the digits before it negates them.
            Operand::Integer(i64::MIN) => _ = self.out.put("0x8000000000000000"),
            Operand::Integer(number) => _ = self.out.number(number),
            Operand::Single(bits) => _ = self.out.put("0f").hexadecimal(bits.into(), 8),
            Operand::Double(bits) => _ = self.out.put("0d").hexadecimal(bits, 16),
            Operand::Label(number) => _ = self.out.put(OWN_PREFIX).put("BB").number(number),
            Operand::Variable(variable) => self.print_name(variable),
            Operand::Memory(base, offset) => {
                self.out.put("[");
                match base {
                    Base::Register(register) => self.print(register.into()),
                    Base::Variable(variable) => self.print_name(variable),
                }
                self.out.offset(offset.into()).put("]");
            }
            Operand::Tuple(start, count) => {
                for at in start..start + count {
                    self.out.put(if at == start { "{" } else { ", " });
                    self.print(self.members[at as usize]);
                }
                self.out.put("}");
            }
        }
    }

    fn print_name(&mut self, variable: Value) {
        if let Some(id) = self.module.as_global(variable) {
            if self.module[id].intrinsic.is_some() {
                return self.refuse("this global has no address in PTX");
            }
            self.named.push(id);
            self.out.put(&self.unit.names[id.index()]);
            return;
        }
        debug_assert!(self.body.is(variable, Op::Alloca));
        match Role::of(self.module, self.body, variable) {
            Some(Role::Parameter(at)) => self
                .out
                .put(&self.unit.names[self.id.index()])
                .put(PARAMETER_INFIX)
                .number(at),
            Some(Role::Result) => self.out.put(RETURN_VALUE),
            Some(Role::Passed) => self.out.put(OWN_PREFIX).put("arg").number(variable.index()),
            None => self
                .out
                .put(OWN_PREFIX)
                .put("stack")
                .number(variable.index()),
        };
    }
}
