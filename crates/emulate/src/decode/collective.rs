//! Decodes the instructions that threads execute together.

use super::data::REDUCTIONS;
use super::{Decoder, require, unknown};
use crate::instruction::{Barrier, Op, Shuffle, Slot, WarpOp};
use crate::matrix::{Product, Source};
use crate::types::Type;
use crate::{Error, Result};

const SHUFFLES: [(&str, Shuffle); 4] = [
    ("up", Shuffle::Up),
    ("down", Shuffle::Down),
    ("bfly", Shuffle::Butterfly),
    ("idx", Shuffle::Index),
];
const VOTES: [(&str, WarpOp); 4] = [
    ("all", WarpOp::All),
    ("any", WarpOp::Any),
    ("uni", WarpOp::Uniform),
    ("ballot", WarpOp::Ballot),
];

impl Decoder<'_, '_> {
    pub(super) fn collective(&mut self, name: &str) -> Result<Op> {
        let word = Type::B32;
        let op = match name {
            "bar" if self.has("warp") => WarpOp::Sync,
            "bar" | "barrier" => return self.barrier(),
            "ldmatrix" | "stmatrix" | "mma" | "wgmma" | "activemask" => {
                return self.whole_warp(name);
            }
            "shfl" => {
                self.needs("b32")?;
                self.output(word)?;
                self.second_output()?;
                (0..3).try_for_each(|_| self.input(word))?;
                WarpOp::Shuffle(self.one_of(&SHUFFLES)?)
            }
            "vote" => {
                let ty = self.next_type()?;
                self.operands(ty, &[Type::PRED])?;
                self.one_of(&VOTES)?
            }
            "match" => {
                let ty = self.next_type()?;
                self.output(word)?;
                self.second_output()?;
                self.input(ty)?;
                self.one_of(&[("any", WarpOp::MatchAny), ("all", WarpOp::MatchAll)])?
            }
            "redux" => {
                let ty = self.next_type()?;
                self.operands(ty, &[ty])?;
                WarpOp::Reduce(self.one_of(&REDUCTIONS[..6])?)
            }
            "elect" => {
                self.output(word)?;
                self.second_output()?;
                WarpOp::Elect
            }
            _ => return unknown(),
        };
        self.needs("sync")?;
        self.input(word).map(|()| Op::Warp(op))
    }

    fn barrier(&mut self) -> Result<Op> {
        self.ignore(&["cta", "aligned"]);
        let reduces = self.has("red");
        let kind = if reduces {
            let ty = self.next_type()?;
            self.output(ty)?;
            self.one_of(&[
                ("popc", Barrier::Count),
                ("and", Barrier::All),
                ("or", Barrier::Any),
            ])?
        } else {
            self.one_of(&[("sync", Barrier::Sync), ("arrive", Barrier::Arrive)])?
        };
        self.input(Type::B32)?;
        if if reduces {
            self.tokens.peek_at(1) == ","
        } else {
            self.has_operand()
        } {
            self.input(Type::B32)?;
        } else {
            self.inputs.push(Slot::ZERO);
        }
        if reduces {
            self.input(Type::PRED)?;
        }
        Ok(Op::Barrier(kind))
    }

    fn whole_warp(&mut self, name: &str) -> Result<Op> {
        self.ignore(&["sync", "aligned"]);
        let op = match name {
            "activemask" => {
                self.needs("b32")?;
                self.output(Type::B32).map(|()| WarpOp::ActiveMask)?
            }
            "mma" => WarpOp::Product(self.warp_product()?),
            "wgmma" if self.has("mma_async") => WarpOp::Product(self.warpgroup_product()?),
            // Products finish at once, which leaves nothing to wait for.
            "wgmma" if self.has("fence") || self.has("commit_group") => WarpOp::Sync,
            "wgmma" => {
                self.needs("wait_group")?;
                self.tokens.integer().map(|_| WarpOp::Sync)?
            }
            _ => self.matrix_transfer(name == "ldmatrix")?,
        };
        self.inputs.push(self.scope.constant(u64::MAX));
        Ok(Op::Warp(op))
    }

    fn matrix_transfer(&mut self, loads: bool) -> Result<WarpOp> {
        self.needs("m8n8")?;
        self.needs("b16")?;
        let count = self.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let (space, transposed) = (self.space(), self.has("trans"));
        if loads {
            self.list(count, Type::B32, Self::output)?;
            return Ok(WarpOp::LoadMatrix {
                from: self.address(space)?,
                transposed,
            });
        }
        let to = self.address(space)?;
        self.list(count, Type::B32, Self::input)?;
        Ok(WarpOp::StoreMatrix { to, transposed })
    }

    /// Reads a shape such as `m16n8k16`, and the types of the result and of both factors.
    fn product(&mut self) -> Result<Product> {
        let shape = self
            .suffixes
            .iter()
            .enumerate()
            .find_map(|(index, suffix)| {
                let (m, rest) = suffix.strip_prefix('m')?.split_once('n')?;
                let (n, k) = rest.split_once('k')?;
                Some((index, m.parse().ok()?, n.parse().ok()?, k.parse().ok()?))
            });
        let (index, rows, columns, depth) = shape.ok_or_else(|| Error::unreadable("no shape"))?;
        self.suffixes.remove(index);
        self.next_type()?;
        let factors = [self.next_type()?, self.next_type()?];
        let (saturate, sources) = (self.has("satfinite"), [Source::Registers; 2]);
        Ok(Product {
            rows,
            columns,
            depth,
            factors,
            sources,
            saturate,
        })
    }

    fn fragment(
        &mut self,
        elements: u16,
        ty: Type,
        each: fn(&mut Self, Type) -> Result<()>,
    ) -> Result<()> {
        let register = if ty.bits == 64 { Type::B64 } else { Type::B32 };
        let bits = u32::from(elements) * ty.bits / 32;
        require(
            bits >= register.bits && bits.is_multiple_of(register.bits),
            "this shape is not emulated",
        )?;
        self.list(bits / register.bits, register, each)
    }

    /// The inputs are the fragments of A, B and C.
    fn warp_product(&mut self) -> Result<Product> {
        require(
            self.suffixes
                .iter()
                .filter(|&&s| s == "row" || s == "col")
                .eq(&["row", "col"]),
            "layout",
        )?;
        self.ignore(&["row", "col"]);
        let product = self.product()?;
        let Product {
            rows,
            columns,
            depth,
            factors: [a, b],
            ..
        } = product;
        let sum = self.next_type()?;
        let known = matches!((rows, columns, a.bits), (16, 8, _) | (8, 8, 8 | 64)) && depth <= 64;
        require(known && Some(sum) == self.ty, "this shape is not emulated")?;
        self.fragment(rows * columns, sum, Self::output)?;
        self.fragment(rows * depth, a, Self::input)?;
        self.fragment(columns * depth, b, Self::input)?;
        self.fragment(rows * columns, sum, Self::input)
            .map(|()| product)
    }

    /// The inputs are the fragment or descriptor of A, the descriptor of B, and whether to add.
    fn warpgroup_product(&mut self) -> Result<Product> {
        let mut product = self.product()?;
        let Product {
            rows,
            columns,
            depth,
            factors: [a, _],
            ..
        } = product;
        require(
            rows == 64 && columns <= 256 && u32::from(depth) * a.bits == 256,
            "no such shape",
        )?;
        product.rows = 16;
        self.fragment(16 * columns, self.ty.unwrap_or(Type::B32), Self::output)?;
        let in_registers = self.tokens.peek() == "{";
        if in_registers {
            self.fragment(16 * depth, a, Self::input)
        } else {
            self.input(Type::B64)
        }?;
        self.input(Type::B64)?;
        self.input(Type::PRED)?;
        let mut immediates = Vec::new();
        while self.has_operand() {
            immediates.push(self.tokens.integer()?);
            self.separator()?;
        }
        let (scales, transposes) = immediates.split_at(immediates.len().min(2));
        require(
            scales.iter().all(|&scale| scale == 1),
            "negated factors are not emulated",
        )?;
        let shared = |flag: Option<&u64>| Source::Shared {
            transposed: flag == Some(&1),
        };
        let first = if in_registers {
            Source::Registers
        } else {
            shared(transposes.first())
        };
        product.sources = [first, shared(transposes.last())];
        Ok(product)
    }
}
