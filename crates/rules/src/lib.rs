//! The peephole rules: their text, its parser, and the generator of their matchers.
//!
//! A rule is one line: `PATTERN => REPLACEMENT if CONDITION when PROFIT`. The last two are
//! optional. The replacement must refine the pattern wherever the condition holds; the profit test
//! may only decline, and takes no part in a proof.
//!
//! | notation | meaning |
//! |---|---|
//! | `x`, `C` | any value; a constant, whose lanes may differ |
//! | `add.nuw(x, y)` | an instruction with at least these flags; a comparison goes by its predicate |
//! | `add!(x, y)` | one that has no other use; like `when`, this only declines |
//! | `t@add(x, y)` | names the result |
//! | `trunc:x(y)` | the result has the type of `x` |
//! | `+ - * & \| ^ << >> ~`, `== != <u <=s ...`, `&& \|\| !` | the instructions, in infix form |
//! | `{a, b}`, `[c, d]` | one rule for each choice; braces advance together, and so do brackets |
//!
//! A term without values is worked out while matching, and is never poison: a shift by the width
//! or more shifts every bit out, and a division by zero gives zero. It may ask what the analyses
//! know of a value, with the operations of [`Typing::Fact`] and [`Typing::Test`].
//!
//! Rules apply lane by lane, to integers of [`WIDTHS`] and to `half`, `bfloat`, `float` and
//! `double`. A cast in a replacement may be between equal types, and then does nothing; if it
//! would go the wrong way, the rule does not apply. The operands of a commutative instruction
//! match in either order.

mod generate;
mod operations;
mod parse;
mod typing;

pub use generate::generate;
pub use operations::{Operation, Typing};
pub use parse::parse;

/// The integer widths at which rules apply.
pub const WIDTHS: [u32; 5] = [1, 8, 16, 32, 64];

/// The name and text of each file of rules. Of two rules that match, the earlier one wins.
pub const FILES: [(&str, &str); 6] = [
    ("arithmetic", include_str!("../rules/arithmetic.rules")),
    ("bits", include_str!("../rules/bits.rules")),
    ("casts", include_str!("../rules/casts.rules")),
    ("compare", include_str!("../rules/compare.rules")),
    ("float", include_str!("../rules/float.rules")),
    ("select", include_str!("../rules/select.rules")),
];

/// The type of a term's lanes. Variables are numbered within their rule.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Ty {
    Bool,
    /// 64 bits, for a number that nothing else gives a type.
    Word,
    Integer(usize),
    Float(usize),
}

#[derive(Clone, PartialEq, Debug)]
pub struct Application {
    pub operation: &'static Operation,
    pub flags: Vec<String>,
    pub has_one_use: bool,
    pub name: Option<String>,
    /// The variable whose type the result has.
    pub typed_as: Option<String>,
    pub arguments: Vec<Term>,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Kind {
    Value(String),
    Constant(String),
    /// Cut to the width of its type; `true` and `false` too.
    Integer(i64),
    Float(f64),
    Apply(Application),
}

#[derive(Clone, PartialEq, Debug)]
pub struct Term {
    pub kind: Kind,
    pub ty: Ty,
}

impl Term {
    /// Whether the term is worked out while matching, and not by instructions.
    pub fn is_constant(&self) -> bool {
        match &self.kind {
            Kind::Value(_) | Kind::Float(_) => false,
            Kind::Constant(_) | Kind::Integer(_) => true,
            Kind::Apply(application) => {
                matches!(
                    application.operation.typing,
                    Typing::Fact | Typing::Measure | Typing::Test
                ) || application.arguments.iter().all(Self::is_constant)
                    && !matches!(self.ty, Ty::Float(_))
            }
        }
    }

    /// This term and all those inside it, each before its arguments.
    pub fn walk(&self) -> Vec<&Self> {
        let mut all = vec![self];
        if let Kind::Apply(application) = &self.kind {
            all.extend(application.arguments.iter().flat_map(Self::walk));
        }
        all
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// The file and line.
    pub place: String,
    /// With the choices made.
    pub text: String,
    pub pattern: Term,
    pub replacement: Term,
    pub condition: Option<Term>,
    pub profit: Option<Term>,
}

/// Every rule of the optimizer.
pub fn all() -> Result<Vec<Rule>, String> {
    let files: Result<Vec<_>, _> = FILES.iter().map(|(name, text)| parse(name, text)).collect();
    Ok(files?.concat())
}
