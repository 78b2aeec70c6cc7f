//! Reads directives: variables, functions, and the declarations and labels of their bodies.

use crate::decode::{self, Scope, Symbol};
use crate::instruction::Passed;
use crate::lex::Tokens;
use crate::memory::{to_bytes, window};
use crate::program::{Function, Program, Variable};
use crate::types::{Space, Type};
use crate::{Error, Result};

const LARGEST_VARIABLE: u64 = 1 << 30;

struct Parser<'a> {
    tokens: Tokens<'a>,
    program: Program,
    scope: Scope<'a>,
}

struct Declaration<'a> {
    name: &'a str,
    element: Type,
    /// None for an array without a length.
    size: Option<u64>,
    align: u64,
}

pub fn module(text: &str) -> Result<Program> {
    let tokens = Tokens::new(text)?;
    let mut parser = Parser {
        tokens,
        program: Program::default(),
        scope: Scope::default(),
    };
    while !parser.tokens.peek().is_empty() {
        parser
            .directive()
            .map_err(|error| error.at(parser.tokens.line()))?;
    }
    parser.program.first_inexact_line = parser.scope.first_inexact_line;
    Ok(parser.program)
}

impl<'a> Parser<'a> {
    fn directive(&mut self) -> Result<()> {
        let external = self.tokens.eat(".extern");
        match self.tokens.take()? {
            ".version" | ".target" | ".file" => self.tokens.skip_line(),
            ".address_size" => self.tokens.expect("64")?,
            ".visible" | ".weak" | ".common" => {}
            ".section" => self.tokens.skip_past("}")?,
            ".pragma" => self.tokens.skip_past(";")?,
            ".entry" => self.function(true)?,
            ".func" => self.function(false)?,
            ".global" => self.variable(Space::Global, external)?,
            ".const" => self.variable(Space::Const, external)?,
            ".shared" => self.variable(Space::Shared, external)?,
            other => return Err(Error::unreadable(format!("unknown directive `{other}`"))),
        }
        Ok(())
    }

    fn declaration(&mut self) -> Result<Declaration<'a>> {
        let (mut element, mut align, mut count, mut pointee) = (None, None, 1, false);
        while self.tokens.peek().starts_with('.') {
            match &self.tokens.take()?[1..] {
                "align" if pointee => _ = self.tokens.integer()?,
                "align" => align = Some(self.tokens.integer()?),
                "ptr" => pointee = true,
                "global" | "shared" | "const" | "local" if pointee => {}
                "attribute" => self.tokens.skip_past(")")?,
                "v2" => count = 2,
                "v4" => count = 4,
                name => {
                    let ty = Type::parse(name).filter(|&ty| ty != Type::PRED);
                    element = Some(
                        ty.ok_or_else(|| Error::unreadable(format!("unknown type `.{name}`")))?,
                    );
                }
            }
        }
        let element = element.ok_or_else(|| Error::unreadable("a variable has no type"))?;
        let name = self.tokens.take()?;
        let align = align.unwrap_or(element.bytes() * count);
        let mut size = Some(element.bytes() * count);
        while self.tokens.eat("[") {
            if self.tokens.eat("]") {
                size = None;
            } else {
                let length = self.tokens.integer()?;
                size = size.map(|size| size.saturating_mul(length));
                self.tokens.expect("]")?;
            }
        }
        if !align.is_power_of_two() || align.max(size.unwrap_or(0)) > LARGEST_VARIABLE {
            return Err(Error::unreadable(format!(
                "`{name}` has a bad size or alignment"
            )));
        }
        Ok(Declaration {
            name,
            element,
            size,
            align,
        })
    }

    fn variable(&mut self, space: Space, external: bool) -> Result<()> {
        let Declaration {
            name,
            element,
            size,
            align,
        } = self.declaration()?;
        if external {
            let dynamic = space == Space::Shared;
            let symbol = if dynamic {
                Symbol::DynamicShared
            } else {
                Symbol::External
            };
            self.scope.declare(name, symbol);
            return self.tokens.expect(";");
        }
        let mut values = Vec::new();
        if self.tokens.eat("=") {
            while self.tokens.peek() != ";" {
                if !["{", "}", ","]
                    .iter()
                    .any(|punctuation| self.tokens.eat(punctuation))
                {
                    values.push(self.initial_value(element)?);
                }
            }
        }
        let needed = values.len() as u64 * element.bytes();
        let size = size.unwrap_or(needed);
        if needed > size {
            return Err(Error::unreadable(format!(
                "too many initial values for `{name}`"
            )));
        }
        let memory = &mut self.program.memory;
        let segment = match space {
            Space::Global => &mut memory.global,
            Space::Const => &mut memory.constant,
            _ => &mut memory.shared,
        };
        let address = segment.allocate(size, align);
        if space != Space::Shared {
            let bytes = segment.get(address, size).expect("it was just allocated");
            bytes.fill(0);
            for (chunk, value) in bytes.chunks_mut(element.bytes() as usize).zip(values) {
                to_bytes(value, chunk);
            }
        }
        self.scope.declare(name, Symbol::Fixed { space, address });
        self.tokens.expect(";")
    }

    /// A literal, an address, or `MASK(address)`, which picks a byte of an address.
    fn initial_value(&mut self, element: Type) -> Result<u64> {
        if !self.tokens.at_number() {
            return self.initial_address();
        }
        if self.tokens.peek_at(1) != "(" {
            return element.encode(self.tokens.literal()?);
        }
        let mask = self.tokens.integer()?;
        self.tokens.expect("(")?;
        let address = self.initial_address()?;
        self.tokens.expect(")")?;
        Ok((address & mask).unbounded_shr(mask.trailing_zeros()))
    }

    fn initial_address(&mut self) -> Result<u64> {
        let generic =
            self.tokens.peek_at(1) == "(" && self.tokens.eat("generic") && self.tokens.eat("(");
        let name = self.tokens.take()?;
        let Symbol::Fixed { space, address } = self.scope.lookup(name)? else {
            return Err(Error::unreadable(format!("`{name}` has no fixed address")));
        };
        if generic {
            self.tokens.expect(")")?;
        }
        let base = if generic { window(space) } else { 0 };
        Ok((base + address).wrapping_add(self.tokens.displacement()?))
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        self.scope.begin_function(is_kernel);
        self.scope.function.results = self.parameters()?;
        let name = self.tokens.take()?;
        let functions = &mut self.program.functions;
        let index = functions
            .iter()
            .position(|function| function.name == name)
            .unwrap_or_else(|| {
                functions.push(Function::default());
                functions.len() - 1
            });
        if functions[index].is_defined {
            return Err(Error::unreadable(format!("`{name}` is already defined")));
        }
        let address = Program::function_address(index);
        self.scope.declare_in_module(
            name,
            Symbol::Fixed {
                space: Space::Generic,
                address,
            },
        );
        self.scope.function.name = name.to_owned();
        self.scope.function.parameters = self.parameters()?;
        self.tuning_directives()?;
        if !self.tokens.eat(";") {
            self.body()?;
            self.scope.function.is_defined = true;
        }
        self.program.functions[index] = self.scope.end_function()?;
        Ok(())
    }

    fn parameters(&mut self) -> Result<Vec<Passed>> {
        let mut passed = Vec::new();
        if !self.tokens.eat("(") {
            return Ok(passed);
        }
        while !self.tokens.eat(")") {
            if self.tokens.eat(".reg") {
                let bits = self.register_width()?;
                passed.push(Passed::Cell(
                    self.scope.declare_register(self.tokens.take()?, bits),
                ));
            } else if self.scope.function.is_kernel {
                self.tokens.expect(".param")?;
                let Declaration {
                    name, size, align, ..
                } = self.declaration()?;
                let size = size.unwrap_or(0);
                let address = self.program.memory.parameters.allocate(size, align);
                self.scope.declare(
                    name,
                    Symbol::Fixed {
                        space: Space::Param,
                        address,
                    },
                );
                self.scope
                    .function
                    .kernel_parameters
                    .push(Variable { address, size });
            } else {
                self.tokens.expect(".param")?;
                passed.push(self.frame_variable(Space::Param)?);
            }
            if self.tokens.peek() != ")" {
                self.tokens.expect(",")?;
            }
        }
        Ok(passed)
    }

    fn frame_variable(&mut self, space: Space) -> Result<Passed> {
        let Declaration {
            name, size, align, ..
        } = self.declaration()?;
        let size = size.ok_or_else(|| Error::unreadable(format!("`{name}` has no length")))?;
        let function = &mut self.scope.function;
        let offset = function.frame.allocate(size, align);
        function.frame_align = function.frame_align.max(align);
        self.scope.declare(
            name,
            Symbol::Frame {
                space,
                offset,
                size,
            },
        );
        Ok(Passed::Frame { offset, size })
    }

    fn tuning_directives(&mut self) -> Result<()> {
        while self.tokens.peek().starts_with('.') {
            let directive = self.tokens.take()?;
            let mut numbers = [1; 3];
            for number in &mut numbers {
                if self.tokens.at_number() {
                    *number = self.tokens.integer()? as u32;
                    self.tokens.eat(",");
                }
            }
            match directive {
                ".reqntid" => self.scope.function.required_threads = Some(numbers),
                ".maxntid" => self.scope.function.most_threads = Some(numbers),
                ".minnctapersm" | ".maxnreg" | ".noreturn" | ".maxclusterrank"
                | ".explicitcluster" => {}
                ".reqnctapercluster" if numbers == [1; 3] => {}
                ".pragma" => self.tokens.skip_past(";")?,
                _ => {
                    return Err(Error::unreadable(format!(
                        "unknown directive `{directive}`"
                    )));
                }
            }
        }
        Ok(())
    }

    fn body(&mut self) -> Result<()> {
        self.tokens.expect("{")?;
        self.scope.open();
        let mut depth = 1;
        while depth > 0 {
            if self.tokens.eat("{") {
                self.scope.open();
                depth += 1;
            } else if self.tokens.eat("}") {
                self.scope.close()?;
                depth -= 1;
            } else if self.tokens.peek_at(1) == ":" {
                self.label()?;
            } else if self.tokens.peek().starts_with('.') {
                self.body_directive()?;
            } else {
                let instruction = decode::instruction(&mut self.tokens, &mut self.scope)?;
                self.scope.function.code.push(instruction);
            }
        }
        Ok(())
    }

    fn label(&mut self) -> Result<()> {
        let name = self.tokens.take()?;
        self.tokens.expect(":")?;
        if self.tokens.eat(".callprototype") || self.tokens.eat(".calltargets") {
            self.scope.declare(name, Symbol::Prototype);
            return self.tokens.skip_past(";");
        }
        if !self.tokens.eat(".branchtargets") {
            return self.scope.define_label(name);
        }
        let mut targets = vec![self.scope.use_label(self.tokens.take()?)];
        while self.tokens.eat(",") {
            targets.push(self.scope.use_label(self.tokens.take()?));
        }
        self.scope.define_table(name, targets)?;
        self.tokens.expect(";")
    }

    fn register_width(&mut self) -> Result<u32> {
        let name = self.tokens.take()?;
        let ty = name.strip_prefix('.').and_then(Type::parse);
        Ok(ty
            .ok_or_else(|| Error::unreadable(format!("unknown register type `{name}`")))?
            .width())
    }

    fn body_directive(&mut self) -> Result<()> {
        match self.tokens.take()? {
            ".loc" => {
                self.tokens.skip_line();
                return Ok(());
            }
            ".pragma" => return self.tokens.skip_past(";"),
            ".shared" => return self.variable(Space::Shared, false),
            ".local" => _ = self.frame_variable(Space::Local)?,
            ".param" => _ = self.frame_variable(Space::Param)?,
            ".reg" => {
                let bits = self.register_width()?;
                loop {
                    let name = self.tokens.take()?;
                    if self.tokens.eat("<") {
                        self.scope
                            .declare_range(name, bits, self.tokens.integer()?)?;
                        self.tokens.expect(">")?;
                    } else {
                        self.scope.declare_register(name, bits);
                    }
                    if !self.tokens.eat(",") {
                        break;
                    }
                }
            }
            other => return Err(Error::unreadable(format!("unknown directive `{other}`"))),
        }
        self.tokens.expect(";")
    }
}
