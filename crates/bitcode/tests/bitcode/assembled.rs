//! Files put together record by record: what LLVM 3.8 wrote, and what nothing should write.

use ferrocast_ir::{ReadOptions, verify};

use crate::{from_bitcode, printed};

enum Item {
    Block(u64, Vec<Item>),
    Record(u64, Vec<u64>),
    /// A record that claims this many operands and has none.
    Boast(u64),
}
use Item::*;

fn record(code: u64, operands: &[u64]) -> Item {
    Record(code, operands.to_vec())
}

fn text(code: u64, operands: &[u64], text: &str) -> Item {
    let characters = text.bytes().map(u64::from);
    Record(code, operands.iter().copied().chain(characters).collect())
}

#[derive(Default)]
struct Bits(Vec<bool>);

impl Bits {
    fn fixed(&mut self, value: u64, width: u32) {
        self.0.extend((0..width).map(|bit| value >> bit & 1 == 1));
    }

    fn variable(&mut self, value: u64, width: u32) {
        let rest = value >> (width - 1);
        self.fixed(value, width - 1);
        self.0.push(rest != 0);
        if rest != 0 {
            self.variable(rest, width);
        }
    }

    fn align(&mut self) {
        self.0.resize(self.0.len().next_multiple_of(32), false);
    }

    fn item(&mut self, item: &Item) {
        match item {
            Block(id, items) => {
                let mut inner = Bits::default();
                items.iter().for_each(|item| inner.item(item));
                inner.fixed(0, 2);
                inner.align();
                self.fixed(1, 2);
                self.variable(*id, 8);
                self.variable(2, 4);
                self.align();
                self.fixed(inner.0.len() as u64 / 32, 32);
                self.0.extend(inner.0);
            }
            Record(code, operands) => {
                self.fixed(3, 2);
                for &number in [*code, operands.len() as u64].iter().chain(operands) {
                    self.variable(number, 6);
                }
            }
            Boast(count) => {
                self.fixed(3, 2);
                self.variable(1, 6);
                self.variable(*count, 6);
            }
        }
    }
}

/// A module of version 1, which has no string table.
fn module(items: impl IntoIterator<Item = Item>) -> Vec<u8> {
    let mut bits = Bits::default();
    bits.fixed(0xDEC0_4342, 32);
    bits.item(&Block(
        8,
        [record(1, &[1])].into_iter().chain(items).collect(),
    ));
    let byte = |bits: &[bool]| (bits.iter().rev()).fold(0, |byte, &bit| byte << 1 | u8::from(bit));
    bits.0.chunks(8).map(byte).collect()
}

const I32: u64 = 0;
const POINTER: u64 = 1;
const SIGNATURE: u64 = 2;
const ASSEMBLY: u64 = 3;
const RETURN_LAST: [u64; 1] = [1];

/// `i32`, `i32*`, `i32 (i32*)` and a pointer to that.
fn types() -> Item {
    let entries = [
        record(7, &[32]),
        record(8, &[I32, 0]),
        record(21, &[0, I32, POINTER]),
        record(8, &[SIGNATURE, 0]),
    ];
    Block(17, entries.into())
}

/// The module of one function `@f` with these records.
fn function(before: Vec<Item>, attributes: u64, body: Vec<Item>) -> Vec<u8> {
    let declaration = record(8, &[SIGNATURE, 0, 0, 0, attributes, 0, 0, 0]);
    let rest = [
        declaration,
        Block(12, body),
        Block(14, vec![text(1, &[0], "f")]),
    ];
    module([types()].into_iter().chain(before).chain(rest))
}

fn refusal(bytes: &[u8]) -> String {
    let module = ferrocast_bitcode::read(bytes, ReadOptions::default());
    module
        .and_then(|module| verify(&module))
        .unwrap_err()
        .to_string()
}

#[test]
fn typed_pointers_give_their_types_to_attributes() {
    let (by_value, read_only, no_capture) = (3, 21, 11);
    let groups = vec![
        record(3, &[1, 1, 0, by_value, 0, no_capture]),
        text(
            3,
            &[2, u32::MAX.into(), 0, read_only, 4],
            "no-frame-pointer-elim\0true\0",
        ),
    ];
    let lists = vec![record(2, &[1, 2])];
    let assembly = [1, 1, b'x'.into(), 5]
        .into_iter()
        .chain(b"=r,*m".map(u64::from));
    let body = vec![
        record(1, &[1]),
        Block(
            11,
            vec![record(1, &[ASSEMBLY]), Record(23, assembly.collect())],
        ),
        record(34, &[0, 1 << 15, SIGNATURE, 1, 2]),
        record(20, &[3, I32, 0, 0]),
        record(10, &RETURN_LAST),
    ];
    let file = function(vec![Block(10, groups), Block(9, lists)], 1, body);
    let expected = r#"define i32 @f(ptr byval(i32) captures(none) %0) #0 {
  %2 = call i32 asm sideeffect "x", "=r,*m"(ptr elementtype(i32) %0)
  %3 = load i32, ptr %0, align 4
  ret i32 %3
}

attributes #0 = { memory(read) "frame-pointer"="all" }
"#;
    assert_eq!(printed(&from_bitcode(&file)), expected);
}

#[test]
fn old_debug_nodes_take_their_present_form() {
    let nodes = vec![
        text(1, &[], "id"),
        // A struct with that identifier, and a pointer that names it by the string.
        record(18, &[0, 0x13, 0, 0, 0, 0, 0, 32, 0, 0, 0, 0, 0, 0, 0, 1]),
        record(17, &[0, 0x0f, 0, 0, 0, 0, 1, 64, 0, 0, 0, 0]),
        record(13, &[0, 4, 5]),
        record(29, &[0, 0x06, 0x1c, 8, 0x9d, 0, 16]),
        text(4, &[], "all"),
        record(10, &[2, 3, 4]),
    ];
    let expected = r#"!all = !{!0, !2, !DIExpression(DW_OP_constu, 8, DW_OP_minus, DW_OP_deref, DW_OP_LLVM_fragment, 0, 16)}

!0 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !1, size: 64)
!1 = !DICompositeType(tag: DW_TAG_structure_type, size: 32, identifier: "id")
!2 = !DISubrange(count: 4, lowerBound: -3)
"#;
    assert_eq!(
        printed(&from_bitcode(&module([Block(15, nodes)]))),
        expected
    );
}

#[test]
fn counts_are_not_believed() {
    let huge = 1 << 40;
    let blocks = function(vec![], 0, vec![record(1, &[huge])]);
    let far_value = vec![record(1, &[1]), record(10, &[1 << 31, I32])];
    let far_slot = vec![
        Block(10, vec![record(3, &[1, 1 << 31, 0, 9])]),
        Block(9, vec![record(2, &[1])]),
    ];
    for (file, cause) in [
        (module([Boast(huge)]), "longer than its block"),
        (blocks, "impossible number of blocks"),
        (function(vec![], 0, far_value), "used but never defined"),
        (function(far_slot, 1, vec![]), "exceeds the limit"),
        (
            module([Block(15, vec![record(35, &[huge, 0])])]),
            "cut short",
        ),
        (module([Block(15, vec![record(3, &[huge])])]), "is unknown"),
    ] {
        assert!(refusal(&file).contains(cause), "{}", refusal(&file));
    }
    let claimed_types = module([Block(17, vec![record(1, &[huge])])]);
    assert_eq!(printed(&from_bitcode(&claimed_types)), "");
}

#[test]
fn cycles_and_deep_nesting_are_refused() {
    let array = |element| record(11, &[1, element]);
    let deep = [record(7, &[8])].into_iter().chain((0..300).map(array));
    let own_member = vec![record(20, &[0, 0])];
    let own_operand = [
        types(),
        record(7, &[I32, 2, 2, 0, 0, 0]),
        Block(11, vec![record(1, &[I32]), record(10, &[0, 1, 1])]),
    ];
    for file in [
        module([Block(17, deep.collect())]),
        module([Block(17, own_member)]),
        module(own_operand),
    ] {
        assert!(
            refusal(&file).contains("limit of 256"),
            "{}",
            refusal(&file)
        );
    }
}

#[test]
fn a_refusal_names_the_function_and_the_byte() {
    let file = function(vec![], 0, vec![record(1, &[1]), record(99, &[])]);
    let message = refusal(&file);
    assert!(
        message.starts_with("instruction record 99 is unknown"),
        "{message}"
    );
    assert!(message.contains("in `@f`, near byte "), "{message}");
}
