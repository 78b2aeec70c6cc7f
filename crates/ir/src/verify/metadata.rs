//! Metadata that has a meaning: attachments and module flags. Debug info is taken as it comes.

use rustc_hash::FxHashSet;

use super::{Check, Verifier};
use crate::{
    Body, ConstKind, Global, Inst, Meta, MetaKind, NamedMetadata, Op, RecordKind, Shape, Type,
    Value, sign_extend,
};

impl Verifier<'_> {
    /// Checks the constants in everything that `root` refers to.
    #[inline(always)]
    pub(super) fn node(&mut self, root: Meta) -> Check {
        if self.seen_nodes[root.index()] {
            Ok(())
        } else {
            self.new_node(root)
        }
    }

    fn new_node(&mut self, root: Meta) -> Check {
        let pool = &self.module.metadata;
        self.seen_nodes[root.index()] = true;
        self.unchecked_nodes.push(root);
        while let Some(node) = self.unchecked_nodes.pop() {
            if let Shape::Const(constant) = pool.shape(node) {
                // Metadata may name an intrinsic, and a global that has since been removed.
                if self.module.as_global(constant.into()).is_none() {
                    self.constant(constant)?;
                }
            }
            for &operand in pool.operands(node) {
                if !std::mem::replace(&mut self.seen_nodes[operand.index()], true) {
                    self.unchecked_nodes.push(operand);
                }
            }
        }
        Ok(())
    }

    fn number(&self, meta: Meta) -> Option<u128> {
        self.module
            .as_int(self.module.metadata.as_const(meta)?.into())
    }

    fn constant_type(&self, meta: Meta) -> Option<Type> {
        Some(self.module.constants[self.module.metadata.as_const(meta)?].ty)
    }

    fn text(&self, meta: Meta) -> Option<&[u8]> {
        Some(&self.module.symbols[self.module.metadata.as_string(meta)?])
    }

    /// Whether a debug record has the operands that its kind calls for.
    pub(super) fn is_debug_record(&self, inst: &Inst, operands: &[Value]) -> bool {
        let (kind, pool) = (inst.record_kind(), &self.module.metadata);
        let Some((fixed, values)) = operands.split_at_checked(kind.fixed_operands()) else {
            return false;
        };
        let is_node = |operand: &Value| operand.as_meta().is_some_and(|node| pool.is_node(node));
        let fits = |(index, operand)| index == RecordKind::ADDRESS || is_node(operand);
        let has_values = match kind {
            RecordKind::Label => values.is_empty(),
            _ if inst.has_argument_list() => values.iter().all(|v| v.as_meta().is_none()),
            _ => values.len() == 1,
        };
        has_values && pool.is_node(inst.location) && fixed.iter().enumerate().all(fits)
    }

    pub(super) fn global_attachments(&mut self, global: &Global) -> Check {
        let pool = &self.module.metadata;
        for &(kind, node) in pool.attachments(global.attachments) {
            self.node(node)?;
            let fits = match (kind, pool.operands(node)) {
                _ if !pool.is_node(node) => false,
                (MetaKind::ASSOCIATED, &[only]) => self
                    .constant_type(only)
                    .is_some_and(|ty| self.is_pointer(ty)),
                (MetaKind::KCFI_TYPE, &[only]) => {
                    self.constant_type(only) == Some(Type::I32) && self.number(only).is_some()
                }
                (MetaKind::ASSOCIATED | MetaKind::KCFI_TYPE, _) => false,
                (MetaKind::PROF, operands) if global.function().is_some() => {
                    !global.is_declaration()
                        && operands.len() >= 2
                        && self.text(operands[0]).is_some()
                }
                _ => true,
            };
            require!(
                fits,
                "`!{}` is malformed, or cannot be attached here",
                pool.kind_name(kind).escape_ascii()
            );
        }
        Ok(())
    }

    pub(super) fn instruction_attachments(&mut self, body: &Body, value: Value) -> Check {
        let (pool, inst) = (&self.module.metadata, &body[value]);
        let loads_pointer = inst.op == Op::Load && self.is_pointer(inst.ty);
        for &(kind, node) in pool.attachments(inst.attachments) {
            self.node(node)?;
            let operands = pool.operands(node);
            let only_size = || match *operands {
                [only] if self.constant_type(only) == Some(Type::I64) => self.number(only),
                _ => None,
            };
            let fits = match kind {
                _ if !pool.is_node(node) => false,
                MetaKind::RANGE => {
                    (inst.op == Op::Load || inst.op.is_call())
                        && self.is_range_list(operands, self.types.scalar(inst.ty))
                }
                MetaKind::NOALIAS_ADDRSPACE => {
                    ((Op::Load..=Op::CmpXchg).contains(&inst.op) || inst.op == Op::Call)
                        && self.is_range_list(operands, Type::I32)
                }
                MetaKind::NONNULL => loads_pointer && operands.is_empty(),
                MetaKind::ALIGN => {
                    loads_pointer
                        && only_size()
                            .is_some_and(|bytes| bytes.is_power_of_two() && bytes <= 1 << 32)
                }
                MetaKind::DEREFERENCEABLE | MetaKind::DEREFERENCEABLE_OR_NULL => {
                    (loads_pointer || inst.op == Op::IntToPtr) && only_size().is_some()
                }
                MetaKind::FPMATH => {
                    self.types.takes_fast_math(inst.ty)
                        && matches!(*operands, [only] if self.is_accuracy(only))
                }
                MetaKind::INVARIANT_GROUP => matches!(inst.op, Op::Load | Op::Store),
                MetaKind::ALIAS_SCOPE | MetaKind::NOALIAS => {
                    operands.iter().all(|&scope| self.is_alias_scope(scope))
                }
                MetaKind::ACCESS_GROUP => {
                    let is_group =
                        |&node: &Meta| pool.is_distinct(node) && pool.operands(node).is_empty();
                    is_group(&node) || operands.iter().all(is_group)
                }
                MetaKind::ANNOTATION => {
                    !operands.is_empty()
                        && operands.iter().all(|&note| pool.as_const(note).is_none())
                }
                MetaKind::PROF => self.is_profile(body, value, operands),
                _ => true,
            };
            require!(
                fits,
                "`!{}` is malformed, or cannot be attached here",
                pool.kind_name(kind).escape_ascii()
            );
        }
        Ok(())
    }

    fn is_accuracy(&self, meta: Meta) -> bool {
        let constant = self
            .module
            .metadata
            .as_const(meta)
            .map(|c| self.module.constants[c]);
        constant.is_some_and(|constant| {
            constant.ty == Type::FLOAT && matches!(constant.kind, ConstKind::Float(1..0x7f80_0000))
        })
    }

    fn is_alias_scope(&self, scope: Meta) -> bool {
        let pool = &self.module.metadata;
        let is_named = |node: Meta, name: Meta| name == node || self.text(name).is_some();
        let is_described =
            |rest: &[Meta]| rest.len() <= 1 && rest.iter().all(|&text| self.text(text).is_some());
        match *pool.operands(scope) {
            [name, domain, ref rest @ ..] if is_named(scope, name) && is_described(rest) => {
                matches!(*pool.operands(domain), [name, ref rest @ ..] if is_named(domain, name) && is_described(rest))
            }
            _ => false,
        }
    }

    /// Whether `bounds` are half-open intervals of `ty`, in signed order and apart.
    fn is_range_list(&self, bounds: &[Meta], ty: Type) -> bool {
        let Some(bits) = self.types.int_bits(ty) else {
            return false;
        };
        let is_bound = |&bound: &Meta| {
            let constant = self.module.metadata.as_const(bound);
            self.constant_type(bound) == Some(ty)
                && constant.is_some_and(|c| self.is_integer_constant(c.into()))
        };
        if bounds.is_empty() || bounds.len() % 2 == 1 || !bounds.iter().all(is_bound) {
            return false;
        }
        if bounds.len() == 2 || bits > 128 {
            return bounds.chunks(2).all(|pair| pair[0] != pair[1]);
        }
        let signed = |&bound: &Meta| sign_extend(self.number(bound).unwrap_or(0), bits);
        let mut all: Vec<i128> = bounds.iter().map(signed).collect();
        // Only the last interval may wrap around.
        if all[all.len() - 1] < all[0] {
            all.rotate_right(1);
        }
        all.is_sorted_by(|earlier, later| earlier < later)
    }

    fn is_profile(&self, body: &Body, value: Value, operands: &[Meta]) -> bool {
        let Some((name, rest)) = operands
            .split_first()
            .and_then(|(&name, rest)| Some((self.text(name)?, rest)))
        else {
            return false;
        };
        if name != b"branch_weights" {
            return true;
        }
        let weights = match rest {
            [origin, weights @ ..] if self.text(*origin).is_some() => weights,
            _ => rest,
        };
        let targets = body
            .operands(value)
            .iter()
            .filter(|operand| operand.as_block().is_some());
        let fits = match body[value].op {
            Op::Call => weights.len() == 1,
            Op::Select => weights.len() == 2,
            Op::Invoke => matches!(weights.len(), 1 | 2),
            op => op.is_terminator() && weights.len() == targets.count(),
        };
        fits && weights.iter().all(|&weight| self.number(weight).is_some())
    }

    pub(super) fn named_list(&mut self, list: &NamedMetadata) -> Check {
        let pool = &self.module.metadata;
        for &node in &list.operands {
            require!(pool.is_node(node), "a named list holds only nodes");
            self.node(node)?;
        }
        match &*list.name {
            b"llvm.module.flags" => self.module_flags(&list.operands)?,
            b"llvm.ident" | b"llvm.commandline" => {
                let is_text = |&node: &Meta| matches!(*pool.operands(node), [only] if self.text(only).is_some());
                require!(
                    list.operands.iter().all(is_text),
                    "each entry must hold one string"
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn module_flags(&self, flags: &[Meta]) -> Check {
        let pool = &self.module.metadata;
        let mut keys = FxHashSet::default();
        for &flag in flags {
            let parts = match *pool.operands(flag) {
                [merging, key, value] => self
                    .number(merging)
                    .zip(self.text(key))
                    .map(|parts| (parts, value)),
                _ => None,
            };
            let Some(((merging, key), value)) = parts else {
                return Err("a module flag is a number, a string and a value".into());
            };
            let name = key.escape_ascii();
            let fits = match merging {
                1 | 2 | 4 => true,
                3 => matches!(*pool.operands(value), [key, _] if self.text(key).is_some()),
                5 | 6 => pool.is_node(value),
                7 | 8 => self.number(value).is_some(),
                _ => false,
            };
            require!(
                fits,
                "the flag \"{name}\" cannot be merged in the way that it states"
            );
            require!(
                merging == 3 || keys.insert(key),
                "the flag \"{name}\" is set twice"
            );
            require!(
                !matches!(key, b"wchar_size" | b"SemanticInterposition")
                    || self.number(value).is_some(),
                "the flag \"{name}\" must be an integer"
            );
        }
        Ok(())
    }
}
