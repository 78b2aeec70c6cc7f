//! Takes pointers apart into a base and an offset.

use ferrocast_ir::{Body, Build, ConstKind, Flags, Module, Op, Type, TypeKind, Value, sign_extend};
use smallvec::SmallVec;

/// How many instructions a walk from a pointer to its base passes.
const MOST_STEPS: usize = 12;

/// What a `getelementptr` adds to its pointer.
#[derive(Default)]
pub struct Offset {
    pub constant: i64,
    /// Each other index, and the bytes that one step of it moves.
    pub scaled: SmallVec<[(Value, u64); 2]>,
}

/// `None` if a step's size is not a constant.
pub fn offset_of(module: &Module, mut ty: Type, indices: &[Value]) -> Option<Offset> {
    let mut offset = Offset::default();
    for (position, &index) in indices.iter().enumerate() {
        if position > 0 {
            if let TypeKind::Struct { .. } = module.types[ty] {
                let field = module.as_splat_bits(index)? as u64;
                let bytes = module.member_offset(ty, field) as i64;
                offset.constant = offset.constant.wrapping_add(bytes);
                ty = module.types.member(ty, field)?;
                continue;
            }
            ty = module.types.member(ty, 0)?;
        }
        if !has_fixed_size(module, ty) {
            return None;
        }
        let stride = module.alloc_size(ty);
        match module.as_signed(index) {
            Some(steps) => {
                let bytes = (steps as i64).wrapping_mul(stride as i64);
                offset.constant = offset.constant.wrapping_add(bytes);
            }
            None => offset.scaled.push((index, stride)),
        }
    }
    Some(offset)
}

/// Whether the size of a type in memory is known while compiling.
pub fn has_fixed_size(module: &Module, mut ty: Type) -> bool {
    loop {
        // A struct with one scalable field has only such fields.
        ty = match module.types[ty] {
            TypeKind::Vector { scalable, .. } => return !scalable,
            TypeKind::Target { .. } | TypeKind::Opaque { .. } | TypeKind::X86Amx => return false,
            _ => match module.types.member(ty, 0) {
                Some(member) => member,
                None => return true,
            },
        };
    }
}

/// The pointer that a scalar `getelementptr`, an instruction or a constant, starts from, and what
/// it adds if that is constant.
#[inline]
pub fn address_step(module: &Module, body: &Body, pointer: Value) -> Option<(Value, Option<i64>)> {
    let constant = |ty: u32, indices: &[Value]| match (Type(ty), indices) {
        (Type::I8, &[bytes]) => module.as_signed(bytes).map(|bytes| bytes as i64),
        (ty, _) => offset_of(module, ty, indices)
            .filter(|o| o.scaled.is_empty())
            .map(|o| o.constant),
    };
    if let Some(inst) = body.get(pointer) {
        if inst.op != Op::GetElementPtr || module.types.is_vector(inst.ty) {
            return None;
        }
        let (&base, indices) = body.operands(pointer).split_first()?;
        return Some((base, constant(inst.aux, indices)));
    }
    match *module.const_kind(pointer)? {
        ConstKind::Expr {
            op: Op::GetElementPtr,
            aux,
            operands,
            ..
        } => {
            let operands = module.constants[operands].iter().map(|&c| Value::from(c));
            let operands: SmallVec<[Value; 4]> = operands.collect();
            Some((operands[0], constant(aux, &operands[1..])))
        }
        _ => None,
    }
}

/// The operand of an `addrspacecast`, an instruction or a constant.
#[inline]
pub fn cast_source(module: &Module, body: &Body, pointer: Value) -> Option<Value> {
    if let Some(inst) = body.get(pointer) {
        return (inst.op == Op::AddrSpaceCast).then(|| body.operand(pointer, 0));
    }
    match *module.const_kind(pointer)? {
        ConstKind::Expr {
            op: Op::AddrSpaceCast,
            operands,
            ..
        } => Some(module.constants[operands][0].into()),
        _ => None,
    }
}

/// A pointer as another one plus a constant number of bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Address {
    pub base: Value,
    pub offset: i64,
}

impl Address {
    pub fn of(module: &Module, body: &Body, pointer: Value) -> Self {
        let mut address = Self {
            base: pointer,
            offset: 0,
        };
        for _ in 0..MOST_STEPS {
            let Some((base, Some(bytes))) = address_step(module, body, address.base) else {
                break;
            };
            address = Self {
                base,
                offset: address.offset.wrapping_add(bytes),
            };
        }
        if address.offset != 0
            && let Some(space) = module.types.space(module.type_of(body, pointer))
        {
            let bits = module.layout.pointer(space).index_bits.min(64);
            address.offset = sign_extend(address.offset as u128, bits) as i64;
        }
        address
    }
}

/// The pointer that this one is derived from by offsets and casts.
pub fn underlying_object(module: &Module, body: &Body, mut pointer: Value) -> Value {
    for _ in 0..MOST_STEPS {
        pointer = match body.get(pointer).map(|inst| inst.op) {
            Some(Op::GetElementPtr | Op::AddrSpaceCast) => body.operand(pointer, 0),
            Some(_) => break,
            None => match module.const_kind(pointer) {
                Some(&ConstKind::Expr {
                    op: Op::GetElementPtr | Op::AddrSpaceCast,
                    operands,
                    ..
                }) => module.constants[operands][0].into(),
                _ => break,
            },
        };
    }
    pointer
}

/// The bytes of an alloca whose size is a constant.
pub fn alloca_size(module: &Module, body: &Body, alloca: Value) -> Option<u64> {
    let inst = body.get(alloca).filter(|inst| inst.op == Op::Alloca)?;
    has_fixed_size(module, inst.element_type()).then_some(())?;
    let count = u64::try_from(module.as_int(body.operand(alloca, 0))?).ok()?;
    module.alloc_size(inst.element_type()).checked_mul(count)
}

/// A scalar `getelementptr` as byte steps, with the constant part last. `None` if it is one such
/// step already, or cannot be made into them.
pub fn flatten_address(build: &mut impl Build, gep: Value) -> Option<Value> {
    let (module, body) = build.parts();
    let (inst, (&base, indices)) = (body[gep], body.operands(gep).split_first()?);
    let bits = module
        .layout
        .pointer(module.types.space(inst.ty)?)
        .index_bits;
    if let (Type::I8, &[bytes]) = (inst.element_type(), indices)
        && module.types.int_bits(module.type_of(body, bytes)) == Some(bits)
    {
        return None;
    }
    let offset = offset_of(module, inst.element_type(), indices)?;
    let ty = build.offset_type(inst.ty);
    let scaling = Flags::NSW.when(inst.flags.has(Flags::NUSW));
    let mut pointer = base;
    for (index, stride) in offset.scaled {
        let index = build.resize(index, ty, true);
        let (op, by) = match stride.is_power_of_two() {
            true => (Op::Shl, stride.trailing_zeros().into()),
            false => (Op::Mul, stride),
        };
        let (op, by) = if op == Op::Shl && by >= bits.into() {
            (Op::Mul, 0)
        } else {
            (op, by)
        };
        let by = build.int(ty, by.into());
        let bytes = build.binary_with(op, scaling, index, by);
        pointer = build.ptr_add(pointer, bytes, Flags::NONE);
    }
    Some(build.ptr_offset(pointer, offset.constant))
}

/// The address steps from a `byval` parameter, if all that they lead to is plain loads.
pub fn steps_to_loads(
    module: &Module,
    body: &Body,
    parameter: Value,
    may_index: bool,
) -> Option<Vec<Value>> {
    let mut derived = vec![false; body.value_count()];
    derived[parameter.index()] = true;
    let mut steps = Vec::new();
    let is_derived = |derived: &[bool], value: &Value| derived.get(value.index()) == Some(&true);
    for value in body.instructions() {
        if let Some((base, offset)) = address_step(module, body, value)
            && is_derived(&derived, &base)
            && (may_index || offset.is_some())
        {
            derived[value.index()] = true;
            steps.push(value);
        }
    }
    let only_reads = |value: Value| {
        derived[value.index()]
            || body[value].op == Op::Load && body[value].is_plain_access()
            || !body
                .operands(value)
                .iter()
                .any(|operand| is_derived(&derived, operand))
    };
    body.instructions().all(only_reads).then_some(steps)
}
