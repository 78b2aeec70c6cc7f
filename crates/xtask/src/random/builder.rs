//! Writes one function in SSA form, and knows which values dominate the place being written.

use super::calls::Family;
use super::memory::{Pointer, pointer_type};
use super::{REGION, Style};
use crate::types::{Ty, pick};
use fastrand::Rng;
use std::collections::HashSet;
use std::fmt::{Display, Write};

pub type Label = usize;

pub struct Builder {
    pub rng: Rng,
    pub style: Style,
    pub families: Vec<Family>,
    /// The first region of the output is scratch memory, and observed values follow it.
    pub output_size: usize,
    pub function: Function,
}

#[derive(Default)]
pub struct Function {
    pub scope: Scope,
    pub variables: Vec<Variable>,
    /// Where a jump out of the current construct may go. Empty while `is_uniform`.
    pub exits: Vec<Label>,
    /// Whether all threads get here together.
    pub is_uniform: bool,
    /// Whether some pointers in scope will dangle before the function ends.
    pub has_temporary: bool,
    pub statements_left: u32,
    /// How often the current place can run in one call.
    pub repetitions: u32,
    /// A bound on the instructions that one call runs.
    pub cost: u32,
    pub output_space: u32,
    used: HashSet<String>,
    blocks: Vec<Block>,
    current: Label,
    allocas: String,
    names: u32,
}

/// What dominates a place, oldest first.
#[derive(Clone, Default)]
pub struct Scope {
    pub values: Vec<Known>,
    pub pointers: Vec<Pointer>,
}

#[derive(Clone, PartialEq)]
pub struct Known {
    pub ty: Ty,
    pub name: String,
    /// An exclusive bound on the value.
    pub below: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Data(Ty),
    /// Read and written only by the construct that declares it.
    Counter(Ty),
    /// A generic pointer to writable memory, in this space if there is one.
    Pointer(Option<u32>),
}

pub struct Variable {
    pub holds: Holds,
    /// The current value, or the `alloca` that has it.
    value: String,
    is_in_memory: bool,
}

#[derive(Default)]
struct Block {
    variable_count: usize,
    edges: Vec<Edge>,
    /// A variable's number, with the start of its phi.
    phis: Vec<(usize, String)>,
    code: String,
}

struct Edge {
    from: Label,
    values: Vec<String>,
    scope: Scope,
}

impl Holds {
    fn spelling(self) -> String {
        match self {
            Self::Data(ty) | Self::Counter(ty) => ty.to_string(),
            Self::Pointer(_) => pointer_type(0),
        }
    }
}

fn keep_common_start<T: PartialEq>(list: &mut Vec<T>, other: &[T]) {
    list.truncate(list.iter().zip(other).take_while(|(a, b)| a == b).count());
}

impl Builder {
    pub fn new(rng: Rng, style: Style) -> Self {
        Self {
            rng,
            style,
            families: Vec::new(),
            output_size: REGION as usize,
            function: Function::default(),
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    pub fn any_type(&mut self) -> Ty {
        pick(&mut self.rng, &self.style.types)
    }

    /// One of `options` or none, as often as the style has flags.
    pub fn flags(&mut self, options: &[&'static str]) -> &'static str {
        if self.chance(self.style.flags) {
            pick(&mut self.rng, options)
        } else {
            ""
        }
    }

    pub fn begin_function(&mut self, output_space: u32) {
        self.function = Function {
            repetitions: 1,
            output_space,
            ..Function::default()
        };
        self.new_block();
        self.line("%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()");
    }

    pub fn end_function(&mut self) -> String {
        let mut text = String::new();
        for (label, block) in self.function.blocks.iter().enumerate() {
            _ = writeln!(text, "b{label}:");
            if label == 0 {
                text += &self.function.allocas;
            }
            for (variable, start) in &block.phis {
                let entry =
                    |edge: &Edge| format!("[ {}, %b{} ]", edge.values[*variable], edge.from);
                _ = writeln!(
                    text,
                    "  {start} {}",
                    block.edges.iter().map(entry).collect::<Vec<_>>().join(", ")
                );
            }
            text += &block.code;
        }
        text
    }

    pub fn line(&mut self, text: impl Display) {
        let function = &mut self.function;
        function.cost += function.repetitions;
        _ = writeln!(function.blocks[function.current].code, "  {text}");
    }

    fn new_name(&mut self) -> String {
        self.function.names += 1;
        format!("%v{}", self.function.names)
    }

    /// Writes an instruction, and gives the name of its result.
    pub fn emit(&mut self, instruction: impl Display) -> String {
        let name = self.new_name();
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub fn alloca(&mut self, what: impl Display) -> String {
        let name = self.new_name();
        _ = writeln!(self.function.allocas, "  {name} = alloca {what}");
        name
    }

    pub fn add_value(&mut self, ty: Ty, name: String, below: Option<u32>) {
        self.function.scope.values.push(Known { ty, name, below });
    }

    pub fn mark_used(&mut self, name: &str) {
        self.function.used.insert(name.to_owned());
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.function.used.contains(name)
    }

    pub fn declare(&mut self, holds: Holds, value: String) -> usize {
        let is_in_memory = self.chance(self.style.variables_in_memory);
        let place = if is_in_memory {
            self.alloca(holds.spelling())
        } else {
            String::new()
        };
        self.function.variables.push(Variable {
            holds,
            value: place,
            is_in_memory,
        });
        let number = self.function.variables.len() - 1;
        self.write(number, value);
        number
    }

    pub fn read(&mut self, number: usize) -> String {
        let Variable {
            holds,
            value,
            is_in_memory,
        } = &self.function.variables[number];
        if *is_in_memory {
            self.emit(format!("load {}, ptr {value}", holds.spelling()))
        } else {
            value.clone()
        }
    }

    pub fn write(&mut self, number: usize, new: String) {
        let Variable {
            holds,
            value,
            is_in_memory,
        } = &mut self.function.variables[number];
        if *is_in_memory {
            let store = format!("store {} {new}, ptr {value}", holds.spelling());
            self.line(store);
        } else {
            *value = new;
        }
    }

    /// A block in which the variables that are declared by now exist.
    pub fn new_block(&mut self) -> Label {
        let variable_count = self.function.variables.len();
        self.function.blocks.push(Block {
            variable_count,
            ..Block::default()
        });
        self.function.blocks.len() - 1
    }

    /// Records an edge from the current block, and gives the operand that names its target.
    pub fn edge(&mut self, to: Label) -> String {
        let function = &mut self.function;
        let values = function
            .variables
            .iter()
            .map(|variable| variable.value.clone())
            .collect();
        function.blocks[to].edges.push(Edge {
            from: function.current,
            values,
            scope: function.scope.clone(),
        });
        format!("label %b{to}")
    }

    pub fn jump(&mut self, to: Label) {
        let target = self.edge(to);
        self.line(format_args!("br {target}"));
    }

    pub fn branch(&mut self, condition: &str, then: Label, otherwise: Label) {
        let (then, otherwise) = (self.edge(then), self.edge(otherwise));
        self.line(format_args!("br i1 {condition}, {then}, {otherwise}"));
    }

    /// Goes on in a block whose edges are all known.
    pub fn enter(&mut self, label: Label) {
        let edges = &self.function.blocks[label].edges;
        let mut scope = edges[0].scope.clone();
        for edge in &edges[1..] {
            keep_common_start(&mut scope.values, &edge.scope.values);
            keep_common_start(&mut scope.pointers, &edge.scope.pointers);
        }
        self.function.scope = scope;
        self.merge_variables(label, false);
    }

    /// Goes on in a block that will get more edges, all from places that `scope` dominates.
    pub fn enter_cycle(&mut self, label: Label, scope: Scope) {
        self.function.scope = scope;
        self.merge_variables(label, true);
    }

    fn merge_variables(&mut self, label: Label, may_get_edges: bool) {
        self.function.current = label;
        self.function
            .variables
            .truncate(self.function.blocks[label].variable_count);
        for number in 0..self.function.variables.len() {
            if self.function.variables[number].is_in_memory {
                continue;
            }
            let edges = &self.function.blocks[label].edges;
            let mut value = edges[0].values[number].clone();
            if may_get_edges
                || edges.iter().any(|edge| edge.values[number] != value)
                || self.chance(5)
            {
                value = self.new_name();
                let start = format!(
                    "{value} = phi {}",
                    self.function.variables[number].holds.spelling()
                );
                self.function.blocks[label].phis.push((number, start));
            }
            self.function.variables[number].value = value;
        }
    }
}
