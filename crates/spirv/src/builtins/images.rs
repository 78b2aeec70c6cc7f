//! Images and samplers.

use super::{Name, find};
use crate::function::Writer;
use crate::types::Image;
use crate::words::{Id, Operands};
use ferrocast_ir::{Type, Value};
use spirv::{Capability, Dim, ImageOperands, Op};

/// OpenCL's numbers for the first channel order and the first channel type.
const CL_R: u64 = 0x10b0;
const CL_SNORM_INT8: u64 = 0x10d0;

#[derive(Clone, Copy)]
pub enum Operation {
    /// These three have how integer texels are extended, which their type does not say.
    Read(ImageOperands),
    Sample(ImageOperands),
    Write(ImageOperands),
    /// `OpImageRead`, `OpImageWrite` or `OpImageSampleExplicitLod`, with its own operands.
    Direct(Op, ImageOperands),
    Combine,
    Sampler,
    /// The extent along one axis.
    Extent(u32),
    Extents,
    Layers,
    /// An instruction of one image, and what to add to its result.
    Query(Op, u64),
}

const SIGNED: ImageOperands = ImageOperands::SIGN_EXTEND;
const UNSIGNED: ImageOperands = ImageOperands::ZERO_EXTEND;
const FLOAT: ImageOperands = ImageOperands::NONE;

const FUNCTIONS: [(&str, Operation); 18] = {
    use Operation::*;
    [
        ("read_imagef", Read(FLOAT)),
        ("read_imageh", Read(FLOAT)),
        ("read_imagei", Read(SIGNED)),
        ("read_imageui", Read(UNSIGNED)),
        ("write_imagef", Write(FLOAT)),
        ("write_imageh", Write(FLOAT)),
        ("write_imagei", Write(SIGNED)),
        ("write_imageui", Write(UNSIGNED)),
        ("__translate_sampler_initializer", Sampler),
        ("get_image_width", Extent(0)),
        ("get_image_height", Extent(1)),
        ("get_image_depth", Extent(2)),
        ("get_image_dim", Extents),
        ("get_image_array_size", Layers),
        ("get_image_channel_order", Query(Op::ImageQueryOrder, CL_R)),
        (
            "get_image_channel_data_type",
            Query(Op::ImageQueryFormat, CL_SNORM_INT8),
        ),
        ("get_image_num_mip_levels", Query(Op::ImageQueryLevels, 0)),
        ("get_image_num_samples", Query(Op::ImageQuerySamples, 0)),
    ]
};

pub fn recognize(name: Name, symbol: &str) -> Option<Operation> {
    let (name, result) = match name {
        Name::OpenCl(name) => {
            return find(&FUNCTIONS, name).map(|operation| match operation {
                Operation::Read(extension) if symbol.contains("ocl_sampler") => {
                    Operation::Sample(extension)
                }
                other => other,
            });
        }
        Name::Spirv(name) => name.split_once("_R").unwrap_or((name, "")),
        Name::Intrinsic(_) => return None,
    };
    let extension = if result.starts_with('u') {
        UNSIGNED
    } else {
        FLOAT
    };
    Some(match name {
        "SampledImage" => Operation::Combine,
        "ImageRead" => Operation::Direct(Op::ImageRead, extension),
        "ImageWrite" => Operation::Direct(Op::ImageWrite, FLOAT),
        "ImageSampleExplicitLod" => Operation::Direct(Op::ImageSampleExplicitLod, extension),
        "ImageQuerySize" => Operation::Direct(Op::ImageQuerySize, FLOAT),
        "ImageQuerySizeLod" => Operation::Direct(Op::ImageQuerySizeLod, FLOAT),
        "ImageQueryOrder" => Operation::Query(Op::ImageQueryOrder, 0),
        "ImageQueryFormat" => Operation::Query(Op::ImageQueryFormat, 0),
        "ImageQueryLevels" => Operation::Query(Op::ImageQueryLevels, 0),
        "ImageQuerySamples" => Operation::Query(Op::ImageQuerySamples, 0),
        _ => return None,
    })
}

fn axes(image: Image) -> u32 {
    match image.dim {
        Dim::Dim2D => 2,
        Dim::Dim3D => 3,
        _ => 1,
    }
}

impl Writer<'_, '_> {
    /// From the bits of OpenCL's `CLK_` constants.
    fn constant_sampler(&mut self, bits: Value) -> Option<Id> {
        let bits = self.literal(bits)?;
        let (addressing, is_normalized, is_linear) = (bits >> 1 & 7, bits & 1, bits >> 5 & 1);
        self.unit.need(Capability::ImageBasic);
        self.unit.need(Capability::LiteralSampler);
        let ty = self.unit.declare(Op::TypeSampler, &[]);
        (addressing <= 4).then(|| {
            self.unit.constant_of(
                Op::ConstantSampler,
                ty,
                &[addressing, is_normalized, is_linear],
            )
        })
    }

    fn combine(&mut self, image: Value, sampler: Value) -> Option<Id> {
        self.unit
            .is_handle(self.type_of(image), "Image")
            .then_some(())?;
        let sampler = match self.unit.is_handle(self.type_of(sampler), "Sampler") {
            true => self.id(sampler),
            false => self.constant_sampler(sampler)?,
        };
        let (ty, image) = (self.unit.ty(self.type_of(image)), self.id(image));
        let ty = self.unit.declare(Op::TypeSampledImage, &[ty]);
        Some(self.emit(Op::SampledImage, ty, &[image, sampler]))
    }

    /// A sampled image must be made in the block that uses it.
    fn sampled(&mut self, value: Value) -> Option<Id> {
        let callee = self
            .body
            .is(value, ferrocast_ir::Op::Call)
            .then(|| self.module.direct_callee(self.body, value));
        let builtin = callee
            .flatten()
            .and_then(|id| self.unit.written[id.index()].builtin?);
        match builtin {
            Some(super::Builtin::Image(Operation::Combine)) => {
                self.combine(self.body.operand(value, 0), self.body.operand(value, 1))
            }
            _ => Some(self.id(value)),
        }
    }

    /// Adds the image operands, and writes the instruction.
    fn texel_access(
        &mut self,
        op: Op,
        ty: Type,
        mut operands: Operands,
        mut mask: ImageOperands,
        more: &[Id],
    ) -> Option<Id> {
        if op != Op::ImageSampleExplicitLod
            && mask.intersects(ImageOperands::LOD | ImageOperands::GRAD)
        {
            return Some(
                self.unit
                    .refuse("SPIR-V can choose a level of an image only when it samples"),
            );
        }
        if self.unit.environment.version < 4 {
            mask -= SIGNED | UNSIGNED;
        }
        operands.extend((!mask.is_empty()).then_some(mask.bits()));
        operands.extend_from_slice(more);
        if op == Op::ImageWrite {
            return (ty == Type::VOID).then(|| self.perform(op, &operands));
        }
        (self.has_numbers(ty) && matches!(self.lanes(ty), 1 | 4)).then_some(())?;
        if op == Op::ImageRead || self.lanes(ty) == 4 {
            return Some(self.make(op, ty, &operands));
        }
        // Sampling a depth image gives four lanes as well.
        let lane = self.unit.ty(ty);
        let four = self.unit.vector(lane, 4);
        let texel = self.emit(op, four, &operands);
        Some(self.make(Op::CompositeExtract, ty, &[texel, 0]))
    }

    /// The operand that `count` further arguments of OpenCL's functions stand for.
    fn detail(&mut self, image: Image, count: usize) -> Option<ImageOperands> {
        Some(match count {
            0 => ImageOperands::NONE,
            1 if image.is_multisampled => ImageOperands::SAMPLE,
            1 | 2 => {
                self.unit.need(Capability::ImageMipmap);
                if count == 1 {
                    ImageOperands::LOD
                } else {
                    ImageOperands::GRAD
                }
            }
            _ => return None,
        })
    }

    /// The extent along each axis and then the layers, as 32-bit integers.
    fn extents(&mut self, image: Image, id: Id) -> (Id, u32) {
        let (count, word) = (
            axes(image) + u32::from(image.is_arrayed),
            self.unit.ty(Type::I32),
        );
        let ty = self.unit.vector(word, count);
        if image.is_multisampled || image.dim == Dim::DimBuffer {
            return (self.emit(Op::ImageQuerySize, ty, &[id]), count);
        }
        let level = self.unit.word(0);
        (self.emit(Op::ImageQuerySizeLod, ty, &[id, level]), count)
    }

    pub(super) fn image_call(
        &mut self,
        operation: Operation,
        ty: Type,
        arguments: &[Value],
    ) -> Option<Id> {
        let (&first, rest) = arguments.split_first()?;
        if let Operation::Sampler = operation {
            return self
                .constant_sampler(first)
                .filter(|_| self.unit.is_handle(ty, "Sampler"));
        }
        let (image, id) = (self.unit.image(self.type_of(first))?, self.sampled(first)?);
        match (operation, rest) {
            (Operation::Combine, &[sampler]) => self.combine(first, sampler),
            (Operation::Sample(extension), &[sampler, place, ref more @ ..]) => {
                let operands =
                    Operands::from_slice(&[self.combine(first, sampler)?, self.id(place)]);
                let (detail, more) = match more {
                    [] => (
                        ImageOperands::LOD,
                        Operands::from_slice(&[self.unit.splat(Type::FLOAT, 0)]),
                    ),
                    _ => (self.detail(image, more.len())?, self.ids(more)),
                };
                self.texel_access(
                    Op::ImageSampleExplicitLod,
                    ty,
                    operands,
                    detail | extension,
                    &more,
                )
            }
            (Operation::Read(extension), &[place, ref more @ ..])
                if self.has_integers(self.type_of(place)) =>
            {
                let (operands, more) =
                    (Operands::from_slice(&[id, self.id(place)]), self.ids(more));
                let detail = self.detail(image, more.len())?;
                self.texel_access(Op::ImageRead, ty, operands, detail | extension, &more)
            }
            (Operation::Write(extension), &[place, ref more @ .., texel]) => {
                let (operands, more) = (
                    Operands::from_slice(&[id, self.id(place), self.id(texel)]),
                    self.ids(more),
                );
                let detail = self.detail(image, more.len())?;
                self.texel_access(Op::ImageWrite, ty, operands, detail | extension, &more)
            }
            (Operation::Direct(op @ (Op::ImageQuerySize | Op::ImageQuerySizeLod), _), _) => {
                let operands = self.ids(arguments);
                self.has_integers(ty).then(|| self.make(op, ty, &operands))
            }
            (Operation::Direct(op, extension), _) => {
                let (values, stated) =
                    rest.split_at_checked(1 + usize::from(op == Op::ImageWrite))?;
                let operands: Operands = [id].into_iter().chain(self.ids(values)).collect();
                let (mask, more) = match stated.split_first() {
                    Some((&mask, more)) => (
                        ImageOperands::from_bits(self.literal(mask)?)?,
                        self.ids(more),
                    ),
                    None => (ImageOperands::NONE, Operands::new()),
                };
                self.texel_access(op, ty, operands, mask | extension, &more)
            }
            (Operation::Query(op, first), []) if ty == Type::I32 => {
                let answer = self.make(op, ty, &[id]);
                Some(if first == 0 {
                    answer
                } else {
                    self.with_number(Op::IAdd, ty, answer, first)
                })
            }
            (Operation::Extents, [])
                if self.module.types.scalar(ty) == Type::I32
                    && axes(image) > 1
                    && self.lanes(ty) > 1 =>
            {
                let ((all, count), whole) = (self.extents(image, id), self.unit.ty(ty));
                let mut operands = Operands::from_slice(&[all, self.unit.null(whole)]);
                operands.extend(
                    (0..self.lanes(ty)).map(|lane| if lane < axes(image) { lane } else { count }),
                );
                Some(self.make(Op::VectorShuffle, ty, &operands))
            }
            (Operation::Extent(_) | Operation::Layers, [])
                if matches!(ty, Type::I32 | Type::I64) =>
            {
                let (mut answer, count) = self.extents(image, id);
                let lane = if let Operation::Extent(axis) = operation {
                    axis
                } else {
                    axes(image)
                };
                (lane < count).then_some(())?;
                if count > 1 {
                    answer = self.make(Op::CompositeExtract, Type::I32, &[answer, lane]);
                }
                Some(if ty == Type::I32 {
                    answer
                } else {
                    self.make(Op::UConvert, ty, &[answer])
                })
            }
            _ => None,
        }
    }
}
