//! Pointers and accesses. A thread writes only memory that it owns, and all of that is initialized.

use super::REGION;
use super::builder::{Builder, Holds};
use crate::types::{Ty, pick};
use ferrocast_target::nvptx::{CONSTANT, GENERIC, GLOBAL, LOCAL, SHARED};

/// Every pointer is aligned to 16 bytes and has at least this many after it.
pub const LEAST_ROOM: u32 = 32;

#[derive(Clone, PartialEq)]
pub struct Pointer {
    pub name: String,
    pub space: u32,
    /// The space that it points into, if that is always the same.
    pub home: Option<u32>,
    pub room: u32,
    pub is_writable: bool,
}

pub fn pointer_type(space: u32) -> String {
    if space == GENERIC {
        "ptr".to_owned()
    } else {
        format!("ptr addrspace({space})")
    }
}

impl Pointer {
    /// A generic pointer to writable memory.
    pub fn generic(name: String, home: Option<u32>, room: u32) -> Self {
        Self {
            name,
            space: GENERIC,
            home,
            room,
            is_writable: true,
        }
    }
}

impl std::fmt::Display for Pointer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", pointer_type(self.space), self.name)
    }
}

impl Builder {
    /// Brings a kernel's memory into scope, and gives the parts that are not its output.
    pub fn open_regions(&mut self, space: u32) -> Vec<Pointer> {
        let root = |name: &str, space, home, is_writable| Pointer {
            name: name.to_owned(),
            space,
            home: Some(home),
            room: REGION,
            is_writable,
        };
        self.function.scope.pointers = vec![
            root("%in", space, GLOBAL, false),
            root("%out", space, GLOBAL, true),
        ];
        if self.chance(25) {
            self.function
                .scope
                .pointers
                .push(root("@table", CONSTANT, CONSTANT, false));
        }
        let mut hidden = Vec::new();
        if self.chance(40) {
            let name = self.emit(format!(
                "getelementptr [{REGION} x i8], ptr addrspace(3) @tile, i32 %thread"
            ));
            hidden.push(root(&name, SHARED, SHARED, true));
        }
        for _ in 0..self.rng.u32(..3) {
            hidden.push(self.new_local());
        }
        hidden.iter().for_each(|region| self.initialize(region));
        hidden
    }

    pub fn new_local(&mut self) -> Pointer {
        let (shape, room) = pick(
            &mut self.rng,
            &[
                ("[8 x i32]", 32),
                ("{ i64, [2 x i32], <4 x float> }", 32),
                ("[64 x i8]", 64),
            ],
        );
        Pointer::generic(self.alloca(format!("{shape}, align 16")), Some(LOCAL), room)
    }

    /// Fills new memory and brings it into scope.
    pub fn initialize(&mut self, region: &Pointer) {
        let source = self.function.scope.pointers[0].clone();
        if source.room >= region.room && self.rng.bool() {
            self.copy(
                "memcpy",
                (region, 16),
                (&source, 16),
                &region.room.to_string(),
            );
        } else {
            self.fill(region, 16, &region.room.to_string());
        }
        self.function.scope.pointers.push(region.clone());
    }

    pub fn observe_regions(&mut self, regions: &[Pointer]) {
        for region in regions {
            if self.chance(70) {
                let words = Ty::I32.lane.times(region.room / 4);
                let contents = self.emit(format!("load {words}, {region}, align 16"));
                self.observe(words, &contents);
            }
        }
    }

    fn pointer_where(&mut self, suits: impl Fn(&Pointer) -> bool) -> Option<Pointer> {
        let mut fitting: Vec<Pointer> = self
            .function
            .scope
            .pointers
            .iter()
            .filter(|&p| suits(p))
            .cloned()
            .collect();
        for number in 0..self.function.variables.len() {
            if let Holds::Pointer(home) = self.function.variables[number].holds
                && suits(&Pointer::generic(String::new(), home, LEAST_ROOM))
                && self.chance(30)
            {
                return Some(Pointer::generic(self.read(number), home, LEAST_ROOM));
            }
        }
        (!fitting.is_empty()).then(|| fitting.swap_remove(self.rng.usize(..fitting.len())))
    }

    pub fn any_pointer(&mut self, must_write: bool) -> Pointer {
        let pointer = self.pointer_where(|pointer| pointer.is_writable || !must_write);
        pointer.expect("every function starts with a writable pointer")
    }

    pub fn cast(&mut self, pointer: Pointer, space: u32) -> Pointer {
        if pointer.space == space {
            return pointer;
        }
        Pointer {
            name: self.emit(format!(
                "addrspacecast {pointer} to {}",
                pointer_type(space)
            )),
            space,
            ..pointer
        }
    }

    /// The pointer `index` elements of `size` bytes further on. Its room is left as it was.
    fn step(&mut self, pointer: &Pointer, size: u32, index: &str) -> Pointer {
        let index = match self.rng.u32(..3) {
            0 if index.starts_with('%') => {
                let extension = pick(&mut self.rng, &["zext", "sext"]);
                let extension = self.with_flags(extension);
                format!(
                    "i64 {}",
                    self.emit(format!("{extension} i32 {index} to i64"))
                )
            }
            _ => format!("i32 {index}"),
        };
        let flags = self.flags(&["inbounds", "inbounds nuw", "nuw", "nusw"]);
        Pointer {
            name: self.emit(format!(
                "getelementptr {flags} [{size} x i8], {pointer}, {index}"
            )),
            ..pointer.clone()
        }
    }

    /// A place for `size` bytes, and its alignment.
    fn place(&mut self, pointer: &Pointer, size: u32) -> (Pointer, u32) {
        let natural = size.next_power_of_two().min(16);
        let align = if self.chance(85) {
            natural
        } else {
            natural.min(1 << self.rng.u32(..4))
        };
        let places = (pointer.room - size) / align + 1;
        let index = self.index(1 << places.ilog2());
        let mut place = self.step(pointer, align, &index);
        let spare = places - (1 << places.ilog2());
        if spare > 0 && self.rng.bool() {
            place = self.step(&place, align, &spare.to_string());
        }
        (place, align)
    }

    /// Any value of a type, from memory.
    pub fn load(&mut self, ty: Ty) -> String {
        let wide = ty.padded();
        if wide.store_size() > LEAST_ROOM as usize {
            return (0..ty.lanes).fold("poison".to_owned(), |vector, index| {
                let lane = self.load(ty.scalar());
                self.emit(format!(
                    "insertelement {ty} {vector}, {} {lane}, i32 {index}",
                    ty.lane
                ))
            });
        }
        let pointer = if self.rng.bool() {
            self.function.scope.pointers[0].clone()
        } else {
            self.any_pointer(false)
        };
        let (place, align) = self.place(&pointer, wide.store_size() as u32);
        let volatile = self.volatility(&place);
        let value = self.emit(format!("load {volatile}{wide}, {place}, align {align}"));
        if wide == ty {
            value
        } else {
            self.emit(format!("trunc {wide} {value} to {ty}"))
        }
    }

    /// Loads the `i32` at an index below 8.
    pub fn load_word(&mut self, index: &str) -> String {
        let pointer = self.any_pointer(false);
        let place = self.step(&pointer, 4, index);
        self.emit(format!("load i32, {place}, align 4"))
    }

    fn volatility(&mut self, place: &Pointer) -> &'static str {
        if place.is_writable && self.chance(4) {
            "volatile "
        } else {
            ""
        }
    }

    /// A type with no padding that fits behind every pointer.
    fn storable_type(&mut self) -> Ty {
        let ty = if self.chance(20) {
            Ty::I32.of_int(8 << self.rng.u32(..4))
        } else {
            self.any_type().padded()
        };
        if ty.store_size() > LEAST_ROOM as usize {
            ty.scalar()
        } else {
            ty
        }
    }

    pub fn load_or_store(&mut self) {
        let ty = self.storable_type();
        if self.rng.bool() {
            let value = self.load(ty);
            return self.add_value(ty, value, None);
        }
        let value = if self.chance(15) {
            self.constant(ty)
        } else {
            self.settled_operand(ty, 1)
        };
        let pointer = self.any_pointer(true);
        let (place, align) = self.place(&pointer, ty.store_size() as u32);
        let volatile = self.volatility(&place);
        self.line(format!(
            "store {volatile}{ty} {value}, {place}, align {align}"
        ));
    }

    /// Accesses that could be merged, but for what may come between them.
    pub fn access_neighbours(&mut self) {
        let ty = self.storable_type().scalar();
        let (size, stores) = (ty.store_size() as u32, self.rng.bool());
        let count = pick(&mut self.rng, &[2, 3, 4, 4, 8]).min(LEAST_ROOM / size);
        let pointer = self.any_pointer(stores);
        let (base, align) = self.place(&pointer, size * count);
        let mut order: Vec<u32> = (0..count).collect();
        if self.chance(30) {
            self.rng.shuffle(&mut order);
        }
        for index in order {
            let place = self.step(&base, size, &index.to_string());
            let align = 1 << (align | (size * index)).trailing_zeros();
            if stores {
                let value = self.settled_operand(ty, 0);
                self.line(format!("store {ty} {value}, {place}, align {align}"));
            } else {
                let value = self.emit(format!("load {ty}, {place}, align {align}"));
                self.add_value(ty, value, None);
            }
            if self.chance(20) {
                self.load_or_store();
            }
        }
    }

    pub fn derive_pointer(&mut self) {
        let pointer = self.any_pointer(false);
        let derived = match self.rng.u32(..8) {
            0..3 => {
                let space = if pointer.space == GENERIC {
                    pointer.home.unwrap_or(GENERIC)
                } else {
                    GENERIC
                };
                self.cast(pointer, space)
            }
            3..5 => {
                let index = self.index((pointer.room - LEAST_ROOM) / 16 + 1);
                Pointer {
                    room: LEAST_ROOM,
                    ..self.step(&pointer, 16, &index)
                }
            }
            5 if pointer.space == GENERIC => {
                let address = self.emit(format!("ptrtoint {pointer} to i64"));
                Pointer {
                    name: self.emit(format!("inttoptr i64 {address} to ptr")),
                    ..pointer
                }
            }
            _ => {
                let other = self.any_pointer(false);
                let space = if pointer.space == other.space {
                    other.space
                } else {
                    GENERIC
                };
                let (first, second) = (self.cast(pointer, space), self.cast(other, space));
                let condition = self.operand(Ty::BOOL, 1);
                Pointer {
                    name: self.emit(format!("select i1 {condition}, {first}, {second}")),
                    space,
                    home: first.home.filter(|_| first.home == second.home),
                    room: first.room.min(second.room),
                    is_writable: first.is_writable && second.is_writable,
                }
            }
        };
        self.function.scope.pointers.push(derived);
    }

    pub fn declare_pointer(&mut self) {
        let pointer = self.any_pointer(true);
        let home = pointer.home.filter(|_| self.chance(70));
        let name = self.cast(pointer, GENERIC).name;
        self.declare(Holds::Pointer(home), name);
    }

    pub fn assign_pointer(&mut self, variable: usize, home: Option<u32>) {
        let pointer = self.pointer_where(|pointer| {
            pointer.is_writable && (home.is_none() || pointer.home == home)
        });
        if let Some(pointer) = pointer.filter(|_| !self.function.has_temporary) {
            let name = self.cast(pointer, GENERIC).name;
            self.write(variable, name);
        }
    }

    fn fill(&mut self, to: &Pointer, align: u32, length: &str) {
        let ty = Ty::I32.of_int(8);
        let byte = if self.chance(70) {
            self.constant(ty)
        } else {
            self.operand(ty, 0)
        };
        let (space, to) = (to.space, aligned(to, align));
        self.line(format!(
            "call void @llvm.memset.p{space}.i32({to}, i8 {byte}, i32 {length}, i1 false)"
        ));
    }

    fn copy(&mut self, how: &str, to: (&Pointer, u32), from: (&Pointer, u32), length: &str) {
        let overloads = format!("p{}.p{}.i32", to.0.space, from.0.space);
        let (to, from) = (aligned(to.0, to.1), aligned(from.0, from.1));
        self.line(format!(
            "call void @llvm.{how}.{overloads}({to}, {from}, i32 {length}, i1 false)"
        ));
    }

    pub fn move_bytes(&mut self) {
        let size = pick(&mut self.rng, &[1, 3, 4, 8, 12, 16, 20, 32]);
        let length = if self.chance(self.style.computed_offsets) {
            self.computed_index(size + 1)
        } else {
            size.to_string()
        };
        let (target, source) = (self.any_pointer(true), self.any_pointer(false));
        let (to, align) = self.place(&target, size);
        if self.chance(30) {
            return self.fill(&to, align, &length);
        }
        let are_apart =
            source.home.is_some() && target.home.is_some() && source.home != target.home;
        let (from, from_align) = self.place(&source, size);
        self.copy(
            if are_apart { "memcpy" } else { "memmove" },
            (&to, align),
            (&from, from_align),
            &length,
        );
    }

    pub fn update_atomically(&mut self) {
        let Some(pointer) =
            self.pointer_where(|p| p.is_writable && matches!(p.home, Some(GLOBAL | SHARED)))
        else {
            return self.load_or_store();
        };
        let ty = Ty::I32.of_int(pick(&mut self.rng, &[8, 16, 32, 32, 64]));
        let (size, value) = (ty.store_size() as u32, self.operand(ty, 1));
        let index = self.index(LEAST_ROOM / size);
        let place = self.step(&pointer, size, &index);
        let old = if self.chance(25) {
            let expected = self.operand(ty, 0);
            let pair = self.emit(format!(
                "cmpxchg {place}, {ty} {expected}, {ty} {value} monotonic monotonic"
            ));
            self.emit(format!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
        } else {
            let op = pick(
                &mut self.rng,
                &[
                    "xchg", "add", "sub", "and", "nand", "or", "xor", "max", "umin",
                ],
            );
            self.emit(format!("atomicrmw {op} {place}, {ty} {value} monotonic"))
        };
        self.add_value(ty, old, None);
    }

    /// Local memory that lives for a few statements.
    pub fn use_temporary(&mut self) {
        let (region, outer) = (self.new_local(), self.function.scope.pointers.len());
        let had_temporary = std::mem::replace(&mut self.function.has_temporary, true);
        // A jump past the end of its lifetime would leave it in scope.
        let exits = std::mem::take(&mut self.function.exits);
        self.line(format!("call void @llvm.lifetime.start.p0({region})"));
        self.initialize(&region);
        self.nested(4);
        self.observe_regions(std::slice::from_ref(&region));
        self.line(format!("call void @llvm.lifetime.end.p0({region})"));
        self.function.scope.pointers.truncate(outer);
        (self.function.has_temporary, self.function.exits) = (had_temporary, exits);
    }
}

fn aligned(pointer: &Pointer, align: u32) -> String {
    format!(
        "{} align {align} {}",
        pointer_type(pointer.space),
        pointer.name
    )
}
