//! Machine IR as text.

use crate::{Edge, Function, Inst, Kind, Opcode, Operand, Reg, tuples};
use std::fmt::Write;

/// A back end's names for things.
pub trait Names {
    fn bank(&self, bank: u8) -> &str;
    /// The instruction's name, and what its payload says.
    fn instruction(&self, inst: &Inst) -> (String, String);
    fn physical(&self, number: u32) -> String;
}

struct Printer<'a> {
    function: &'a Function,
    names: &'a dyn Names,
    is_allocated: bool,
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    fn reg(&self, reg: Reg) -> String {
        format!("%{}:{}", reg.0, self.names.bank(self.function.bank(reg)))
    }

    fn operand(&self, operand: Operand) -> String {
        match operand.kind {
            Kind::Immediate => (operand.value as i32).to_string(),
            Kind::Physical => self.names.physical(operand.value),
            Kind::Slot => format!("slot({}, {})", self.names.bank(operand.unit), operand.value),
            Kind::Use | Kind::Def => {
                let mut text = self.reg(Reg(operand.value));
                if self.is_allocated || operand.is_fixed() {
                    _ = write!(text, "{}", operand.unit);
                }
                let flags = [
                    (operand.is_early(), " early"),
                    (operand.tied_to().is_some(), " tied"),
                ];
                text.extend(
                    flags
                        .iter()
                        .filter(|flag| flag.0 && !operand.follows())
                        .map(|flag| flag.1),
                );
                text
            }
        }
    }

    fn inst(&self, inst: &Inst) -> String {
        let side = |defs: bool| {
            let chosen =
                tuples(self.function.operands(inst)).filter(|tuple| tuple[0].is_def() == defs);
            list(chosen.map(|tuple| match tuple {
                [lone] => self.operand(*lone),
                _ => format!(
                    "[{}]",
                    list(tuple.iter().map(|&operand| self.operand(operand)))
                ),
            }))
        };
        let (name, details) = match inst.opcode {
            Opcode::COPY => ("copy".to_owned(), String::new()),
            Opcode::MOVE => ("move".to_owned(), String::new()),
            Opcode::SWAP => ("swap".to_owned(), String::new()),
            _ => self.names.instruction(inst),
        };
        let defs = side(true);
        let words = [
            &*defs,
            if defs.is_empty() { "" } else { "=" },
            &name,
            &side(false),
            &details,
        ];
        words
            .iter()
            .filter(|word| !word.is_empty())
            .copied()
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn edges(&self, edges: &[Edge]) -> String {
        list(edges.iter().map(|edge| {
            let copies = list(
                edge.copies
                    .iter()
                    .map(|copy| format!("{} = {}", self.reg(copy.0), self.reg(copy.1))),
            );
            if copies.is_empty() {
                format!("b{}", edge.to.0)
            } else {
                format!("b{}({copies})", edge.to.0)
            }
        }))
    }
}

/// Appends the blocks of a function. If it is allocated, each register shows its unit.
pub fn print(function: &Function, names: &dyn Names, is_allocated: bool, out: &mut String) {
    let printer = Printer {
        function,
        names,
        is_allocated,
    };
    for &label in &function.order {
        let block = &function[label];
        let phis = list(block.phis.iter().map(|&phi| printer.reg(phi)));
        _ = if phis.is_empty() {
            writeln!(out, "b{}:", label.0)
        } else {
            writeln!(out, "b{}({phis}):", label.0)
        };
        block
            .insts
            .iter()
            .for_each(|inst| _ = writeln!(out, "  {}", printer.inst(inst)));
        for (title, edges) in [
            ("next", &block.successors),
            ("lanes", &block.lane_successors),
        ] {
            if !edges.is_empty() {
                _ = writeln!(out, "  {title}: {}", printer.edges(edges));
            }
        }
    }
}
