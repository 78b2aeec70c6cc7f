//! Objects: allocations with bounds and lifetimes.

use crate::{Result, State, unsupported};
use ferrocast_ir::GlobalId;
use std::ops::{Index, IndexMut};

/// Addresses are never reused, and stay below this so that 31-bit pointers can hold them.
const ADDRESS_LIMIT: u64 = 1 << 31;
const LARGEST_OBJECT: u64 = 1 << 26;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectId(u32);

impl ObjectId {
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte {
    pub value: u8,
    /// The bits that `state` speaks of. The others are defined.
    pub open: u8,
    pub state: State,
    /// The open bits that are only known to be [`State::Chosen`], where lanes share the byte.
    chosen: u8,
    pub(crate) object: ObjectId,
}

impl Byte {
    pub const UNINITIALIZED: Self = Self::new(0xa5, State::Undef);

    pub const fn new(value: u8, state: State) -> Self {
        let open = if matches!(state, State::Defined) {
            0
        } else {
            0xff
        };
        Self {
            value,
            open,
            state,
            chosen: 0,
            object: ObjectId::NONE,
        }
    }

    pub const fn defined(value: u8) -> Self {
        Self::new(value, State::Defined)
    }

    pub(crate) fn set_state(&mut self, bits: u8, state: State) {
        let others = self.open & !bits;
        self.chosen &= others;
        self.open = if state == State::Defined {
            others
        } else {
            others | bits
        };
        if others == 0 {
            self.state = state;
        } else if self.state.worst(state) != self.state {
            (self.state, self.chosen) = (state, others);
        } else if state != self.state {
            self.chosen |= self.open & bits;
        }
        if self.open != 0 && self.chosen == self.open {
            (self.state, self.chosen) = (State::Chosen, 0);
        }
    }

    /// The state of a value that is made of these bits.
    pub(crate) fn state_of(self, bits: u8) -> State {
        match self.open & !self.chosen & bits {
            _ if self.open & bits == 0 => State::Defined,
            0 => State::Chosen,
            own if own == bits || self.state == State::Poison => self.state,
            _ => State::Chosen,
        }
    }

    /// Whether it has bits that no computation gave: those of poison, `undef` or a NaN's payload.
    pub fn is_arbitrary(self) -> bool {
        self.open != 0 && self.state != State::Chosen
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Variable,
    Constant,
    Heap,
    /// An `alloca` outside its lifetime markers.
    Dormant,
    Freed,
    /// Declared, but defined in another module.
    External,
    Function(GlobalId),
}

#[derive(Default)]
pub struct Object {
    /// The narrowest space that contains the object, and its address there.
    pub home: u32,
    pub address: u64,
    pub size: u64,
    pub role: Role,
    pub bytes: Vec<Byte>,
}

pub struct Memory {
    /// In order of address. The first is empty and stands for no object.
    objects: Vec<Object>,
    end: u64,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            objects: vec![Object::default()],
            end: 0x1000,
        }
    }
}

impl Memory {
    /// The object gets no more alignment than it asks for, so that assuming more is caught.
    pub fn create(&mut self, home: u32, size: u64, align: u64) -> Result<ObjectId> {
        let address = (self.end + 8).next_multiple_of(2 * align.min(ADDRESS_LIMIT)) + align;
        if size > LARGEST_OBJECT || address + size >= ADDRESS_LIMIT {
            return unsupported("allocating this much memory");
        }
        self.end = address + size;
        let bytes = vec![Byte::UNINITIALIZED; size as usize];
        self.objects.push(Object {
            home,
            address,
            size,
            role: Role::Variable,
            bytes,
        });
        Ok(ObjectId(self.objects.len() as u32 - 1))
    }

    /// Leaves room for the newest object to grow.
    pub fn skip(&mut self, bytes: u64) {
        self.end += bytes;
    }

    pub fn free(&mut self, object: ObjectId) {
        self[object].role = Role::Freed;
        self[object].bytes = Vec::new();
    }

    /// The object that contains an address or ends at it.
    pub fn find(&self, address: u64) -> ObjectId {
        let index = self
            .objects
            .partition_point(|object| object.address <= address)
            - 1;
        let object = &self.objects[index];
        if address - object.address <= object.size {
            ObjectId(index as u32)
        } else {
            ObjectId::NONE
        }
    }
}

impl Index<ObjectId> for Memory {
    type Output = Object;

    fn index(&self, object: ObjectId) -> &Object {
        &self.objects[object.0 as usize]
    }
}

impl IndexMut<ObjectId> for Memory {
    fn index_mut(&mut self, object: ObjectId) -> &mut Object {
        &mut self.objects[object.0 as usize]
    }
}
