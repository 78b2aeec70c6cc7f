//! A tree of metadata, and its two spellings: MessagePack and YAML.

use std::borrow::Cow;
use std::fmt::Write;

/// Trees are built by this crate and are at most six deep. Keys are listed in increasing order.
pub(crate) enum Node<'a> {
    Number(u32),
    Flag(bool),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(&'static str, Node<'a>)>),
    Registers(Vec<(u32, u32)>),
}

impl<'a> Node<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Node<'a> {
        Node::Text(text.into())
    }

    pub fn numbers(numbers: &[u32]) -> Node<'a> {
        Node::List(numbers.iter().copied().map(Node::Number).collect())
    }

    pub fn map(entries: impl IntoIterator<Item = (&'static str, Option<Node<'a>>)>) -> Node<'a> {
        Node::Map(
            entries
                .into_iter()
                .filter_map(|(key, value)| Some((key, value?)))
                .collect(),
        )
    }

    /// Writing to a vector cannot fail.
    pub fn pack(&self, out: &mut Vec<u8>) {
        use rmp::encode::*;
        match self {
            Node::Number(number) => drop(write_uint(out, (*number).into())),
            Node::Flag(flag) => drop(write_bool(out, *flag)),
            Node::Text(text) => drop(write_str(out, text)),
            Node::List(items) => {
                let _ = write_array_len(out, items.len() as u32);
                items.iter().for_each(|item| item.pack(out));
            }
            Node::Map(entries) => {
                let _ = write_map_len(out, entries.len() as u32);
                for (key, value) in entries {
                    let _ = write_str(out, key);
                    value.pack(out);
                }
            }
            Node::Registers(registers) => {
                let _ = write_map_len(out, registers.len() as u32);
                for number in registers
                    .iter()
                    .flat_map(|&(register, value)| [register, value])
                {
                    Node::Number(number).pack(out);
                }
            }
        }
    }

    /// Continues a line that ends with a key or a dash.
    pub fn print(&self, indent: usize, out: &mut String) {
        let new_line = |out: &mut String| {
            if out.ends_with(" -") {
                out.push(' ');
            } else {
                out.push('\n');
                out.extend(std::iter::repeat_n(' ', indent));
            }
        };
        match self {
            Node::Number(number) => drop(write!(out, " {number}")),
            Node::Flag(flag) => drop(write!(out, " {flag}")),
            Node::Text(text) => print_text(text, out),
            Node::List(items) if items.is_empty() => out.push_str(" []"),
            Node::Map(entries) if entries.is_empty() => out.push_str(" {}"),
            Node::Registers(registers) if registers.is_empty() => out.push_str(" {}"),
            Node::List(items) => {
                for item in items {
                    new_line(out);
                    out.push('-');
                    item.print(indent + 2, out);
                }
            }
            Node::Map(entries) => {
                for (key, value) in entries {
                    new_line(out);
                    out.extend([key, ":"]);
                    value.print(indent + 2, out);
                }
            }
            Node::Registers(registers) => {
                for (register, value) in registers {
                    new_line(out);
                    let _ = write!(out, "{register:#x}: {value:#x}");
                }
            }
        }
    }
}

/// Tools search the text for `.name: kernel`, so a word that can only be a string stays bare.
fn print_text(text: &str, out: &mut String) {
    const OTHER_MEANINGS: [&str; 12] = [
        "y", "n", "yes", "no", "on", "off", "true", "false", "null", "nan", "inf", "infinity",
    ];
    let is_bare = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        && !OTHER_MEANINGS
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text));
    if is_bare {
        return out.extend([" ", text]);
    }
    out.push_str(" !str \"");
    for c in text.chars() {
        match c {
            ' '..='~' if !"\"\\;#/".contains(c) => out.push(c),
            '\0'..='\x7f' => drop(write!(out, "\\x{:02x}", c as u32)),
            _ => drop(write!(out, "\\U{:08x}", c as u32)),
        }
    }
    out.push('"');
}
