//! Turns a run-time value back into a constant.

use crate::{Datum, Scalar, State};
use ferrocast_ir::{Const, GlobalId, Module, Op, Type};

impl Datum {
    /// `globals` has the addresses that should be spelled by name.
    pub fn to_constant(
        &self,
        module: &mut Module,
        globals: &[(GlobalId, Scalar)],
    ) -> Option<Const> {
        let (mut lanes, mut done) = (self.lanes.iter(), Vec::new());
        // Each type with whether its members are done.
        let mut pending = vec![(self.ty, false)];
        while let Some((ty, has_members)) = pending.pop() {
            match module.types.member_count(ty) {
                None => done.push(lanes.next()?.to_constant(module, ty, globals)?),
                Some(count) if has_members => {
                    let members = done.split_off(done.len() - count as usize);
                    done.push(module.aggregate(ty, &members));
                }
                Some(count) => {
                    pending.push((ty, true));
                    for index in (0..count).rev() {
                        pending.push((module.types.member(ty, index)?, false));
                    }
                }
            }
        }
        done.pop()
    }
}

impl Scalar {
    fn to_constant(
        &self,
        module: &mut Module,
        ty: Type,
        globals: &[(GlobalId, Scalar)],
    ) -> Option<Const> {
        let width = module.bit_size(ty) as u32;
        Some(match (self.state, module.types.space(ty)) {
            (State::Poison, _) => module.poison(ty),
            (State::Undef, _) => module.undef(ty),
            (_, Some(_)) if !self.is_true() => module.zero(ty),
            (_, Some(space)) => {
                let is_it = |(id, address): &&(GlobalId, Scalar)| {
                    address.bits == self.bits && module[*id].space == space
                };
                if let Some(&(id, _)) = globals.iter().find(is_it) {
                    return Some(module.address_of(id));
                }
                let number = module.types.int(width);
                let address = self.to_constant(module, number, &[])?;
                module.cast_expr(Op::IntToPtr, ty, address)
            }
            _ if module.types.float_format(ty).is_some() => module.float_bits(ty, self.low()),
            _ => {
                module.types.int_bits(ty)?;
                let (_, words) = self.bits.as_sign_words();
                let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                let word = |bytes: &[u8]| {
                    bytes
                        .iter()
                        .rev()
                        .fold(0, |word, &byte| word << 8 | u64::from(byte))
                };
                module.wide_int(ty, &bytes.chunks(8).map(word).collect::<Vec<_>>(), false)
            }
        })
    }
}
