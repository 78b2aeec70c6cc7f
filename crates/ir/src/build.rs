//! Shorthand for making instructions, shared by everything that decides where they go.

use crate::fold::float;
use crate::{
    Body, CallSite, Flags, FloatPredicate, GlobalId, Inst, IntPredicate, Intrinsic, Module, Op,
    Type, Value,
};
use smallvec::SmallVec;

/// Any result may be an existing value or a constant instead of a new instruction.
pub trait Build {
    fn parts(&self) -> (&Module, &Body);

    fn module_mut(&mut self) -> &mut Module;

    /// Places an instruction, and gives the value that stands for it.
    fn insert(&mut self, inst: Inst, operands: &[Value]) -> Value;

    #[inline]
    fn ty(&self, value: Value) -> Type {
        let (module, body) = self.parts();
        module.type_of(body, value)
    }

    /// The width of a scalar, or of a vector's lanes.
    #[inline]
    fn width(&self, ty: Type) -> u32 {
        let module = self.parts().0;
        module.bit_size(module.types.scalar(ty)) as u32
    }

    fn int(&mut self, ty: Type, value: i128) -> Value {
        self.module_mut().signed_int(ty, value).into()
    }

    /// An integer of the same type as `like`.
    fn int_like(&mut self, like: Value, value: i128) -> Value {
        self.int(self.ty(like), value)
    }

    /// The float nearest to `value`, which is not subnormal, in one of IEEE's formats.
    fn float(&mut self, ty: Type, value: f64) -> Value {
        let module = self.module_mut();
        let format = module.types.float_format(module.types.scalar(ty));
        let bits = format.and_then(|format| float::from_f64(format, value));
        module.float_bits(ty, bits.expect("an IEEE format")).into()
    }

    fn undef(&mut self, ty: Type) -> Value {
        self.module_mut().undef(ty).into()
    }

    fn poison(&mut self, ty: Type) -> Value {
        self.module_mut().poison(ty).into()
    }

    /// The integer type, or vector of them, that is as wide as `ty`.
    fn bits_type(&mut self, ty: Type) -> Type {
        let width = self.width(ty);
        let types = &mut self.module_mut().types;
        let scalar = types.int(width);
        types.with_scalar(ty, scalar)
    }

    fn binary_with(&mut self, op: Op, flags: Flags, a: Value, b: Value) -> Value {
        self.insert(Inst::new(op, self.ty(a)).with_flags(flags), &[a, b])
    }

    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.binary_with(op, Flags::NONE, a, b)
    }

    fn binary_imm(&mut self, op: Op, a: Value, b: i128) -> Value {
        let b = self.int_like(a, b);
        self.binary(op, a, b)
    }

    fn not(&mut self, value: Value) -> Value {
        self.binary_imm(Op::Xor, value, -1)
    }

    fn negate(&mut self, value: Value) -> Value {
        let zero = self.int_like(value, 0);
        self.binary(Op::Sub, zero, value)
    }

    fn unary(&mut self, op: Op, value: Value) -> Value {
        self.insert(Inst::new(op, self.ty(value)), &[value])
    }

    fn compare(&mut self, op: Op, predicate: u8, flags: Flags, a: Value, b: Value) -> Value {
        let shape = self.ty(a);
        let ty = self.module_mut().types.with_scalar(shape, Type::I1);
        let inst = Inst::new(op, ty).with_detail(predicate).with_flags(flags);
        self.insert(inst, &[a, b])
    }

    fn icmp(&mut self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        self.compare(Op::ICmp, predicate as u8, Flags::NONE, a, b)
    }

    fn icmp_imm(&mut self, predicate: IntPredicate, a: Value, b: i128) -> Value {
        let b = self.int_like(a, b);
        self.icmp(predicate, a, b)
    }

    fn fcmp(&mut self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        self.compare(Op::FCmp, predicate as u8, Flags::NONE, a, b)
    }

    fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.insert(Inst::new(Op::Select, self.ty(yes)), &[condition, yes, no])
    }

    /// Gives `value` itself if it has the type already.
    fn cast(&mut self, op: Op, value: Value, to: Type) -> Value {
        match self.ty(value) == to {
            true => value,
            false => self.insert(Inst::new(op, to), &[value]),
        }
    }

    /// Truncates or extends an integer.
    fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let op = match signed {
            _ if self.width(to) < self.width(self.ty(value)) => Op::Trunc,
            true => Op::SExt,
            false => Op::ZExt,
        };
        self.cast(op, value, to)
    }

    /// The same bits as another type of the same size; either may be made of pointers.
    fn reinterpret(&mut self, mut value: Value, to: Type) -> Value {
        let (from, types) = (self.ty(value), &self.parts().0.types);
        if from == to {
            return value;
        }
        let [from_pointer, to_pointer] =
            [from, to].map(|ty| types.space(types.scalar(ty)).is_some());
        if from_pointer {
            let bits = self.bits_type(from);
            value = self.cast(Op::PtrToInt, value, bits);
        }
        if !to_pointer {
            return self.cast(Op::BitCast, value, to);
        }
        let bits = self.bits_type(to);
        value = self.cast(Op::BitCast, value, bits);
        self.cast(Op::IntToPtr, value, to)
    }

    /// The bits of a value, lane by lane.
    fn as_bits(&mut self, value: Value) -> Value {
        let bits = self.bits_type(self.ty(value));
        self.reinterpret(value, bits)
    }

    fn extract_lane(&mut self, vector: Value, lane: u32) -> Value {
        let element = self.parts().0.types.scalar(self.ty(vector));
        let index = self.int(Type::I64, lane.into());
        self.insert(Inst::new(Op::ExtractElement, element), &[vector, index])
    }

    fn insert_lane(&mut self, vector: Value, value: Value, lane: u32) -> Value {
        let index = self.int(Type::I64, lane.into());
        self.insert(
            Inst::new(Op::InsertElement, self.ty(vector)),
            &[vector, value, index],
        )
    }

    fn shuffle(&mut self, a: Value, b: Value, mask: &[u32]) -> Value {
        let (source, module) = (self.ty(a), self.module_mut());
        let ty = module
            .types
            .vector(module.types.scalar(source), mask.len() as u32);
        let mask = module.indices.intern(mask);
        self.insert(Inst::new(Op::ShuffleVector, ty).with_aux(mask.0), &[a, b])
    }

    fn extract_value(&mut self, aggregate: Value, path: &[u32]) -> Value {
        let (whole, module) = (self.ty(aggregate), self.module_mut());
        let member = |ty, &at: &u32| module.types.member(ty, at.into());
        let ty = path.iter().try_fold(whole, member).expect("a valid path");
        let path = module.indices.intern(path);
        self.insert(
            Inst::new(Op::ExtractValue, ty).with_aux(path.0),
            &[aggregate],
        )
    }

    fn insert_value(&mut self, aggregate: Value, member: Value, path: &[u32]) -> Value {
        let path = self.module_mut().indices.intern(path);
        let inst = Inst::new(Op::InsertValue, self.ty(aggregate)).with_aux(path.0);
        self.insert(inst, &[aggregate, member])
    }

    /// A vector, struct or array of these members.
    fn compose(&mut self, ty: Type, members: &[Value]) -> Value {
        let is_vector = self.parts().0.types.is_vector(ty);
        let mut whole = self.poison(ty);
        for (at, &member) in (0..).zip(members) {
            whole = match is_vector {
                true => self.insert_lane(whole, member, at),
                false => self.insert_value(whole, member, &[at]),
            };
        }
        whole
    }

    /// The integer type in which offsets from a pointer of this type are computed.
    fn offset_type(&mut self, pointer: Type) -> Type {
        let module = self.module_mut();
        let space = module.types.space(module.types.scalar(pointer));
        let bits = module.layout.pointer(space.expect("a pointer")).index_bits;
        module.types.int(bits)
    }

    /// `pointer` moved by `bytes`.
    fn ptr_add(&mut self, pointer: Value, bytes: Value, flags: Flags) -> Value {
        let inst = Inst::new(Op::GetElementPtr, self.ty(pointer)).with_aux(Type::I8.0);
        self.insert(inst.with_flags(flags), &[pointer, bytes])
    }

    fn ptr_offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let ty = self.offset_type(self.ty(pointer));
        let bytes = self.int(ty, bytes.into());
        self.ptr_add(pointer, bytes, Flags::NONE)
    }

    fn load(&mut self, ty: Type, address: Value, align: u64) -> Value {
        self.insert(Inst::new(Op::Load, ty).with_align(align), &[address])
    }

    fn store(&mut self, value: Value, address: Value, align: u64) -> Value {
        self.insert(
            Inst::new(Op::Store, Type::VOID).with_align(align),
            &[value, address],
        )
    }

    fn call(&mut self, callee: GlobalId, arguments: &[Value], flags: Flags) -> Value {
        let module = self.module_mut();
        let signature = module[callee].value_type;
        let result = module.types.signature(signature).expect("a function").0;
        let site = module.call_sites.intern(CallSite::plain(signature));
        let mut operands: SmallVec<[Value; 6]> = arguments.into();
        operands.push(module.address_of(callee).into());
        self.insert(
            Inst::new(Op::Call, result).with_aux(site).with_flags(flags),
            &operands,
        )
    }

    /// Calls the function of this name, declaring it if need be.
    fn call_named(&mut self, name: &str, result: Type, arguments: &[Value], flags: Flags) -> Value {
        let parameters: SmallVec<[Type; 6]> = arguments.iter().map(|&v| self.ty(v)).collect();
        let module = self.module_mut();
        let signature = module.types.function(result, &parameters, false);
        let callee = module.declare_function(name, signature);
        self.call(callee, arguments, flags)
    }

    fn intrinsic_with(
        &mut self,
        which: Intrinsic,
        flags: Flags,
        result: Type,
        arguments: &[Value],
    ) -> Value {
        let parameters: SmallVec<[Type; 6]> = arguments.iter().map(|&v| self.ty(v)).collect();
        let module = self.parts().0;
        let overloads = which.overloads(&module.types, result, &parameters);
        let name = module.intrinsic_name(which.name(), &overloads);
        self.call_named(&name, result, arguments, flags)
    }

    /// Calls an intrinsic whose result has the type of its first argument.
    fn intrinsic(&mut self, which: Intrinsic, arguments: &[Value]) -> Value {
        self.intrinsic_with(which, Flags::NONE, self.ty(arguments[0]), arguments)
    }
}

/// The alignment of an address that is `offset` bytes from one aligned to `align`.
#[inline]
pub fn align_at(align: u64, offset: u64) -> u64 {
    1 << (align | offset).trailing_zeros()
}
