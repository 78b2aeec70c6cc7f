//! Turns `instructions.txt` and `intrinsics.txt` into tables that need no work at start-up.

use std::fmt::Write;

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    let first = letters.next().map(|first| first.to_ascii_uppercase());
    first.into_iter().chain(letters).collect()
}

fn rows(text: &str) -> impl Iterator<Item = Vec<String>> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines
        .map(|line| line.split_whitespace().map(String::from).collect())
        .filter(|row: &Vec<String>| !row.is_empty())
}

/// The rows that a row with `*` or `%` stands for.
fn family(row: Vec<String>) -> Vec<Vec<String>> {
    let count = match row[0].find(['*', '%']).map(|at| &row[0][at..=at]) {
        Some("*") => 4,
        Some(_) => 2,
        None => return vec![row],
    };
    let member = |kind: usize| {
        let (mut row, is_double, is_scalar) = (row.clone(), kind % 2 == 1, kind >= 2);
        row[0] = row[0].replace(['*', '%'], ["ps", "pd", "ss", "sd"][kind]);
        let has_prefix = row[2].starts_with("66");
        if !has_prefix {
            row[2].insert_str(0, ["", "66.", "F3.", "F2."][kind]);
        } else if is_scalar {
            let (head, opcode) = row[2].rsplit_once('.').unwrap();
            row[2] = format!("{head}.{:X}", u8::from_str_radix(opcode, 16).unwrap() + 1);
        }
        if is_double {
            row.push(if has_prefix { "w1" } else { "ew1" }.into());
        }
        let bytes = 4 << (kind % 2);
        if is_scalar {
            row[3] = row[3].replace("rm", "rvm");
            row[4] = (row[4].replace('-', "v,v,v")).replace('v', &format!("x{bytes}"));
        } else {
            row.push(format!("b{bytes}"));
        }
        row
    };
    (0..count).map(member).collect()
}

fn class(name: &str) -> String {
    match name.split_at(1) {
        ("v", _) => "Class::Part(0)".into(),
        ("h", _) => "Class::Part(1)".into(),
        ("q", _) => "Class::Part(2)".into(),
        ("o", _) => "Class::Part(3)".into(),
        ("x", bytes) => format!("Class::Xmm({bytes})"),
        ("r", bytes) => format!("Class::Word({bytes})"),
        ("b", _) => "Class::Exact(1)".into(),
        ("w", _) => "Class::Exact(2)".into(),
        ("g", _) => "Class::Sized".into(),
        ("k", _) => "Class::Mask".into(),
        _ => panic!("unknown class {name}"),
    }
}

fn form(row: &[String]) -> String {
    let (path, digit) = row[2].split_once('/').unwrap_or((&row[2], "NO_DIGIT"));
    let (escapes, opcode) = path.rsplit_once('.').unwrap_or(("", path));
    let position = |names: [&str; 3]| {
        let found = names
            .iter()
            .position(|name| escapes.split('.').any(|escape| escape == *name));
        found.map_or(0, |at| at + 1)
    };
    let (prefix, map) = (
        position(["66", "F3", "F2"]),
        position(["0F", "0F38", "0F3A"]),
    );
    let mut classes: Vec<String> = row[4].replace('-', "v").split(',').map(class).collect();
    classes.resize(3, classes[classes.len() - 1].clone());
    let (mut notes, mut lane) = (String::from("0"), "0");
    for letter in row[1].chars().filter(|&letter| letter != '-') {
        let encoding = ["LEGACY", "VEX", "EVEX"]["LVE".find(letter).unwrap()];
        write!(notes, " | note::HAS_{encoding}").unwrap();
    }
    if row[0].starts_with('p') && !row.contains(&"avx".to_owned()) {
        notes += " | note::AVX2";
    }
    for word in row[6..].iter().filter(|word| !word.starts_with("e=")) {
        match word.split_at(1) {
            (kind @ ("b" | "e"), bytes @ ("1" | "2" | "4" | "8")) => {
                lane = bytes;
                notes += if kind == "b" {
                    " | note::BROADCASTS"
                } else {
                    ""
                };
            }
            _ if word == "avx" => {}
            _ => write!(notes, " | note::{}", word.to_uppercase()).unwrap(),
        }
    }
    let notes = notes.trim_start_matches("0 | ");
    format!(
        "Form {{ feature: Features::{}, notes: {notes}, prefix: {prefix}, map: {map}, \
         opcode: 0x{opcode}, digit: {digit}, shape: Shape::{}, classes: [{}], lane: {lane} }},\n",
        row[5].replace('-', "NONE"),
        capitalized(&row[3]),
        classes.join(", "),
    )
}

fn main() {
    let read = |name: &str| {
        println!("cargo::rerun-if-changed={name}");
        std::fs::read_to_string(name).unwrap()
    };
    let (mut variants, mut forms, mut names) = (String::new(), String::new(), String::new());
    let (mut starts, mut count) = (String::new(), 0);
    for row in rows(&read("instructions.txt")).flat_map(family) {
        let variant: String = row[0].split(':').map(capitalized).collect();
        write!(variants, "{variant}, ").unwrap();
        forms += &form(&row);
        let mnemonic = row[0].split(':').find(|part| !part.is_empty()).unwrap();
        let extended = row.iter().find_map(|word| word.strip_prefix("e="));
        write!(starts, "{}, ", names.len()).unwrap();
        write!(names, "{mnemonic} {} ", extended.unwrap_or_default()).unwrap();
        count += 1;
    }
    let (mut spellings, mut entries) = (String::new(), Vec::new());
    for row in rows(&read("intrinsics.txt")) {
        entries.extend(row[1..].iter().map(|name| (name.clone(), row[0].clone())));
    }
    entries.sort_by(|a, b| a.0.cmp(&b.0));
    let mut intrinsics = String::new();
    for (name, op) in &entries {
        let (start, end) = (spellings.len(), spellings.len() + name.len());
        write!(intrinsics, "({start}, {end}, Op::{op}), ").unwrap();
        spellings += name;
    }
    let code = format!(
        "#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[repr(u16)]
        pub enum Op {{ {variants} }}
        pub static ALL: [Op; {count}] = {{ use Op::*; [{variants}] }};
        static FORMS: [Form; {count}] = [{forms}];
        static NAMES: &str = {names:?};
        static NAME_STARTS: [u16; {count}] = [{starts}];
        static SPELLINGS: &str = {spellings:?};
        static INTRINSICS: [(u16, u16, Op); {}] = [{intrinsics}];",
        entries.len()
    );
    let folder = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{folder}/forms.rs"), code).unwrap();
}
