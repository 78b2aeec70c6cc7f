//! Turns the text of one instruction into its decoded form.
//!
//! Each instruction takes the suffixes and operands that it understands; anything left over is an
//! error. Registers must have the width that the instruction's type calls for.

mod arithmetic;
mod collective;
mod control;
mod data;
mod scope;

pub use scope::{Scope, Symbol};

use crate::instruction::{Address, Instruction, Op, Slot};
use crate::lex::Tokens;
use crate::program::Binding;
use crate::types::{Kind, Space, Type};
use crate::{Error, Result};
use smallvec::SmallVec;

struct Decoder<'a, 'p> {
    tokens: &'p mut Tokens<'a>,
    scope: &'p mut Scope<'a>,
    suffixes: SmallVec<[&'a str; 8]>,
    /// The first type suffix.
    ty: Option<Type>,
    outputs: SmallVec<[Slot; 4]>,
    inputs: SmallVec<[Slot; 4]>,
    /// Whether registers may be wider than the type, as in `ld`, `st` and `cvt`.
    allows_wider: bool,
}

pub fn instruction<'a>(tokens: &mut Tokens<'a>, scope: &mut Scope<'a>) -> Result<Instruction> {
    let mut decoder = Decoder {
        tokens,
        scope,
        suffixes: SmallVec::new(),
        ty: None,
        outputs: SmallVec::new(),
        inputs: SmallVec::new(),
        allows_wider: false,
    };
    let guard = if decoder.tokens.eat("@") {
        decoder.source(Type::PRED)?
    } else {
        Slot::TRUE
    };
    let mnemonic = decoder.tokens.take()?;
    let line = decoder.tokens.line();
    let op = decoder.operation(mnemonic);
    let op = op.map_err(|error| Error::unreadable(format!("`{mnemonic}`: {}", error.message)))?;
    let Decoder {
        ty,
        outputs,
        inputs,
        ..
    } = decoder;
    Ok(Instruction {
        op,
        ty: ty.unwrap_or(Type::B32),
        guard,
        outputs,
        inputs,
        line,
    })
}

fn unknown<T>() -> Result<T> {
    Err(Error::unreadable("unknown instruction"))
}

fn require(condition: bool, problem: &str) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Error::unreadable(problem))
    }
}

impl<'a> Decoder<'a, '_> {
    fn operation(&mut self, mnemonic: &'a str) -> Result<Op> {
        let mut parts = mnemonic.split('.');
        let name = parts.next().unwrap_or_default();
        self.suffixes.extend(parts);
        let op = match name {
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "alloca" | "stacksave"
            | "stackrestore" => self.control(name)?,
            "mov" | "ld" | "ldu" | "st" | "atom" | "red" | "cvta" | "isspacep" | "cp" | "fence"
            | "membar" | "prefetch" | "createpolicy" | "nanosleep" => self.data(name)?,
            "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "activemask" | "elect"
            | "ldmatrix" | "stmatrix" | "mma" | "wgmma" => self.collective(name)?,
            _ => self.arithmetic(name)?,
        };
        if let Some(suffix) = self.suffixes.first() {
            return Err(Error::unreadable(format!("unknown modifier `.{suffix}`")));
        }
        self.tokens.expect(";")?;
        Ok(op)
    }

    fn has(&mut self, suffix: &str) -> bool {
        let index = self.suffixes.iter().position(|&present| present == suffix);
        index.map(|index| self.suffixes.remove(index)).is_some()
    }

    fn needs(&mut self, suffix: &str) -> Result<()> {
        if self.has(suffix) {
            Ok(())
        } else {
            Err(Error::unreadable(format!("expected `.{suffix}`")))
        }
    }

    fn ignore(&mut self, suffixes: &[&str]) {
        self.suffixes.retain(|present| !suffixes.contains(present));
    }

    fn choice<T: Copy>(&mut self, options: &[(&str, T)]) -> Option<T> {
        options
            .iter()
            .find(|option| self.has(option.0))
            .map(|option| option.1)
    }

    fn one_of<T: Copy>(&mut self, options: &[(&str, T)]) -> Result<T> {
        self.choice(options)
            .ok_or_else(|| Error::unreadable("a modifier is missing or unknown"))
    }

    fn next_type(&mut self) -> Result<Type> {
        let mut types = self.suffixes.iter().enumerate();
        let found = types.find_map(|(index, suffix)| Some((index, Type::parse(suffix)?)));
        let (index, ty) = found.ok_or_else(|| Error::unreadable("a type is missing or unknown"))?;
        self.suffixes.remove(index);
        self.ty.get_or_insert(ty);
        Ok(ty)
    }

    /// Consumes the comma after an operand, unless the operand ends a list or the instruction.
    fn separator(&mut self) -> Result<()> {
        match self.tokens.peek() {
            ";" | "}" | ")" | "|" => Ok(()),
            _ => self.tokens.expect(","),
        }
    }

    fn has_operand(&self) -> bool {
        self.tokens.peek() != ";"
    }

    fn check_width(&self, name: &str, bits: u32, ty: Type) -> Result<()> {
        if bits == ty.width() || (self.allows_wider && bits > ty.width()) {
            return Ok(());
        }
        Err(Error::unreadable(format!(
            "`{name}` has {bits} bits, not {}",
            ty.width()
        )))
    }

    fn source(&mut self, ty: Type) -> Result<Slot> {
        if self.tokens.at_number() {
            return Ok(self.scope.constant(ty.encode(self.tokens.literal()?)?));
        }
        let negated = ty.kind == Kind::Predicate && self.tokens.eat("!");
        let name = self.tokens.take()?;
        match self.scope.lookup(name)? {
            Symbol::Register { slot, bits } => {
                self.check_width(name, bits, ty)?;
                Ok(if negated { slot.negated() } else { slot })
            }
            symbol => {
                let displacement = self.tokens.displacement()?;
                self.address_of(name, symbol, displacement)
            }
        }
    }

    fn address_of(&mut self, name: &str, symbol: Symbol, plus: u64) -> Result<Slot> {
        Ok(match symbol {
            Symbol::Fixed { address, .. } => self.scope.constant(address.wrapping_add(plus)),
            Symbol::Frame { offset, .. } => {
                self.scope.bind(Binding::Frame(offset.wrapping_add(plus)))
            }
            Symbol::DynamicShared => self.scope.bind(Binding::DynamicShared(plus)),
            _ => {
                return Err(Error::unreadable(format!(
                    "`{name}` has no address in this module"
                )));
            }
        })
    }

    fn input(&mut self, ty: Type) -> Result<()> {
        let slot = self.source(ty)?;
        self.inputs.push(slot);
        self.separator()
    }

    fn output(&mut self, ty: Type) -> Result<()> {
        let slot = match self.tokens.take()? {
            "_" => Slot::SINK,
            name => match self.scope.lookup(name)? {
                Symbol::Register { slot, bits } => {
                    self.check_width(name, bits, ty).map(|()| slot)?
                }
                _ => return Err(Error::unreadable(format!("`{name}` is not a register"))),
            },
        };
        self.outputs.push(slot);
        self.separator()
    }

    /// The optional predicate of `d|p`.
    fn second_output(&mut self) -> Result<()> {
        if self.tokens.eat("|") {
            return self.output(Type::PRED);
        }
        self.outputs.push(Slot::SINK);
        Ok(())
    }

    fn operands(&mut self, output: Type, inputs: &[Type]) -> Result<()> {
        self.output(output)?;
        inputs.iter().try_for_each(|&ty| self.input(ty))
    }

    /// `count` operands in braces, which are optional around one.
    fn list(
        &mut self,
        count: u32,
        ty: Type,
        each: fn(&mut Self, Type) -> Result<()>,
    ) -> Result<()> {
        if count == 1 && self.tokens.peek() != "{" {
            return each(self, ty);
        }
        self.tokens.expect("{")?;
        (0..count).try_for_each(|_| each(self, ty))?;
        self.tokens.expect("}")?;
        self.separator()
    }

    fn address(&mut self, mut space: Space) -> Result<Address> {
        self.tokens.expect("[")?;
        let (base, base_bits) = if self.tokens.at_number() {
            (self.scope.constant(self.tokens.integer()?), 64)
        } else {
            let name = self.tokens.take()?;
            match self.scope.lookup(name)? {
                Symbol::Register { slot, bits } => {
                    let narrow = bits == 32 && !matches!(space, Space::Generic | Space::Global);
                    require(bits == 64 || narrow, "an address register is too narrow")?;
                    if space == Space::Param && !self.scope.function.is_kernel {
                        space = Space::Local;
                    }
                    (slot, bits as u8)
                }
                symbol => {
                    space = space_of_access(symbol, space)?;
                    (self.address_of(name, symbol, 0)?, 64)
                }
            }
        };
        let offset = self.tokens.displacement()? as i64;
        require(
            i32::try_from(offset).is_ok(),
            "an address offset needs more than 32 bits",
        )?;
        self.tokens.expect("]")?;
        self.separator()?;
        Ok(Address {
            space,
            base,
            base_bits,
            offset,
        })
    }
}

/// Where a variable lives, given that an instruction for the space `stated` names it.
fn space_of_access(symbol: Symbol, stated: Space) -> Result<Space> {
    let (declared, actual) = match symbol {
        Symbol::Fixed { space, .. } => (space, space),
        Symbol::Frame { space, .. } => (space, Space::Local),
        Symbol::DynamicShared => (Space::Shared, Space::Shared),
        _ => (stated, stated),
    };
    require(
        stated == declared || stated == Space::Generic,
        "the variable is in another state space",
    )?;
    Ok(actual)
}
