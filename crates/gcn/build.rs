//! Turns `opcodes.txt` into the `Op` enum and its tables, which hold no pointers.

use std::fmt::Write;

struct Row {
    name: String,
    gfx11_name: String,
    heading: usize,
    format: String,
    opcodes: Vec<Option<u16>>,
}

fn main() {
    println!("cargo::rerun-if-changed=opcodes.txt");
    let table = std::fs::read_to_string("opcodes.txt").expect("opcodes.txt is readable");
    let (mut headings, mut rows) = (Vec::new(), Vec::new());
    let (mut chips, mut format) = (0, String::new());
    for line in table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        if let Some(names) = line.strip_prefix("chips ") {
            chips = names.split(' ').count();
        } else if let Some((name, rest)) = line.strip_prefix('[').and_then(|l| l.split_once(']')) {
            format = name[..1].to_uppercase() + &name[1..];
            headings.push(descriptor(&format, rest, chips));
        } else {
            let cells: Vec<&str> = line.split_whitespace().collect();
            let gfx11_names = expand(cells.get(chips + 1).unwrap_or(&cells[0]));
            for (step, (name, gfx11_name)) in
                (0..).zip(expand(cells[0]).into_iter().zip(gfx11_names))
            {
                let opcodes = cells[1..=chips].iter().map(|cell| {
                    (*cell != "-").then(|| u16::from_str_radix(cell, 16).expect(line) + step)
                });
                rows.push(Row {
                    name,
                    gfx11_name,
                    heading: headings.len() - 1,
                    format: format.clone(),
                    opcodes: opcodes.collect(),
                });
            }
        }
    }
    let mut out = format!("pub(crate) const CHIPS: usize = {chips};\n");
    let ops = || rows.iter();
    out +=
        "/// An operation, under its gfx9 name where it has one.\n#[allow(non_camel_case_types)]\n";
    out += "#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]\n#[repr(u16)]\npub enum Op {\n";
    out.extend(ops().map(|row| format!("{},\n", row.name)));
    out += "}\n";
    array(
        &mut out,
        "OPS",
        "Op",
        ops().map(|row| format!("Op::{}", row.name)),
    );
    array(&mut out, "DESCRIPTORS", "Descriptor", headings.into_iter());
    array(
        &mut out,
        "DESCRIPTOR_OF",
        "u16",
        ops().map(|row| row.heading.to_string()),
    );
    let opcodes = |row: &Row| {
        let cells: Vec<u16> = row
            .opcodes
            .iter()
            .map(|code| code.unwrap_or(u16::MAX))
            .collect();
        format!("{cells:?}")
    };
    array(&mut out, "OPCODES", "[u16; CHIPS]", ops().map(opcodes));
    names(&mut out, &rows);
    let mut by_opcode = Vec::new();
    for row in &rows {
        for (chip, opcode) in row.opcodes.iter().enumerate() {
            // Matrix instructions share their encoding with packed ones.
            let shared = matches!(row.format.as_str(), "Mfma" | "Wmma");
            let format = if shared { "Vop3p" } else { &row.format };
            by_opcode.extend(opcode.map(|opcode| (chip, opcode, format, &row.name)));
        }
    }
    by_opcode.sort();
    let entry =
        |(chip, opcode, format, name)| format!("({chip}, {opcode}, Format::{format}, Op::{name})");
    array(
        &mut out,
        "BY_OPCODE",
        "(u8, u16, Format, Op)",
        by_opcode.into_iter().map(entry),
    );
    let folder = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(format!("{folder}/opcodes.rs"), out).expect("OUT_DIR is writable");
}

/// One string with every spelling, the spans of each operation's two, and an index by spelling.
fn names(out: &mut String, rows: &[Row]) {
    let (mut text, mut spans, mut index) = (String::new(), Vec::new(), Vec::new());
    for row in rows {
        let mut add = |name: &str, second: bool| {
            text += name;
            index.push((
                name.to_string(),
                second,
                format!("(Op::{}, {second})", row.name),
            ));
            (text.len() - name.len(), name.len())
        };
        let first = add(&row.name, false);
        let second = if row.gfx11_name == row.name {
            first
        } else {
            add(&row.gfx11_name, true)
        };
        spans.push(format!("[{first:?}, {second:?}]"));
    }
    index.sort();
    writeln!(out, "static NAMES: &str = {text:?};").unwrap();
    array(out, "NAME_SPANS", "[(u16, u8); 2]", spans.into_iter());
    array(
        out,
        "BY_NAME",
        "(Op, bool)",
        index.into_iter().map(|entry| entry.2),
    );
}

fn array(out: &mut String, name: &str, ty: &str, items: impl Iterator<Item = String>) {
    let items: Vec<String> = items.collect();
    let (count, items) = (items.len(), items.join(",\n"));
    writeln!(out, "static {name}: [{ty}; {count}] = [\n{items}];").unwrap();
}

/// `a_{b,c}` is `a_b` and `a_c`.
fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else {
        return vec![pattern.to_string()];
    };
    let (choices, after) = rest.split_once('}').expect(pattern);
    choices
        .split(',')
        .map(|choice| format!("{before}{choice}{after}"))
        .collect()
}

fn descriptor(format: &str, heading: &str, chips: usize) -> String {
    let mut parts = heading.split(';');
    let mut next = || parts.next().unwrap_or("");
    let (dst, src) = next().split_once("<-").expect(heading);
    let slots = |list: &str, count: usize| {
        let words = list
            .split_whitespace()
            .chain(std::iter::repeat("-"))
            .take(count);
        words
            .map(|word| slot(word, format.starts_with("Sop")))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let traits: String = next()
        .split_whitespace()
        .map(|name| format!(".with(Traits::{})", name.to_uppercase()))
        .collect();
    let forms: Vec<String> = (next()
        .split_whitespace()
        .chain(std::iter::repeat("-"))
        .take(chips))
    .map(|letters| {
        let bits = letters.chars().filter_map(|letter| "sldDwcop".find(letter));
        format!("Forms({})", bits.map(|bit| 1 << bit).sum::<u32>())
    })
    .collect();
    format!(
        "Descriptor {{ format: Format::{format}, dst: [{}], src: [{}], traits: Traits::NONE{traits}, forms: [{}] }}",
        slots(dst, 2),
        slots(src, 4),
        forms.join(", ")
    )
}

fn slot(word: &str, scalar_unit: bool) -> String {
    let (prefix, ty) = word.split_once('.').unwrap_or(("", word));
    let bank = match prefix {
        "v" => "Vector",
        "a" => "Accumulator",
        "x" => "VectorOrAccumulator",
        "s" => "Scalar",
        "c" => "ScalarOrConstant",
        "k" => "Literal",
        "n" => "Number",
        _ if ty == "mask" => "Scalar",
        _ if scalar_unit => "ScalarOrConstant",
        _ => "Any",
    };
    let (ty, dwords) = match ty {
        "-" => return "Slot::ABSENT".to_string(),
        "mask" => (ty, 2),
        "b16x2" | "f16x2" | "bf16x2" => (ty, 1),
        _ => {
            let (element, count) = ty.split_once('x').unwrap_or((ty, "1"));
            let bits: u32 = element[element.len() - 2..].parse().expect(word);
            (
                element,
                (bits * count.parse::<u32>().expect(word)).div_ceil(32),
            )
        }
    };
    let half = prefix == "h" || (ty.ends_with("16") && dwords == 1);
    let ty = ty[..1].to_uppercase() + &ty[1..];
    format!("Slot {{ ty: Type::{ty}, dwords: {dwords}, bank: Bank::{bank}, half: {half} }}")
}
