//! Fills in and reads the text of inline assembly.

use super::Writer;
use crate::code::{Assembly, Substitute};
use ferrocast_gcn::{Operand as Field, Traits};
use ferrocast_hsaco::Item;
use ferrocast_mir::Operand;

fn spelling(first: Field, count: usize) -> String {
    let (bank, number) = match first {
        Field::Sgpr(number) => ('s', number),
        Field::Vgpr(number) => ('v', number),
        Field::Agpr(number) => ('a', number),
        Field::Vcc => return if count == 2 { "vcc" } else { "vcc_lo" }.to_owned(),
        Field::VccHi => return "vcc_hi".to_owned(),
        _ => return "m0".to_owned(),
    };
    match count {
        1 => format!("{bank}{number}"),
        _ => format!("{bank}[{number}:{}]", usize::from(number) + count - 1),
    }
}

impl Writer<'_> {
    fn filled_in(&self, assembly: &Assembly, operands: &[Operand]) -> Option<String> {
        let (mut text, mut rest) = (String::new(), assembly.text.as_str());
        while let Some((before, after)) = rest.split_once('$') {
            text += before;
            let number;
            (number, rest) = match after.strip_prefix('{') {
                Some(braced) => braced.split_once('}')?,
                None => after.split_at(after.bytes().take_while(u8::is_ascii_digit).count()),
            };
            text += &match *assembly.substitutes.get(number.parse::<usize>().ok()?)? {
                Substitute::Registers(first, count) => {
                    spelling(self.register(operands[first]), count)
                }
                Substitute::Number(number) => number.to_string(),
            };
        }
        Some(text + rest)
    }

    pub(super) fn inline_assembly(
        &mut self,
        assembly: &Assembly,
        operands: &[Operand],
    ) -> Result<(), String> {
        let text = self
            .filled_in(assembly, operands)
            .ok_or("a `$` in inline assembly names no operand")?;
        let is_code =
            |line: &&str| !(line.is_empty() || line.starts_with(';') || line.starts_with("//"));
        for line in text.lines().map(str::trim).filter(is_code) {
            let inst = ferrocast_gcn::parse(self.chip, line)
                .map_err(|error| format!("inline assembly: {error}"))?;
            if inst.op.is(Traits::BRANCH) {
                return Err("inline assembly on AMDGPU cannot branch".to_owned());
            }
            self.listing.push_verbatim(Item::Inst(inst));
        }
        Ok(())
    }
}
