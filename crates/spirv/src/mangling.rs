//! Reads what builtins need from an Itanium name: the function's own name, and the number types of
//! its parameters, whose signs the IR does not keep.

use ferrocast_ir::Type;

/// A number or vector type, or a pointer to one.
#[derive(Clone, Copy)]
pub struct Number {
    pub lane: Type,
    pub lanes: u32,
    pub is_unsigned: bool,
    pub is_pointer: bool,
}

#[derive(Clone, Copy)]
pub struct Mangled<'a> {
    pub name: &'a str,
    parameters: &'a str,
}

fn take_count(text: &mut &str) -> Option<usize> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    digits.parse().ok()
}

fn take_name<'a>(text: &mut &'a str) -> Option<&'a str> {
    let length = take_count(text)?;
    let (name, rest) = text.split_at_checked(length)?;
    *text = rest;
    Some(name)
}

fn take(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

impl<'a> Mangled<'a> {
    /// `None` unless it is a function outside any namespace.
    pub fn parse(symbol: &'a str) -> Option<Self> {
        let mut parameters = symbol.strip_prefix("_Z")?;
        let name = take_name(&mut parameters)?;
        Some(Self { name, parameters })
    }

    /// The parameters up to the first that is not a [`Number`].
    pub fn numbers(self) -> impl Iterator<Item = Number> {
        let mut text = self.parameters;
        std::iter::from_fn(move || {
            let (mut lanes, mut is_pointer) = (1, false);
            let letter = loop {
                if take(&mut text, "Dv") {
                    lanes = u32::try_from(take_count(&mut text)?).ok()?;
                    take(&mut text, "_");
                } else if take(&mut text, "Dh") || take(&mut text, "DF16_") {
                    break "H";
                } else if take(&mut text, "U") {
                    take_name(&mut text)?;
                } else {
                    let letter;
                    (letter, text) = text.split_at_checked(1)?;
                    match letter {
                        "P" => is_pointer = true,
                        "K" | "V" | "r" => {}
                        _ => break letter,
                    }
                }
            };
            let lane = match letter {
                "a" | "c" | "h" | "b" => Type::I8,
                "s" | "t" => Type::I16,
                "i" | "j" => Type::I32,
                "l" | "m" | "x" | "y" => Type::I64,
                "H" => Type::HALF,
                "f" => Type::FLOAT,
                "d" => Type::DOUBLE,
                _ => return None,
            };
            let is_unsigned = "bhtjmy".contains(letter);
            Some(Number {
                lane,
                lanes,
                is_unsigned,
                is_pointer,
            })
        })
    }
}
