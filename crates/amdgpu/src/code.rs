//! How AMD instructions are held in the machine IR.
//!
//! An instruction's operands are a tuple for each of its results, then one for each of its
//! sources, then those that it uses without naming them. `scc` is no operand: its writer and its
//! readers have only moves between them.

use ferrocast_gcn::{Modifiers, Op, Operand as Field};
use ferrocast_ir::{GlobalId, Origin};
use ferrocast_mir::{Function, Inst, Names, Opcode, Unit};

pub const SCALAR: u8 = 0;
pub const VECTOR: u8 = 1;
pub const ACCUMULATOR: u8 = 2;

/// Units of the scalar bank beyond the numbered registers.
pub const VCC: Unit = 106;
pub const M0: Unit = 124;

/// By the binary logarithm of the number of words.
pub const SCALAR_LOADS: [Op; 5] = [
    Op::s_load_dword,
    Op::s_load_dwordx2,
    Op::s_load_dwordx4,
    Op::s_load_dwordx8,
    Op::s_load_dwordx16,
];

/// Defines what is in registers at the start.
pub const ENTRY: Opcode = Opcode(0xff00);
pub const JUMP: Opcode = Opcode(0xff01);
/// To the first successor if the `s_cbranch` whose number is in [`Details::index`] would go.
pub const BRANCH: Opcode = Opcode(0xff02);
/// Goes back to the caller, unless [`Details::index`] is one of the next two.
pub const RETURN: Opcode = Opcode(0xff03);
pub const END_WAVE: u32 = 1;
/// A shader with results runs on into code that the driver adds.
pub const FALL_THROUGH: u32 = 2;
/// The target is the first source.
pub const CALL: Opcode = Opcode(0xff04);
/// The address of the symbol at [`Details::index`] of [`Code::symbols`]. It writes `scc`.
pub const ADDRESS: Opcode = Opcode(0xff05);
/// The text at [`Details::index`] of [`Code::assembly`].
pub const ASSEMBLY: Opcode = Opcode(0xff06);
/// No instruction moves across it.
pub const BOUNDARY: Opcode = Opcode(0xff07);

/// The registers that are never allocated.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
// A `Word` is then two numbers, and is kept in registers.
#[repr(u32)]
pub enum Special {
    Absent,
    Exec,
    Null,
    M0,
    StackPointer,
    FramePointer,
    SharedBase,
    PrivateBase,
}

impl Special {
    pub const STACK_POINTER: u8 = 32;
    pub const FRAME_POINTER: u8 = 33;

    pub fn field(number: u32) -> Field {
        [
            Field::None,
            Field::Exec,
            Field::Null,
            Field::M0,
            Field::Sgpr(Self::STACK_POINTER),
            Field::Sgpr(Self::FRAME_POINTER),
            Field::SharedBase,
            Field::PrivateBase,
        ][number as usize]
    }
}

/// The memories that an access may touch, as bits.
pub mod memory {
    pub const GLOBAL: u8 = 1;
    pub const LOCAL: u8 = 2;
    pub const PRIVATE: u8 = 4;
    pub const ANY: u8 = 7;
}

/// What an instruction must keep its place among, besides those that define its operands.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum Order {
    #[default]
    Free,
    /// Stores to these memories; none if the contents never change.
    Load(u8),
    /// Loads from and stores to these memories.
    Store(u8),
    /// Everything.
    Fixed,
}

/// An instruction's payload.
#[derive(Clone, Copy, Default)]
pub struct Details {
    /// Into [`Code::modifiers`], unless the opcode says otherwise.
    pub index: u32,
    pub results: u8,
    pub sources: u8,
    pub order: Order,
}

impl Details {
    pub fn pack(self) -> u64 {
        let order: u64 = match self.order {
            Order::Free => 0,
            Order::Load(memories) => 8 | u64::from(memories),
            Order::Store(memories) => 16 | u64::from(memories),
            Order::Fixed => 24,
        };
        u64::from(self.index)
            | u64::from(self.results) << 32
            | u64::from(self.sources) << 40
            | order << 48
    }

    pub fn of(inst: &Inst) -> Self {
        let [.., results, sources, order, _] = inst.payload.to_le_bytes();
        let order = match order >> 3 {
            0 => Order::Free,
            1 => Order::Load(order & 7),
            2 => Order::Store(order & 7),
            _ => Order::Fixed,
        };
        Self {
            index: inst.payload as u32,
            results,
            sources,
            order,
        }
    }
}

/// `None` for a pseudo-instruction.
pub fn operation(inst: &Inst) -> Option<Op> {
    Op::from_index(inst.opcode.0)
}

#[derive(Clone, Copy)]
pub enum Substitute {
    /// The index of the first among the instruction's operands, and their number.
    Registers(usize, usize),
    Number(i128),
}

pub struct Assembly {
    pub text: String,
    /// One for each `$N`.
    pub substitutes: Vec<Substitute>,
    pub origin: Origin,
}

/// A function in the machine IR, with what its payloads refer to.
pub struct Code {
    pub function: Function,
    /// The first has none.
    pub modifiers: Vec<Modifiers>,
    /// With whether the address is that of its slot in the GOT.
    pub symbols: Vec<(GlobalId, bool)>,
    pub assembly: Vec<Assembly>,
    /// The bytes of incoming arguments and allocas, with which the frame begins.
    pub frame_size: u32,
}

impl Code {
    pub fn new() -> Self {
        Self {
            function: Function::new(JUMP),
            modifiers: vec![Modifiers::default()],
            symbols: Vec::new(),
            assembly: Vec::new(),
            frame_size: 0,
        }
    }

    pub fn add_modifiers(&mut self, modifiers: Modifiers) -> u32 {
        if modifiers == self.modifiers[0] {
            return 0;
        }
        self.modifiers.push(modifiers);
        self.modifiers.len() as u32 - 1
    }
}

impl Names for Code {
    fn bank(&self, bank: u8) -> &str {
        ["s", "v", "a"][usize::from(bank)]
    }

    fn instruction(&self, inst: &Inst) -> (String, String) {
        let index = Details::of(inst).index;
        let name = match (operation(inst), inst.opcode) {
            (Some(op), _) => {
                return (
                    op.name().to_owned(),
                    describe(self.modifiers[index as usize]),
                );
            }
            (_, BRANCH) => Op::from_index(index as u16).map_or("branch", Op::name),
            (_, ENTRY) => "entry",
            (_, JUMP) => "jump",
            (_, RETURN) => "return",
            (_, CALL) => "call",
            (_, ADDRESS) => "address",
            (_, BOUNDARY) => "boundary",
            _ => {
                return (
                    "asm".to_owned(),
                    format!("{:?}", self.assembly[index as usize].text),
                );
            }
        };
        (name.to_owned(), String::new())
    }

    fn physical(&self, number: u32) -> String {
        [
            "off",
            "exec",
            "null",
            "m0",
            "sp",
            "fp",
            "shared_base",
            "private_base",
        ][number as usize]
            .to_owned()
    }
}

fn describe(modifiers: Modifiers) -> String {
    let fields = [
        ("offset", i64::from(modifiers.offset)),
        ("flags", modifiers.flags.0.into()),
        ("neg", modifiers.neg.into()),
        ("abs", modifiers.abs.into()),
        ("op_sel", modifiers.op_sel.into()),
        ("op_sel_hi", modifiers.op_sel_hi.into()),
    ];
    let set = fields.iter().filter(|field| field.1 != 0);
    set.map(|(name, value)| format!("{name}:{value}"))
        .collect::<Vec<_>>()
        .join(" ")
}
