//! Addresses: `getelementptr`, address-space casts, and which object a pointer points into.

use crate::integer::{fits_signed, fits_unsigned};
use crate::memory::ObjectId;
use crate::value::ones;
use crate::{Datum, Interpreter, Result, Scalar, unsupported};
use dashu_int::IBig;
use ferrocast_ir::{Flags, Type, TypeKind};
use ferrocast_target::{Arch, Cast, WindowNull, nvptx, spirv};

impl Interpreter<'_> {
    pub(crate) fn space(&self, pointer: Type) -> u32 {
        self.module
            .types
            .space(self.module.types.scalar(pointer))
            .unwrap_or(0)
    }

    fn pointer_width(&self, space: u32) -> u32 {
        self.module.layout.pointer(space).bits
    }

    /// Where address 0 of a space lies in the flat space.
    fn window_base(&self, space: u32) -> u64 {
        let space = if self.arch == Arch::Nvptx && space == nvptx::CLUSTER {
            nvptx::SHARED
        } else {
            space
        };
        match self
            .arch
            .flat_space()
            .and_then(|flat| Some((flat, self.arch.window(space, flat)?)))
        {
            Some((flat, WindowNull::Unspecified | WindowNull::AllOnes))
                if self.pointer_width(flat) >= 64 =>
            {
                u64::from(space) << 40
            }
            _ => 0,
        }
    }

    /// Where an object lives that is not on the stack and is addressed through `space`.
    pub(crate) fn heap_space(&self, space: u32) -> u32 {
        match self.arch {
            Arch::Nvptx | Arch::Amdgpu if space == 0 => nvptx::GLOBAL,
            Arch::SpirvKernel if space == spirv::GENERIC => spirv::CROSS_WORKGROUP,
            _ => space,
        }
    }

    pub(crate) fn stack_space(&self, space: u32) -> u32 {
        if matches!(self.arch, Arch::Nvptx | Arch::Amdgpu) && space == 0 {
            nvptx::LOCAL
        } else {
            space
        }
    }

    pub(crate) fn create_object(
        &mut self,
        space: u32,
        home: u32,
        size: u64,
        align: u64,
    ) -> Result<Scalar> {
        let object = self.memory.create(home, size, align)?;
        let address = self.start_of(object, space);
        if !fits_unsigned(&(&address + size), self.pointer_width(space)) {
            return unsupported("this much memory with such narrow pointers");
        }
        Ok(Scalar {
            object,
            ..Scalar::new(address)
        })
    }

    /// The address of an object as seen from `space`.
    fn start_of(&self, object: ObjectId, space: u32) -> IBig {
        let object = &self.memory[object];
        IBig::from(
            i128::from(object.address + self.window_base(object.home))
                - i128::from(self.window_base(space)),
        )
    }

    /// The pointer's object and its offset there. One that was made from an integer may point into
    /// whatever lies at its address.
    pub(crate) fn locate(&self, pointer: &Scalar, space: u32) -> Option<(ObjectId, i128)> {
        let object = match pointer.object {
            ObjectId::NONE => self.memory.find(u64::from(pointer.low() as u32)),
            object => object,
        };
        let offset = i128::try_from(&pointer.bits - self.start_of(object, space)).ok()?;
        let is_inside = (0..=self.memory[object].size.into()).contains(&offset);
        (object != ObjectId::NONE && (is_inside || object == pointer.object))
            .then_some((object, offset))
    }

    fn is_in_bounds(&self, pointer: &Scalar, space: u32) -> bool {
        self.locate(pointer, space)
            .is_some_and(|(object, offset)| (0..=self.memory[object].size.into()).contains(&offset))
    }

    /// Whether a pointer of the space `from` points into the window `space`.
    pub(crate) fn is_in_window(&self, pointer: &Scalar, from: u32, space: u32) -> bool {
        if let Some((object, _)) = self.locate(pointer, from) {
            let home = self.memory[object].home;
            return home == space || self.arch.window(home, space).is_some();
        }
        let flat = (pointer.low() as u64).wrapping_add(self.window_base(from));
        self.window_base(space) == 0 || flat.wrapping_sub(self.window_base(space)) < 1 << 32
    }

    pub(crate) fn cast_space(&self, pointer: &Scalar, from: u32, to: u32) -> Result<Scalar> {
        let (from_width, width) = (self.pointer_width(from), self.pointer_width(to));
        let null_inside = |null, width| {
            if null == WindowNull::Zero {
                IBig::ZERO
            } else {
                ones(width)
            }
        };
        let moved = || &pointer.bits + self.window_base(from) - self.window_base(to);
        let address = match self.arch.cast(from, to) {
            Cast::SameBits => pointer.bits.clone(),
            Cast::SignExtend => pointer.signed(from_width),
            Cast::KeepLow { bits } => &pointer.bits & ones(bits),
            Cast::OutOfWindow(null) if pointer.bits == null_inside(null, from_width) => IBig::ZERO,
            Cast::OutOfWindow(_) => moved(),
            Cast::IntoWindow(null) if pointer.bits.is_zero() => null_inside(null, width),
            Cast::IntoWindow(_) if self.is_in_window(pointer, from, to) => moved(),
            Cast::IntoWindow(_) => return Ok(Scalar::POISON),
            Cast::Opaque => {
                return unsupported(format!(
                    "a cast from address space {from} to {to} on this target"
                ));
            }
        };
        Ok(Scalar {
            object: pointer.object,
            ..Scalar::wrapped(address, width)
        }
        .depending_on(pointer))
    }

    /// One lane of a `getelementptr`.
    pub(crate) fn element_address(
        &self,
        flags: Flags,
        mut ty: Type,
        operands: &[Datum],
        lane: usize,
    ) -> Result<Scalar> {
        let (module, space) = (self.module, self.space(operands[0].ty));
        let width = module.layout.pointer(space).index_bits;
        let (signed, unsigned) = (flags.has(Flags::NUSW), flags.has(Flags::NUW));
        let mut pointer = operands[0].lane(lane).clone();
        let mut total = IBig::ZERO;
        for (position, operand) in operands[1..].iter().enumerate() {
            let (index, index_width) = (operand.lane(lane), self.width(operand.ty));
            let cut = Scalar::wrapped(index.signed(index_width), width);
            let mut wraps = index_width > width
                && (signed && !fits_signed(&index.signed(index_width), width)
                    || unsigned && !fits_unsigned(&index.bits, width));
            let container = std::mem::replace(&mut ty, Type::VOID);
            ty = if position == 0 {
                container
            } else {
                module
                    .types
                    .member(container, index.low() as u64)
                    .unwrap_or(ty)
            };
            if matches!(module.types[ty], TypeKind::Vector { scalable: true, .. }) {
                return unsupported("scalable vectors");
            }
            let step = if position > 0 && matches!(module.types[container], TypeKind::Struct { .. })
            {
                IBig::from(module.member_offset(container, index.low() as u64))
            } else {
                wraps |= unsigned && !fits_unsigned(&(&cut.bits * module.alloc_size(ty)), width);
                cut.signed(width) * module.alloc_size(ty)
            };
            total += &step;
            let low = &pointer.bits & ones(width);
            wraps |= signed && !(fits_signed(&step, width) && fits_signed(&total, width));
            wraps |= signed && !fits_unsigned(&(&low + &step), width);
            wraps |= unsigned && !fits_unsigned(&(&low + (&step & ones(width))), width);
            let checks_bounds = flags.has(Flags::INBOUNDS) && !step.is_zero();
            wraps |= checks_bounds && !self.is_in_bounds(&pointer, space);
            pointer.bits += Scalar::wrapped(&low + step, width).bits - low;
            wraps |= checks_bounds && !self.is_in_bounds(&pointer, space);
            pointer = pointer.depending_on(index).poison_if(wraps);
        }
        Ok(pointer)
    }
}
