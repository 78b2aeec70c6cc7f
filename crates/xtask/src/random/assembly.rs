//! Inline assembly that updates its operands in place.
//!
//! The interpreter runs no assembly, so a kernel calls functions that compute the same. The calls
//! become assembly just before they are compiled.

use super::builder::{Builder, Holds};
use crate::target::Target;
use crate::types::Ty;

/// A function's name, its definition, and the assembly that it stands for in PTX and on AMD's chips.
const STAND_INS: [(&str, &str, [&str; 2]); 2] = [
    (
        "@assembly.one(",
        "define internal i32 @assembly.one(i32 %a, i32 %c) {
  %mixed = xor i32 %a, 21
  %result = sub i32 %mixed, %c
  ret i32 %result
}
",
        [
            r#"asm "xor.b32 $0, $0, 21; sub.s32 $0, $0, $2;", "=&r,0,r"("#,
            r#"asm "v_xor_b32 $0, 21, $0\0Av_sub_u32 $0, $0, $2", "=&v,0,v"("#,
        ],
    ),
    (
        "@assembly.two(",
        "define internal { i32, i32 } @assembly.two(i32 %a, i32 %b, i32 %c) {
  %first = add i32 %b, 7
  %mixed = xor i32 %a, %first
  %second = sub i32 %mixed, %c
  %half = insertvalue { i32, i32 } poison, i32 %first, 0
  %result = insertvalue { i32, i32 } %half, i32 %second, 1
  ret { i32, i32 } %result
}
",
        [
            r#"asm sideeffect "add.s32 $0, $0, 7; xor.b32 $1, $1, $0; sub.s32 $1, $1, $4;", "=&r,=&r,1,0,r"("#,
            r#"asm sideeffect "v_add_u32 $0, 7, $0\0Av_xor_b32 $1, $1, $0\0Av_sub_u32 $1, $1, $4", "=&v,=&v,1,0,v"("#,
        ],
    ),
];

/// The definitions of the stand-ins that `ir` calls.
pub fn stand_ins(ir: &str) -> String {
    let called = STAND_INS.iter().filter(|stand_in| ir.contains(stand_in.0));
    called.map(|stand_in| stand_in.1).collect()
}

pub fn with_assembly(ir: &str, cpu: &str) -> String {
    if Target::of_cpu(cpu) == Target::X86 {
        return ir.to_owned();
    }
    let spelling = usize::from(Target::of_cpu(cpu) == Target::Amdgpu);
    let replace = |line: &str| match STAND_INS.iter().find(|stand_in| line.contains(stand_in.0)) {
        Some((name, _, assembly)) if !line.starts_with("define") => {
            line.replace(name, assembly[spelling])
        }
        _ => line.to_owned(),
    };
    ir.split_inclusive('\n').map(replace).collect()
}

impl Builder {
    /// A word, and the variable that it came from if there is one.
    fn tied_input(&mut self) -> (String, Option<usize>) {
        let variables = self.function.variables.iter().enumerate();
        let words = variables.filter(|(_, variable)| variable.holds == Holds::Data(Ty::I32));
        let words: Vec<usize> = words.map(|(number, _)| number).collect();
        match self.rng.choice(words).filter(|_| self.chance(80)) {
            Some(number) => {
                let old = self.read(number);
                if self.chance(30) {
                    self.add_value(Ty::I32, old.clone(), None);
                }
                (old, Some(number))
            }
            None => (self.operand(Ty::I32, 1), None),
        }
    }

    pub fn update_in_place(&mut self) {
        let ((a, first), c) = (self.tied_input(), self.operand(Ty::I32, 0));
        let mut results = Vec::new();
        if self.rng.bool() {
            results.push((
                self.emit(format!("call i32 @assembly.one(i32 {a}, i32 {c})")),
                first,
            ));
        } else {
            let (b, second) = self.tied_input();
            let both = self.emit(format!(
                "call {{ i32, i32 }} @assembly.two(i32 {a}, i32 {b}, i32 {c})"
            ));
            let mut homes = [second, first];
            self.rng.shuffle(&mut homes);
            for (at, home) in homes.into_iter().enumerate() {
                results.push((
                    self.emit(format!("extractvalue {{ i32, i32 }} {both}, {at}")),
                    home,
                ));
            }
        }
        for (result, home) in results {
            if let Some(number) = home {
                self.write(number, result.clone());
            }
            if home.is_none() || self.chance(30) {
                self.add_value(Ty::I32, result, None);
            }
        }
    }
}
