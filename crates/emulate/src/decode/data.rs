//! Decodes moves and the instructions that touch memory.

use super::{Decoder, Symbol, require, space_of_access, unknown};
use crate::Result;
use crate::instruction::{AtomicOp, Logic, Op, Slot};
use crate::types::{Kind, Space, Type};

const ORDERS: [&str; 7] = [
    "weak", "relaxed", "acquire", "release", "acq_rel", "sc", "volatile",
];
const SCOPES: [&str; 5] = ["cta", "cluster", "gpu", "gl", "sys"];
const CACHE_OPERATORS: [&str; 8] = ["ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc"];

pub(super) const REDUCTIONS: [(&str, AtomicOp); 10] = [
    ("add", AtomicOp::Add),
    ("min", AtomicOp::Min),
    ("max", AtomicOp::Max),
    ("and", AtomicOp::Logic(Logic::And)),
    ("or", AtomicOp::Logic(Logic::Or)),
    ("xor", AtomicOp::Logic(Logic::Xor)),
    ("inc", AtomicOp::Increment),
    ("dec", AtomicOp::Decrement),
    ("exch", AtomicOp::Exchange),
    ("cas", AtomicOp::CompareExchange),
];

impl Decoder<'_, '_> {
    pub(super) fn data(&mut self, name: &str) -> Result<Op> {
        match name {
            "mov" => self.move_or_pack(),
            "ld" | "ldu" | "st" => self.load_or_store(name == "st"),
            "atom" | "red" => self.atomic(name == "atom"),
            "cp" => self.copy(),
            "cvta" => self.address_conversion(),
            "isspacep" => {
                self.operands(Type::PRED, &[Type::B64])?;
                self.one_of(&Space::NAMES).map(Op::IsInSpace)
            }
            "fence" | "membar" => {
                self.ignore_ordering();
                self.ignore(&[
                    "proxy",
                    "async",
                    "alias",
                    "global",
                    "shared::cta",
                    "shared::cluster",
                ]);
                Ok(Op::Nothing)
            }
            "prefetch" => {
                self.ignore_cache_hints();
                let space = self.space();
                self.address(space).map(|_| Op::Nothing)
            }
            "nanosleep" => {
                let ty = self.next_type()?;
                self.input(ty).map(|()| Op::Nothing)
            }
            "createpolicy" => {
                // A policy is opaque and only steers the cache, so any value serves.
                self.needs("fractional")?;
                self.ignore_cache_hints();
                let ty = self.next_type()?;
                self.output(ty)?;
                if self.has_operand() {
                    self.tokens.literal()?;
                }
                self.inputs.push(Slot::ZERO);
                Ok(Op::Move)
            }
            _ => unknown(),
        }
    }

    pub(super) fn space(&mut self) -> Space {
        self.choice(&Space::NAMES).unwrap_or(Space::Generic)
    }

    fn ignore_ordering(&mut self) {
        self.ignore(&ORDERS);
        self.ignore(&SCOPES);
    }

    /// Returns whether a cache policy operand follows the others.
    fn ignore_cache_hints(&mut self) -> bool {
        let has_policy = self.has("L2::cache_hint");
        self.ignore(&CACHE_OPERATORS);
        self.suffixes
            .retain(|suffix| !suffix.starts_with("L1") && !suffix.starts_with("L2"));
        has_policy
    }

    fn skip_policy(&mut self, has_policy: bool) -> Result<()> {
        if has_policy {
            self.source(Type::B64).map(drop)
        } else {
            Ok(())
        }
    }

    fn vector_length(&mut self) -> u32 {
        self.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    fn move_or_pack(&mut self) -> Result<Op> {
        let ty = self.next_type()?;
        let unpacks = self.tokens.peek() == "{";
        if !unpacks {
            self.output(ty)?;
            if self.tokens.peek() != "{" {
                return self.input(ty).map(|()| Op::Move);
            }
        }
        let ahead = (0..).map(|ahead| self.tokens.peek_at(ahead));
        let commas = ahead
            .take_while(|&token| token != "}" && !token.is_empty())
            .filter(|&t| t == ",");
        let count = commas.count() as u32 + 1;
        require(
            ty.kind == Kind::Bits && matches!(count, 1 | 2 | 4),
            "no such packing",
        )?;
        let piece = Type::scalar(Kind::Bits, ty.bits / count);
        self.ty = Some(piece);
        if unpacks {
            self.list(count, piece, Self::output)?;
            self.input(ty).map(|()| Op::Unpack)
        } else {
            self.list(count, piece, Self::input).map(|()| Op::Pack)
        }
    }

    fn load_or_store(&mut self, stores: bool) -> Result<Op> {
        let polls = self
            .suffixes
            .iter()
            .any(|suffix| ORDERS[1..].contains(suffix));
        self.ignore_ordering();
        let has_policy = self.ignore_cache_hints();
        let (space, count, ty) = (self.space(), self.vector_length(), self.next_type()?);
        require(ty != Type::PRED, "predicates cannot be in memory")?;
        self.allows_wider = true;
        let op = if stores {
            let to = self.address(space)?;
            self.list(count, ty, Self::input)?;
            Op::Store(to)
        } else {
            self.list(count, ty, Self::output)?;
            Op::Load {
                from: self.address(space)?,
                polls,
            }
        };
        self.skip_policy(has_policy).map(|()| op)
    }

    fn atomic(&mut self, returns: bool) -> Result<Op> {
        self.ignore_ordering();
        self.ignore(&["noftz"]);
        let has_policy = self.ignore_cache_hints();
        let (space, count, ty) = (self.space(), self.vector_length(), self.next_type()?);
        let op = self.one_of(&REDUCTIONS)?;
        let numeric = matches!(op, AtomicOp::Add | AtomicOp::Min | AtomicOp::Max);
        require(
            ty.bits >= 16 && (numeric || ty.format().is_none()),
            "no such atomic operation",
        )?;
        if returns {
            self.list(count, ty, Self::output)?;
        } else {
            self.outputs.extend((0..count).map(|_| Slot::SINK));
        }
        let address = self.address(space)?;
        self.list(count, ty, Self::input)?;
        if op == AtomicOp::CompareExchange {
            self.input(ty)?;
        }
        self.skip_policy(has_policy)
            .map(|()| Op::Atomic(op, address))
    }

    fn copy(&mut self) -> Result<Op> {
        self.needs("async")?;
        require(!self.has("bulk"), "bulk and tensor copies are not emulated")?;
        if self.has("commit_group") {
            return Ok(Op::CommitCopies);
        }
        if self.has("wait_all") {
            return Ok(Op::WaitForCopies { commit: true });
        }
        if self.has("wait_group") {
            return self
                .input(Type::B32)
                .map(|()| Op::WaitForCopies { commit: false });
        }
        let has_policy = self.ignore_cache_hints();
        self.needs("global")?;
        self.one_of(&Space::NAMES[1..3])?;
        let (to, from) = (self.address(Space::Shared)?, self.address(Space::Global)?);
        self.input(Type::B32)?;
        if self.has_operand() && !(has_policy && self.tokens.peek_at(1) == ";") {
            self.input(Type::B32)?;
        } else {
            self.inputs.push(self.inputs[0]);
        }
        self.skip_policy(has_policy)
            .map(|()| Op::CopyAsync { to, from })
    }

    fn address_conversion(&mut self) -> Result<Op> {
        let (to_space, mut space, ty) = (
            self.has("to"),
            self.one_of(&Space::NAMES)?,
            self.next_type()?,
        );
        require(ty.bits == 64, "generic addresses have 64 bits")?;
        self.output(ty)?;
        if !self.tokens.at_number() {
            let symbol = self.scope.lookup(self.tokens.peek())?;
            if !matches!(symbol, Symbol::Register { .. }) {
                space = space_of_access(symbol, space)?;
            }
        }
        self.input(ty)?;
        Ok(if to_space {
            Op::FromGeneric(space)
        } else {
            Op::ToGeneric(space)
        })
    }
}
