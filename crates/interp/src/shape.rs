//! How the scalars of a type lie in memory. Loads, stores and bit casts all go through here.

use crate::memory::{Byte, ObjectId};
use crate::value::Lanes;
use crate::{Datum, Interpreter, Result, Scalar, State, unsupported};
use dashu_int::IBig;
use ferrocast_ir::{FloatFormat, Type, TypeKind};
use std::rc::Rc;

const MOST_PARTS: u64 = 1 << 22;

pub struct Shape {
    /// The bytes that a store writes.
    pub size: u64,
    pub leaves: Vec<Leaf>,
    big_endian: bool,
}

/// A scalar, within the scalar or vector that is stored as one integer of `unit_size` bytes.
pub struct Leaf {
    pub width: u32,
    format: Option<FloatFormat>,
    is_pointer: bool,
    unit_offset: usize,
    unit_size: usize,
    first_bit: usize,
}

impl Interpreter<'_> {
    pub(crate) fn shape(&mut self, ty: Type) -> Result<Rc<Shape>> {
        if let Some(shape) = &self.shapes[ty.index()] {
            return Ok(shape.clone());
        }
        let (module, big_endian) = (self.module, self.module.layout.big_endian);
        let (mut leaves, mut pending, mut parts) = (Vec::new(), vec![(ty, 0)], 0u64);
        while let Some((ty, offset)) = pending.pop() {
            let count = module.types.member_count(ty).unwrap_or(1);
            parts = parts.saturating_add(count);
            if parts > MOST_PARTS || module.store_size(ty) > 8 * MOST_PARTS {
                return unsupported("values this large");
            }
            match module.types[ty] {
                TypeKind::Array { .. } | TypeKind::Struct { .. } => {
                    pending.extend((0..count).rev().filter_map(|index| {
                        Some((
                            module.types.member(ty, index)?,
                            offset + module.member_offset(ty, index),
                        ))
                    }));
                }
                TypeKind::Int(_)
                | TypeKind::Float(_)
                | TypeKind::Pointer(_)
                | TypeKind::Vector {
                    scalable: false, ..
                } => {
                    let (scalar, width) = (module.types.scalar(ty), self.width(ty));
                    leaves.extend((0..count as usize).map(|lane| Leaf {
                        width,
                        format: module.types.float_format(scalar),
                        is_pointer: module.types.space(scalar).is_some(),
                        unit_offset: offset as usize,
                        unit_size: module.store_size(ty) as usize,
                        first_bit: width as usize
                            * if big_endian {
                                count as usize - 1 - lane
                            } else {
                                lane
                            },
                    }));
                }
                TypeKind::Void | TypeKind::Token | TypeKind::Metadata => {}
                _ => return unsupported("scalable vectors and opaque types"),
            }
        }
        let shape = Rc::new(Shape {
            size: module.store_size(ty),
            leaves,
            big_endian,
        });
        Ok(self.shapes[ty.index()].insert(shape).clone())
    }

    /// The bits of a scalar, or of one lane of a vector.
    pub(crate) fn width(&self, ty: Type) -> u32 {
        self.module.bit_size(self.module.types.scalar(ty)) as u32
    }

    pub(crate) fn filled(&mut self, ty: Type, lane: impl Fn(u32) -> Scalar) -> Result<Datum> {
        let lanes = self
            .shape(ty)?
            .leaves
            .iter()
            .map(|leaf| lane(leaf.width))
            .collect();
        Ok(Datum { ty, lanes })
    }
}

impl Shape {
    /// For each byte that a leaf touches: its index, the leaf's bits in it, where they start in the
    /// byte, and where they start in the leaf.
    fn pieces(&self, leaf: &Leaf) -> impl Iterator<Item = (usize, u8, usize, usize)> {
        let (start, end) = (leaf.first_bit, leaf.first_bit + leaf.width as usize);
        (start / 8..end.div_ceil(8)).map(move |byte| {
            let (from, to) = (start.max(8 * byte), end.min(8 * byte + 8));
            let index = leaf.unit_offset
                + if self.big_endian {
                    leaf.unit_size - 1 - byte
                } else {
                    byte
                };
            (
                index,
                (((1u32 << (to - from)) - 1) << (from % 8)) as u8,
                from % 8,
                from - start,
            )
        })
    }

    /// Padding becomes undefined.
    pub fn encode(&self, lanes: &[Scalar], bytes: &mut [Byte]) {
        bytes.fill(Byte::UNINITIALIZED);
        for (leaf, lane) in self.leaves.iter().zip(lanes) {
            for (index, mask, shift, position) in self.pieces(leaf) {
                let piece = match leaf.width {
                    ..=128 => lane.low() >> position,
                    _ => Scalar::new(&lane.bits >> position).low(),
                };
                let byte = &mut bytes[index];
                byte.value = byte.value & !mask | (piece as u8) << shift & mask;
                byte.object = lane.object;
                byte.set_state(mask, lane.state);
            }
        }
    }

    pub fn decode(&self, ty: Type, bytes: &[Byte]) -> Datum {
        let lanes: Lanes = self
            .leaves
            .iter()
            .map(|leaf| self.decode_leaf(leaf, bytes))
            .collect();
        Datum { ty, lanes }
    }

    fn decode_leaf(&self, leaf: &Leaf, bytes: &[Byte]) -> Scalar {
        let (mut low, mut high, mut state, mut object) = (0u128, IBig::ZERO, None, None);
        for (index, mask, shift, position) in self.pieces(leaf) {
            let byte = bytes[index];
            let piece = (byte.value & mask) >> shift;
            if position <= 120 {
                low |= u128::from(piece) << position;
            } else {
                high |= IBig::from(piece) << position;
            }
            let here = match byte.state_of(mask) {
                State::Poison => return Scalar::POISON,
                State::Nan(format) if Some(format) != leaf.format => State::Chosen,
                state => state,
            };
            state = Some(if state.is_none_or(|state| state == here) {
                here
            } else {
                State::Chosen
            });
            let same = leaf.is_pointer && object.is_none_or(|object| object == byte.object);
            object = Some(if same { byte.object } else { ObjectId::NONE });
        }
        let bits = if high.is_zero() {
            low.into()
        } else {
            high | IBig::from(low)
        };
        Scalar {
            bits,
            state: state.unwrap_or(State::Defined),
            object: object.unwrap_or(ObjectId::NONE),
        }
    }
}
