//! Functions of one operation, before and after the back end has expanded it.

use super::{Failure, Outcome, check_pair, demand_proof, read};
use crate::compiler::{TRIPLE, print};
use ferrocast_analysis::Knowledge;
use ferrocast_ir::{Flags, IntPredicate, Module, RmwOp, Type};
use ferrocast_lower::{Machine, Operation};
use ferrocast_ptx::Chip;
use ferrocast_validate::{Checker, Settings, Verdict};

/// The oldest chip has the fewest instructions, and so the most expansions.
const CHIP: &str = "sm_52";

/// Enough for the loop of `frem` on any two doubles.
const MOST_ROUNDS: u32 = 256;

/// How the names start of the divisions that are written for [`Undivided`].
const LONG_DIVISION: &str = "long.";

const INTEGERS: [u32; 8] = [1, 8, 16, 20, 32, 64, 65, 128];
const FLOATS: [(&str, &str); 4] = [
    ("half", "f16"),
    ("bfloat", "bf16"),
    ("float", "f32"),
    ("double", "f64"),
];

pub struct Expansion {
    pub name: String,
    result: String,
    parameters: Vec<String>,
    instruction: String,
}

/// The chip without its dividers, so that long division is written at a width that a solver can
/// follow.
struct Undivided(Chip);

impl Machine for Undivided {
    fn supports(&self, module: &Module, operation: Operation, flags: Flags, ty: Type) -> bool {
        let divides = matches!(operation, Operation::Plain(op) if op.is_division());
        !divides && self.0.supports(module, operation, flags, ty)
    }

    fn converts(&self, from: Type, to: Type) -> bool {
        self.0.converts(from, to)
    }

    fn has_atomic(&self, operation: Option<RmwOp>, ty: Type) -> bool {
        self.0.has_atomic(operation, ty)
    }

    fn widest_access(&self) -> u64 {
        self.0.widest_access()
    }

    fn multiply_high(&self) -> &'static str {
        self.0.multiply_high()
    }
}

#[derive(Default)]
struct List(Vec<Expansion>);

impl List {
    /// The operands are `%a`, `%b` and `%c`.
    fn add(&mut self, name: String, result: &str, parameters: &[&str], instruction: String) {
        let parameters = parameters
            .iter()
            .zip('a'..)
            .map(|(ty, name)| format!("{ty} %{name}"));
        self.0.push(Expansion {
            name,
            result: result.to_owned(),
            parameters: parameters.collect(),
            instruction,
        });
    }

    fn call(&mut self, name: &str, result: &str, parameters: &[&str], last: &str) {
        let arguments = Vec::from_iter(
            parameters
                .iter()
                .zip('a'..)
                .map(|(ty, name)| format!("{ty} %{name}")),
        );
        let instruction = format!("call {result} @llvm.{name}({}{last})", arguments.join(", "));
        self.add(name.to_owned(), result, parameters, instruction);
    }

    fn cast(&mut self, op: &str, from: &str, to: &str) {
        self.add(
            format!("{op}.{from}.{to}"),
            to,
            &[from],
            format!("{op} {from} %a to {to}"),
        );
    }

    fn integers(&mut self, bits: u32) {
        let ty = &format!("i{bits}");
        for op in "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split(' ') {
            self.add(
                format!("{op}.{ty}"),
                ty,
                &[ty, ty],
                format!("{op} {ty} %a, %b"),
            );
        }
        for test in IntPredicate::ALL.iter().map(|predicate| predicate.name()) {
            self.add(
                format!("icmp.{test}.{ty}"),
                "i1",
                &[ty, ty],
                format!("icmp {test} {ty} %a, %b"),
            );
        }
        for other in INTEGERS
            .iter()
            .filter(|&&other| other < bits)
            .map(|other| format!("i{other}"))
        {
            self.cast("trunc", ty, &other);
            self.cast("zext", &other, ty);
            self.cast("sext", &other, ty);
        }
        for name in
            "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat".split(' ')
        {
            self.call(&format!("{name}.{ty}"), ty, &[ty, ty], "");
        }
        for name in "sadd uadd ssub usub smul umul".split(' ') {
            self.call(
                &format!("{name}.with.overflow.{ty}"),
                &format!("{{{ty}, i1}}"),
                &[ty, ty],
                "",
            );
        }
        for name in ["abs", "ctlz", "cttz"] {
            self.call(&format!("{name}.{ty}"), ty, &[ty], ", i1 false");
        }
        for name in ["ctpop", "bitreverse"]
            .into_iter()
            .chain(bits.is_multiple_of(16).then_some("bswap"))
        {
            self.call(&format!("{name}.{ty}"), ty, &[ty], "");
        }
        for (funnel, order) in [("fshl", "scmp"), ("fshr", "ucmp")] {
            self.call(&format!("{funnel}.{ty}"), ty, &[ty, ty, ty], "");
            self.call(&format!("{order}.i8.{ty}"), "i8", &[ty, ty], "");
        }
    }

    fn floats(&mut self, (ty, suffix): (&str, &str)) {
        self.add(format!("fneg.{suffix}"), ty, &[ty], format!("fneg {ty} %a"));
        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            self.add(
                format!("{op}.{suffix}"),
                ty,
                &[ty, ty],
                format!("{op} {ty} %a, %b"),
            );
        }
        for test in ["oeq", "olt", "ule", "une", "ord"] {
            self.add(
                format!("fcmp.{test}.{suffix}"),
                "i1",
                &[ty, ty],
                format!("fcmp {test} {ty} %a, %b"),
            );
        }
        for name in "fabs sqrt floor ceil trunc rint round".split(' ') {
            self.call(&format!("{name}.{suffix}"), ty, &[ty], "");
        }
        for name in "copysign minnum maxnum minimum maximum minimumnum maximumnum".split(' ') {
            self.call(&format!("{name}.{suffix}"), ty, &[ty, ty], "");
        }
        self.call(&format!("fma.{suffix}"), ty, &[ty, ty, ty], "");
        for class in 0..10 {
            self.call(
                &format!("is.fpclass.{suffix}"),
                "i1",
                &[ty],
                &format!(", i32 {}", 1 << class),
            );
            self.0.last_mut().expect("it was added").name += &format!(".{class}");
        }
        for integer in INTEGERS.map(|bits| format!("i{bits}")) {
            for sign in ["s", "u"] {
                self.cast(&format!("{sign}itofp"), &integer, ty);
                self.cast(&format!("fpto{sign}i"), ty, &integer);
                self.call(
                    &format!("fpto{sign}i.sat.{integer}.{suffix}"),
                    &integer,
                    &[ty],
                    "",
                );
            }
        }
    }
}

/// The operations, and the ends of names, that take a solver too long.
const ONLY_TESTED: [(&str, &str); 8] = [
    ("mul udiv sdiv urem srem smul umul fshl fshr", ".i65 .i128"),
    ("fadd fsub fmul fdiv fma sqrt", ".f16 .bf16"),
    ("frem", ".f16 .bf16 .f32 .f64"),
    (
        "sitofp uitofp",
        ".i65.half .i65.bfloat .i65.float .i65.double",
    ),
    (
        "sitofp uitofp",
        ".i128.half .i128.bfloat .i128.float .i128.double",
    ),
    (
        "fptosi fptoui",
        ".double.i65 .double.i128 .i65.f64 .i128.f64",
    ),
    ("fptosi", ".float.i65 .float.i128 .i65.f32 .i128.f32"),
    ("fptosi", ".bfloat.i128 .i128.bf16"),
];

pub fn all() -> Vec<Expansion> {
    let mut list = List::default();
    INTEGERS.into_iter().for_each(|bits| list.integers(bits));
    FLOATS.into_iter().for_each(|format| list.floats(format));
    for (at, (wide, _)) in FLOATS.iter().enumerate().skip(2) {
        for (narrow, _) in &FLOATS[..at] {
            list.cast("fptrunc", wide, narrow);
            list.cast("fpext", narrow, wide);
        }
    }
    for op in ["udiv", "sdiv", "urem", "srem"] {
        for ty in ["i2", "i5", "i7"] {
            let (name, instruction) = (
                format!("{LONG_DIVISION}{op}.{ty}"),
                format!("{op} {ty} %a, %b"),
            );
            list.add(name, ty, &[ty, ty], instruction);
        }
    }
    list.0
}

impl Expansion {
    pub fn is_only_tested(&self) -> bool {
        let operation = self.name.split('.').next();
        ONLY_TESTED.iter().any(|(operations, ends)| {
            operations.split(' ').any(|one| Some(one) == operation)
                && ends.split(' ').any(|end| self.name.ends_with(end))
        })
    }

    /// There is nothing to prove of an operation that the chip has.
    pub fn prove(&self, checker: &mut Checker) -> Outcome {
        let (result, mut parameters) = (&self.result, self.parameters.join(", "));
        // Tests run on bits, as the chip does.
        if self.is_only_tested() {
            parameters = parameters.replace(" %", " noundef %");
        }
        let function = |name| {
            format!(
                "define {result} @{name}({parameters}) {{\n  %r = {}\n  ret {result} %r\n}}\n",
                self.instruction
            )
        };
        let ir = format!(
            "target triple = \"{TRIPLE}\"\n{}{}",
            function("src"),
            function("tgt")
        );
        let mut module = read(&ir)?;
        let (id, knowledge) = (
            module.find_global("tgt").expect("it is defined"),
            Knowledge::new(&module),
        );
        let mut body = module.take_body(id).expect("it is defined");
        let before = Vec::from_iter(body.instructions());
        let chip = Chip::new(CHIP, "").expect("it is a chip");
        let machine: &dyn Machine = match self.name.starts_with(LONG_DIVISION) {
            true => &Undivided(chip),
            false => &chip,
        };
        if let Err(error) = ferrocast_lower::legalize(&mut module, &mut body, &knowledge, machine) {
            return Err(Failure {
                why: format!("REFUSED: {error}"),
                ir,
            });
        }
        if body.instructions().eq(before) {
            return Ok(0);
        }
        module.put_body(id, body);
        // In a register, `undef` has become some fixed bits.
        checker.settings.undef_inputs = false;
        if self.is_only_tested() {
            let settings = Settings {
                solver: None,
                unroll: MOST_ROUNDS,
                ..checker.settings.clone()
            };
            return match check_pair(&mut Checker::new(settings), &module) {
                // Any other reason means that nothing was run.
                Verdict::Undecided(reason) if reason.contains("needs an SMT solver") => Ok(1),
                verdict => demand_proof(verdict, CHIP, || print(&module)).map(|()| 1),
            };
        }
        demand_proof(check_pair(checker, &module), CHIP, || print(&module)).map(|()| 1)
    }
}
