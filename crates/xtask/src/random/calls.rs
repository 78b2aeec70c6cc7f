//! Device functions and calls of them: direct, indirect and recursive.

use super::builder::Builder;
use super::memory::{LEAST_ROOM, Pointer, pointer_type};
use crate::types::{Ty, pick};
use ferrocast_target::nvptx::{GENERIC, LOCAL};

const DEEPEST_RECURSION: u32 = 3;
/// The most instructions that one call site may run in all.
const MOST_COST: u32 = 1500;

/// Functions with one signature: the output, a pointer, a depth and then `parameters`.
#[derive(Clone)]
pub struct Family {
    names: Vec<String>,
    parameters: Vec<Ty>,
    /// Two are returned as a struct.
    results: Vec<Ty>,
    copies_pointee: bool,
    cost: u32,
}

impl Family {
    fn result_type(&self) -> String {
        match self.results[..] {
            [] => "void".to_owned(),
            [only] => only.to_string(),
            [first, second, ..] => format!("{{ {first}, {second} }}"),
        }
    }

    fn pointer_type(&self) -> String {
        if self.copies_pointee {
            format!("ptr byval([{} x i32]) align 16", LEAST_ROOM / 4)
        } else {
            "ptr".to_owned()
        }
    }
}

impl Builder {
    /// Defines the functions of a new family.
    pub fn family(&mut self) -> String {
        let mut family = Family {
            names: Vec::new(),
            parameters: (0..self.rng.u32(..4)).map(|_| self.any_type()).collect(),
            results: (0..pick(&mut self.rng, &[0, 1, 1, 1, 2]))
                .map(|_| self.any_type())
                .collect(),
            copies_pointee: self.chance(25),
            cost: 0,
        };
        let mut text = String::new();
        for member in 0..pick(&mut self.rng, &[1, 1, 2]) {
            let name = format!("@helper{}.{member}", self.families.len());
            text += &self.helper(&family, &name);
            family.cost = family.cost.max(self.function.cost);
            family.names.push(name);
        }
        self.families.push(family);
        text
    }

    fn helper(&mut self, family: &Family, name: &str) -> String {
        self.begin_function(GENERIC);
        let home = family.copies_pointee.then_some(LOCAL);
        self.function
            .scope
            .pointers
            .push(Pointer::generic("%memory".to_owned(), home, LEAST_ROOM));
        let mut parameters = format!("ptr %out, {} %memory, i32 %depth", family.pointer_type());
        for (index, &ty) in family.parameters.iter().enumerate() {
            parameters += &format!(", {ty} %given{index}");
            self.add_value(ty, format!("%given{index}"), None);
        }
        if self.chance(30) {
            let region = self.new_local();
            self.initialize(&region);
        }
        let size = self.rng.u32(1..8);
        self.function_body(size);
        let recurses = self.chance(20) && self.style.target.has_call_stack();
        if recurses {
            let (deeper, base) = (self.new_block(), self.new_block());
            let is_last = self.emit("icmp eq i32 %depth, 0");
            self.branch(&is_last, base, deeper);
            self.enter(base);
            self.leave(family);
            self.enter(deeper);
            let depth = self.emit("sub i32 %depth, 1");
            self.call_member(family, name, &depth);
            self.function.cost *= DEEPEST_RECURSION;
        }
        self.leave(family);
        let linkage = pick(&mut self.rng, &["internal ", "internal ", ""]);
        let hint = pick(
            &mut self.rng,
            &[
                "",
                "",
                " noinline",
                if recurses { "" } else { " alwaysinline" },
            ],
        );
        format!(
            "define {linkage}{} {name}({parameters}){hint} {{\n{}}}\n",
            family.result_type(),
            self.end_function()
        )
    }

    fn leave(&mut self, family: &Family) {
        if self.rng.bool() {
            self.observe_variables();
        }
        let (ty, mut result) = (family.result_type(), "poison".to_owned());
        for (index, &part) in family.results.iter().enumerate() {
            let value = self.operand(part, 1);
            result = match family.results.len() {
                1 => value,
                _ => self.emit(format!(
                    "insertvalue {ty} {result}, {part} {value}, {index}"
                )),
            };
        }
        self.line(if family.results.is_empty() {
            "ret void".to_owned()
        } else {
            format!("ret {ty} {result}")
        });
    }

    pub fn call(&mut self) {
        let repetitions = self.function.repetitions;
        let family = self
            .rng
            .choice(&self.families)
            .filter(|family| family.cost * repetitions <= MOST_COST);
        let Some(family) = family.cloned() else {
            return self.compute();
        };
        self.function.cost += family.cost * repetitions;
        let callee = match &family.names[..] {
            [first, second] if self.rng.bool() && self.style.target.has_call_stack() => {
                let condition = self.operand(Ty::BOOL, 1);
                self.emit(format!("select i1 {condition}, ptr {first}, ptr {second}"))
            }
            names => names[self.rng.usize(..names.len())].clone(),
        };
        let depth = self.index(DEEPEST_RECURSION);
        self.call_member(&family, &callee, &depth);
    }

    fn call_member(&mut self, family: &Family, callee: &str, depth: &str) {
        let output = match self.function.output_space {
            GENERIC => "%out".to_owned(),
            space => self.emit(format!("addrspacecast {} %out to ptr", pointer_type(space))),
        };
        let pointer = self.any_pointer(!family.copies_pointee);
        let pointer = self.cast(pointer, GENERIC).name;
        let mut arguments = format!(
            "ptr {output}, {} {pointer}, i32 {depth}",
            family.pointer_type()
        );
        for &ty in &family.parameters {
            let value = if self.chance(20) {
                self.constant(ty)
            } else {
                self.operand(ty, 1)
            };
            arguments += &format!(", {ty} {value}");
        }
        let result_type = family.result_type();
        let call = format!("call {result_type} {callee}({arguments})");
        if family.results.is_empty() {
            return self.line(call);
        }
        let result = self.emit(call);
        for (index, &ty) in family.results.iter().enumerate() {
            let part = match family.results.len() {
                1 => result.clone(),
                _ => self.emit(format!("extractvalue {result_type} {result}, {index}")),
            };
            self.add_value(ty, part, None);
        }
    }
}
