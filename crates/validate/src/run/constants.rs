//! The values of constants.

use super::Run;
use crate::value::{Kind, Lane, Lanes, kinds};
use crate::{Result, unsupported};
use ferrocast_ir::{Const, ConstKind, GlobalKind, Inst};
use ferrocast_smt::{Term, UBig};

impl Run<'_> {
    /// The constants that this one is computed from.
    fn ingredients(&self, constant: Const) -> Vec<Const> {
        match self.module.constants[constant].kind {
            ConstKind::Splat(lane) => vec![lane],
            ConstKind::Aggregate(list) | ConstKind::Expr { operands: list, .. } => {
                self.module.constants[list].to_vec()
            }
            ConstKind::Global(id) => match self.module[id].kind {
                GlobalKind::Alias(target) if !self.module[id].linkage.is_interposable() => {
                    vec![target]
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    pub(super) fn constant(&mut self, root: Const) -> Result<Lanes> {
        let mut pending = vec![root];
        while let Some(&constant) = pending.last() {
            self.spend(1)?;
            if self.constants.contains_key(&constant) {
                pending.pop();
                continue;
            }
            let (ingredients, waiting) = (self.ingredients(constant), pending.len());
            pending.extend(
                ingredients
                    .iter()
                    .filter(|part| !self.constants.contains_key(part)),
            );
            if pending.len() == waiting {
                // A constant is the same on every path, and so is any doubt about it.
                let path = std::mem::replace(&mut self.state.path, Term::truth(true));
                let lanes = self.evaluate(constant, &ingredients);
                self.state.path = path;
                self.constants.insert(constant, lanes?);
            }
        }
        Ok(self.constants[&root].clone())
    }

    fn evaluate(&mut self, constant: Const, ingredients: &[Const]) -> Result<Lanes> {
        let (module, record) = (self.module, &self.module.constants[constant]);
        let kinds = kinds(module, record.ty)?;
        let mut parts: Vec<Lanes> = ingredients
            .iter()
            .map(|part| self.constants[part].clone())
            .collect();
        parts.iter_mut().for_each(|part| self.choices.renew(part));
        let number = |value: UBig| Lane::defined(Term::constant(kinds[0].width(), value));
        Ok(match record.kind {
            ConstKind::Int(value) | ConstKind::Float(value) => vec![number(value.into())],
            ConstKind::WideInt(words) => {
                let words = module.constants[words].iter().rev();
                vec![number(words.fold(UBig::ZERO, |high, &word| {
                    high << 64 | UBig::from(word)
                }))]
            }
            ConstKind::Zero => kinds.iter().map(|&kind| self.zero(kind)).collect(),
            ConstKind::Poison => kinds
                .iter()
                .map(|kind| Lane::poison(kind.width()))
                .collect(),
            ConstKind::Undef => {
                let undef = |kind: &Kind| Lane::defined(self.choices.undef(kind.width()));
                kinds.iter().map(undef).collect()
            }
            ConstKind::Bytes(bytes) => module.symbols[bytes]
                .iter()
                .map(|&byte| number(byte.into()))
                .collect(),
            ConstKind::Splat(_) => vec![parts[0][0]; kinds.len()],
            ConstKind::Global(id) if parts.is_empty() => vec![self.global_address(id)?],
            ConstKind::Aggregate(_) | ConstKind::Global(_) => parts.concat(),
            ConstKind::Expr {
                op,
                flags,
                detail,
                aux,
                in_range,
                ..
            } if module.constants[in_range].is_empty() => {
                let inst = Inst::new(op, record.ty).with_flags(flags);
                let types =
                    Vec::from_iter(ingredients.iter().map(|&part| module.constants[part].ty));
                self.operation(&inst.with_detail(detail).with_aux(aux), &types, &parts)?
            }
            _ => {
                let text = ferrocast_text::constant_to_string(module, constant);
                return unsupported(format!("the constant `{text:.60}`"));
            }
        })
    }

    fn zero(&mut self, kind: Kind) -> Lane {
        let zero = Lane::defined(Term::zero(kind.width()));
        match kind {
            Kind::Pointer { space, .. } => self.null(zero, space),
            _ => zero,
        }
    }
}
