//! A DWARF 4 line table, and the one compilation unit through which tools find it.

use crate::SourceFile;

pub(crate) struct Row {
    /// From the start of `.text`.
    pub address: u64,
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A childless unit with its line table, first address, length, name and directory.
pub(crate) const ABBREVIATIONS: [u8; 16] = [
    1, 0x11, 0, 0x10, 0x17, 0x11, 0x01, 0x12, 0x06, 0x03, 0x08, 0x1b, 0x08, 0, 0, 0,
];

/// Where the unit holds the offsets of its abbreviations and its table, and the first address.
pub(crate) const ABBREVIATIONS_FIELD: u64 = 6;
pub(crate) const TABLE_FIELD: u64 = 12;
pub(crate) const ADDRESS_FIELD: u64 = 16;

pub(crate) fn unit(file: &SourceFile, code_size: u32) -> Vec<u8> {
    let mut out = vec![0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 8, 1];
    out.extend([0; 12]);
    out.extend(code_size.to_le_bytes());
    string(&file.name, &mut out);
    string(&file.directory, &mut out);
    set_length(&mut out, 0);
    out
}

const COPY: u8 = 1;
const ADVANCE_PC: u8 = 2;
const ADVANCE_LINE: u8 = 3;
const SET_FILE: u8 = 4;
const SET_COLUMN: u8 = 5;
const SET_ADDRESS: [u8; 3] = [0, 9, 2];
const END_SEQUENCE: [u8; 3] = [0, 1, 1];

/// Also returns where the table holds the address of `.text`.
pub(crate) fn table(files: &[SourceFile], rows: &[Row], code_size: u64) -> (Vec<u8>, u64) {
    // The length, the version, and the length of the header.
    let mut out = vec![0, 0, 0, 0, 4, 0, 0, 0, 0, 0];
    // Steps of four bytes, the range of special opcodes, and the operand counts of the others.
    out.extend([4, 1, 1, 0xfb, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1]);
    for file in files {
        string(&file.directory, &mut out);
    }
    out.push(0);
    for (index, file) in files.iter().enumerate() {
        string(&file.name, &mut out);
        number(index as i64 + 1, &mut out);
        out.extend([0, 0]);
    }
    out.push(0);
    set_length(&mut out, 6);
    out.extend(SET_ADDRESS);
    let address_field = out.len() as u64;
    out.extend([0; 8]);
    let mut last = &Row {
        address: 0,
        file: 0,
        line: 1,
        column: 0,
    };
    for row in rows {
        for (changed, opcode, operand) in [
            (row.file != last.file, SET_FILE, i64::from(row.file) + 1),
            (row.column != last.column, SET_COLUMN, row.column.into()),
            (
                row.line != last.line,
                ADVANCE_LINE,
                i64::from(row.line) - i64::from(last.line),
            ),
            (true, ADVANCE_PC, (row.address - last.address) as i64 / 4),
        ] {
            if changed {
                out.push(opcode);
                number(operand, &mut out);
            }
        }
        out.push(COPY);
        last = row;
    }
    out.push(ADVANCE_PC);
    number((code_size - last.address) as i64 / 4, &mut out);
    out.extend(END_SEQUENCE);
    set_length(&mut out, 0);
    (out, address_field)
}

/// Stores at `at` how many bytes follow that field.
fn set_length(out: &mut [u8], at: usize) {
    let length = (out.len() - at - 4) as u32;
    out[at..at + 4].copy_from_slice(&length.to_le_bytes());
}

/// An empty string would end a list, and a zero the string.
pub(crate) fn spelling(text: &str) -> &str {
    text.split('\0')
        .next()
        .filter(|text| !text.is_empty())
        .unwrap_or(".")
}

fn string(text: &str, out: &mut Vec<u8>) {
    out.extend(spelling(text).bytes().chain([0]));
}

/// Signed LEB128, which also spells a value that is not negative as an unsigned one.
fn number(mut value: i64, out: &mut Vec<u8>) {
    while !(-64..64).contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}
