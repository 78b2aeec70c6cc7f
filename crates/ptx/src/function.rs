//! Prints one legalized function.
//!
//! Registers are untyped. An integer whose width PTX lacks, `i8` too, sits in the next register
//! of 32 or 64 bits; the bits above it hold anything until a use extends it. An instruction's own
//! register is written last, since a phi may have lent it one that is also an operand.

mod assembly;
mod calls;
mod control;
mod convert;
mod float;
mod integer;
mod lifetimes;
mod memory;
mod operand;
mod phis;
mod predicates;
mod tuples;
mod webs;

use crate::Chip;
use crate::nvvm::Template;
use crate::select::Form;
use crate::signature::{write_heading, write_launch_bounds};
use crate::text::Text;
use crate::unit::Unit;
use ferrocast_ir::{Block, Body, Diagnostic, GlobalId, Inst, Meta, Module, Op, Type, Value};
use ferrocast_target::Usage;
pub use float::float_suffix;
pub use memory::space_suffix;
pub use operand::Class;
use operand::{Operand, Register};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The intrinsics that have been looked up.
pub type Templates = FxHashMap<GlobalId, Arc<Template>>;

pub struct Written {
    pub pieces: [Text; 3],
    /// The globals that the text names.
    pub named: Vec<GlobalId>,
    /// The least PTX version that has all its instructions.
    pub version: u32,
    pub usage: Option<Usage>,
}

struct Writer<'a> {
    module: &'a mut Module,
    body: &'a Body,
    id: GlobalId,
    forms: &'a [Form],
    unit: &'a Unit,
    /// The unit's, with its version raised to what the function needs.
    chip: Chip,
    templates: &'a mut Templates,
    named: Vec<GlobalId>,
    plan: &'a phis::Plan,
    webs: &'a webs::Webs,
    out: Text,
    /// Declarations, and the constants that have to be in registers.
    prologue: Text,
    /// Where each value is; until it is defined, the register that it should get, if any.
    places: Vec<Option<Operand>>,
    /// Whether the bits above an odd-sized integer are known to be zero.
    is_clean: Vec<bool>,
    members: Vec<Operand>,
    constants: FxHashMap<(Class, Operand), Register>,
    /// The packed pair that was last taken apart in this block, and its halves.
    unpacked: Option<(Value, [Operand; 2])>,
    /// The first logic on each pair of predicates.
    joined_predicates: FxHashMap<[Register; 2], Op>,
    register_counts: [u32; 4],
    label_count: u32,
    stack_bytes: u64,
    /// Whether subnormal floats may be flushed, of 32 bits and of 16.
    flushes: [bool; 2],
    location: Meta,
    position: (u32, u32, u32),
    /// Why the instruction at hand cannot be compiled.
    refusal: Option<String>,
}

fn flushes_subnormals(module: &Module, id: GlobalId, keys: &[&str]) -> bool {
    let mode = keys.iter().find_map(|key| module.string_attribute(id, key));
    mode.is_some_and(|mode| mode.split(',').all(|part| part == "preserve-sign"))
}

pub fn write(
    module: &mut Module,
    (id, body): (GlobalId, &Body),
    forms: &[Form],
    unit: &Unit,
    templates: &mut Templates,
    measures: bool,
) -> Result<Written, Diagnostic> {
    let (mut heading, mut chip) = (Text::default(), unit.chip);
    write_heading(module, id, unit, &mut heading)?;
    if module[id].is_kernel() {
        write_launch_bounds(module, id, &mut chip, &mut heading)
            .map_err(|message| Diagnostic::new(module[id].origin, message))?;
    }
    let keys = ["denormal-fp-math-f32", "denormal-fp-math"];
    let plan = phis::Plan::new(body);
    let webs = webs::Webs::new(module, body, &plan);
    let mut writer = Writer {
        flushes: [&keys[..], &keys[1..]].map(|keys| flushes_subnormals(module, id, keys)),
        module,
        body,
        id,
        forms,
        unit,
        chip,
        templates,
        named: Vec::new(),
        plan: &plan,
        webs: &webs,
        out: Text(Vec::with_capacity(body.size() * 48)),
        prologue: Text::default(),
        places: vec![None; body.value_count()],
        is_clean: vec![false; body.value_count()],
        members: Vec::new(),
        constants: FxHashMap::default(),
        unpacked: None,
        joined_predicates: FxHashMap::default(),
        register_counts: webs.register_counts,
        label_count: body.blocks.len() as u32,
        stack_bytes: 0,
        location: Meta::NONE,
        position: (0, 0, 0),
        refusal: None,
    };
    writer.assign_phis()?;
    for &block in &plan.loops.layout {
        writer.block(block)?;
    }
    let usage = measures.then(|| writer.usage());
    heading.put("{\n");
    for (class, count) in Class::ALL
        .into_iter()
        .zip(writer.register_counts)
        .filter(|(_, count)| *count > 0)
    {
        heading
            .put("\t.reg ")
            .put(class.bits())
            .put(" ")
            .put(class.prefix())
            .put("<")
            .number(count)
            .put(">;\n");
    }
    writer.out.put("}\n\n");
    Ok(Written {
        pieces: [heading, writer.prologue, writer.out],
        named: writer.named,
        version: writer.chip.ptx,
        usage,
    })
}

impl Writer<'_> {
    fn block(&mut self, block: Block) -> Result<(), Diagnostic> {
        self.start_block(block);
        for &value in &self.body[block].insts {
            let inst = &self.body[value];
            if inst.location != self.location && inst.op != Op::Phi {
                self.locate(inst.location);
            }
            match inst.op.is_terminator() {
                true => self.terminator(block, value),
                false => self.instruction(block, value, inst),
            }
            self.check(value)?;
        }
        Ok(())
    }

    #[cold]
    fn usage(&self) -> Usage {
        let statements = |text: &Text| {
            let is_instruction = |line: &&[u8]| line.ends_with(b";") && !line.starts_with(b".");
            let lines = text.0.split(|&byte| byte == b'\n');
            lines.map(<[u8]>::trim_ascii).filter(is_instruction).count()
        };
        let [predicates, halves, words, pairs] = self.register_counts;
        Usage {
            function: self.module.symbols.text(self.module[self.id].name).into(),
            instructions: statements(&self.prologue) + statements(&self.out),
            registers: halves + words + 2 * pairs,
            predicates,
            stack_bytes: self.stack_bytes,
        }
    }

    fn check(&mut self, value: Value) -> Result<(), Diagnostic> {
        match self.refusal.take() {
            None => Ok(()),
            Some(message) => Err(Diagnostic::new(self.body[value].origin, message)),
        }
    }

    fn instruction(&mut self, block: Block, value: Value, inst: &Inst) {
        let operands = self.body.operands(value);
        match inst.op {
            Op::Phi => {}
            op if op.is_int_binary() => self.integer(value, inst, operands),
            op if op <= Op::FNeg => self.float(value, inst, operands),
            op if op.is_cast() => self.cast(value, inst, operands[0]),
            Op::GetElementPtr => self.address_step(value, inst, operands),
            Op::ICmp => self.compare_integers(value, inst, operands),
            Op::FCmp => self.compare_floats(value, inst, operands),
            Op::Select => self.select(value, operands),
            Op::Freeze => self.alias(value, operands[0]),
            Op::ExtractElement | Op::ExtractValue => self.extract(value, inst, operands),
            Op::InsertElement | Op::InsertValue => self.insert(value, inst, operands),
            Op::Alloca => self.alloca(block, value, inst),
            Op::Load | Op::Store => self.transfer(value, inst),
            Op::AtomicRmw | Op::CmpXchg => self.atomic(value, inst, operands),
            Op::Fence => self.fence(inst.access()),
            Op::Call => self.call(value, inst),
            op => self.refuse_operation(op),
        }
    }

    fn locate(&mut self, location: Meta) {
        self.location = location;
        if let Some(at) = self.module.metadata.as_location(location)
            && let Some(file) = self.unit.files.number(at.scope).map(|number| number + 1)
            && self.position != (file, at.line, at.column)
        {
            self.position = (file, at.line, at.column);
            self.out
                .put("\t.loc ")
                .number(file)
                .put(" ")
                .number(at.line)
                .put(" ")
                .number(at.column)
                .put("\n");
        }
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.module.type_of(self.body, value)
    }

    #[cold]
    fn refuse(&mut self, message: impl Into<String>) {
        self.refusal.get_or_insert_with(|| message.into());
    }

    fn refuse_operation(&mut self, op: Op) {
        self.refuse(format!("PTX has no `{}` of this kind", op.name()));
    }

    fn require(&mut self, what: &str, sm: u32, ptx: u32) {
        if let Err(message) = self.chip.require(what, sm, ptx) {
            self.refuse(message);
        }
    }

    /// Writes an instruction whose name is `parts` put together.
    #[inline]
    fn emit(&mut self, parts: &[&str], operands: &[Operand]) {
        self.out.put("\t");
        for part in parts {
            self.out.put(part);
        }
        self.finish_line(operands);
    }

    fn finish_line(&mut self, operands: &[Operand]) {
        for (at, &operand) in operands.iter().enumerate() {
            match at {
                0 => self.out.put(" "),
                _ => self.out.put(", "),
            };
            self.print(operand);
        }
        self.out.put(";\n");
    }

    /// Writes an instruction whose first operand is a new register, and gives that.
    fn compute(&mut self, class: Class, parts: &[&str], sources: &[Operand]) -> Operand {
        let result = self.fresh(class).into();
        self.emit_into(result, parts, sources);
        result
    }

    /// Writes the instruction that gives `value`.
    #[inline]
    fn define(&mut self, value: Value, parts: &[&str], sources: &[Operand]) {
        let result = self.result(value);
        self.emit_into(result, parts, sources);
    }

    #[inline]
    fn emit_into(&mut self, result: Operand, parts: &[&str], sources: &[Operand]) {
        let mut operands = [result; 4];
        operands[1..=sources.len()].copy_from_slice(sources);
        self.emit(parts, &operands[..=sources.len()]);
    }
}
