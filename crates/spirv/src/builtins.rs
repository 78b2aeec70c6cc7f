//! OpenCL's built-in functions, under their OpenCL C, `__spirv_` and `llvm.spv.` names.
//!
//! Each family recognizes its names, once for each declaration, and writes its calls. Writing gives
//! `None` if a call does not have the builtin's types.

mod atomics;
mod conversions;
mod groups;
mod images;
mod instructions;
mod library;
mod transfers;
mod work_items;

use crate::function::Writer;
use crate::layout::{is_float, is_integer, is_vector};
use crate::mangling::{Mangled, Number};
use crate::words::Id;
use ferrocast_ir::{GlobalId, Type, Value, is_type_suffix};
use smallvec::SmallVec;
use spirv::Op;

#[derive(Clone, Copy)]
pub enum Builtin {
    WorkItem(work_items::Query),
    Library(library::Function),
    Conversion(conversions::Conversion),
    Transfer(transfers::Transfer),
    Atomic(atomics::Atomic),
    Group(groups::Collective),
    Image(images::Operation),
    Instruction(instructions::Instruction),
    /// A hint, whose result is its first argument if it has one.
    Nothing,
    Unsupported,
}

/// A function's name without its mangling, or without `llvm.` and its type suffixes.
#[derive(Clone, Copy)]
enum Name<'a> {
    OpenCl(&'a str),
    /// After `__spirv_`.
    Spirv(&'a str),
    Intrinsic(&'a str),
}

/// What the mangling says of the first parameters.
type Numbers = SmallVec<[Number; 3]>;

/// The families of OpenCL's functions that need pipes or a queue on the device.
const UNSUPPORTED: [&str; 16] = [
    "enqueue_kernel",
    "enqueue_marker",
    "get_kernel_work_group_size",
    "get_kernel_preferred_work_group_size",
    "get_kernel_sub_group_count",
    "get_kernel_max_sub_group_size",
    "get_default_queue",
    "ndrange_",
    "create_user_event",
    "set_user_event_status",
    "retain_event",
    "release_event",
    "is_valid_event",
    "capture_event_profiling_info",
    "is_valid_reserve_id",
    "get_pipe_",
];

fn read_name(symbol: &str) -> Option<(Name<'_>, Numbers)> {
    if let Some(mut stem) = symbol.strip_prefix("llvm.") {
        while let Some((rest, last)) = stem.rsplit_once('.')
            && is_type_suffix(last)
        {
            stem = rest;
        }
        return Some((Name::Intrinsic(stem), Numbers::new()));
    }
    let (name, numbers) = match Mangled::parse(symbol) {
        Some(mangled) => (mangled.name, mangled.numbers().take(3).collect()),
        None if symbol.starts_with("__") || symbol == "printf" => (symbol, Numbers::new()),
        None => return None,
    };
    Some((
        name.strip_prefix("__spirv_")
            .map_or(Name::OpenCl(name), Name::Spirv),
        numbers,
    ))
}

/// The row of a table that has this name.
fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

fn is_unsigned(numbers: &Numbers) -> bool {
    numbers.first().is_some_and(|number| number.is_unsigned)
}

/// Whether a symbol is `to_global`, `to_local` or `to_private` in one of their spellings.
pub fn is_explicit_cast(symbol: &[u8]) -> bool {
    match str::from_utf8(symbol).ok().and_then(read_name) {
        Some((Name::OpenCl(name), _)) => matches!(
            name.trim_start_matches('_'),
            "to_global" | "to_local" | "to_private"
        ),
        Some((Name::Spirv(name), _)) => name.starts_with("GenericCastToPtrExplicit"),
        _ => false,
    }
}

impl Builtin {
    /// `None` for an ordinary function, which is imported.
    fn of_function(symbol: &[u8]) -> Option<Self> {
        let symbol = str::from_utf8(symbol).ok()?;
        let (name, numbers) = read_name(symbol)?;
        let known = (work_items::recognize(name).map(Self::WorkItem))
            .or_else(|| library::recognize(name, &numbers).map(Self::Library))
            .or_else(|| conversions::recognize(name, &numbers).map(Self::Conversion))
            .or_else(|| transfers::recognize(name, &numbers).map(Self::Transfer))
            .or_else(|| atomics::recognize(name, &numbers).map(Self::Atomic))
            .or_else(|| groups::recognize(name, &numbers).map(Self::Group))
            .or_else(|| images::recognize(name, symbol).map(Self::Image))
            .or_else(|| instructions::recognize(name, &numbers).map(Self::Instruction));
        known.or(match name {
            Name::Intrinsic(stem) if is_hint(stem) => Some(Self::Nothing),
            Name::OpenCl(name) => {
                let is_listed = UNSUPPORTED
                    .iter()
                    .any(|family| name.trim_start_matches('_').starts_with(family));
                let is_of_pipes = name.starts_with("__")
                    && (name.contains("read_pipe") || name.contains("write_pipe"));
                (is_listed || is_of_pipes).then_some(Self::Unsupported)
            }
            _ => Some(Self::Unsupported),
        })
    }

    pub fn of_variable(symbol: &[u8]) -> Option<Self> {
        let name = str::from_utf8(symbol).ok()?.strip_prefix("__spirv_")?;
        work_items::recognize(Name::Spirv(name)).map(Self::WorkItem)
    }
}

fn is_hint(stem: &str) -> bool {
    stem.starts_with("experimental.convergence.")
        || matches!(
            stem,
            "annotation"
                | "ptr.annotation"
                | "var.annotation"
                | "launder.invariant.group"
                | "strip.invariant.group"
                | "threadlocal.address"
                | "ssa.copy"
        )
}

impl Writer<'_, '_> {
    /// `None` if the callee is no builtin.
    pub fn builtin(&mut self, callee: GlobalId, call: Value, arguments: &[Value]) -> Option<Id> {
        let (symbol, ty) = (self.module.name_of(callee), self.body[call].ty);
        let known = &mut self.unit.written[callee.index()].builtin;
        let builtin = (*known.get_or_insert_with(|| Builtin::of_function(symbol)))?;
        let is_legal = |ty| self.unit.layouts.is_value(self.module, ty);
        let id = match builtin {
            Builtin::Unsupported => None,
            _ if !is_legal(ty)
                || !arguments
                    .iter()
                    .all(|&argument| is_legal(self.type_of(argument))) =>
            {
                None
            }
            Builtin::WorkItem(query) => self.work_item(query, ty, arguments),
            Builtin::Library(function) => self.library_call(function, ty, arguments),
            Builtin::Conversion(conversion) => self.conversion(conversion, ty, arguments),
            Builtin::Transfer(transfer) => self.transfer(transfer, ty, arguments),
            Builtin::Atomic(atomic) => self.atomic_call(atomic, ty, arguments),
            Builtin::Group(collective) => self.collective(collective, ty, arguments),
            Builtin::Image(operation) => self.image_call(operation, ty, arguments),
            Builtin::Instruction(instruction) => self.named_instruction(instruction, ty, arguments),
            Builtin::Nothing if matches!(ty, Type::VOID | Type::TOKEN) => Some(0),
            Builtin::Nothing => arguments
                .first()
                .filter(|&&first| self.type_of(first) == ty)
                .map(|&first| self.id(first)),
        };
        Some(id.unwrap_or_else(|| {
            let name = String::from_utf8_lossy(symbol);
            self.unit.refuse(match builtin {
                Builtin::Unsupported => format!("`@{name}` is not supported in SPIR-V"),
                _ => {
                    format!("`@{name}` is a builtin, but not with these arguments and this result")
                }
            })
        }))
    }

    /// Whether a type is an integer, or one of SPIR-V's vectors of them.
    fn has_integers(&self, ty: Type) -> bool {
        is_integer(ty) || is_vector(self.module, ty) && is_integer(self.module.types.scalar(ty))
    }

    fn has_floats(&self, ty: Type) -> bool {
        is_float(ty) || is_vector(self.module, ty) && is_float(self.module.types.scalar(ty))
    }

    fn has_numbers(&self, ty: Type) -> bool {
        self.has_integers(ty) || self.has_floats(ty)
    }

    /// An argument that has this type.
    fn exactly(&mut self, value: Value, ty: Type) -> Option<Id> {
        (self.type_of(value) == ty).then(|| self.id(value))
    }

    /// An integer argument, in the width of `ty`.
    fn integer(&mut self, value: Value, ty: Type) -> Option<Id> {
        self.module.types.int_bits(self.type_of(value))?;
        Some(match self.module.as_int(value) {
            Some(known) => self.unit.splat(ty, known as u64),
            None => self.resize(value, ty, false),
        })
    }

    fn literal(&self, value: Value) -> Option<u32> {
        u32::try_from(self.module.as_int(value)?).ok()
    }

    /// A truth value that may be given as an integer.
    fn condition(&mut self, value: Value) -> Option<Id> {
        let (ty, id) = (self.type_of(value), self.id(value));
        match self.module.types.scalar(ty) {
            Type::I1 => Some(id),
            _ => self.has_integers(ty).then(|| self.is_set(id, ty)),
        }
    }

    /// Writes a test, and gives its result as a `ty`: in OpenCL C truth is 1, or -1 in a vector.
    fn test(&mut self, op: Op, ty: Type, operands: &[u32]) -> Option<Id> {
        let bools = self.shaped(ty, Type::I1);
        let holds = self.emit(op, bools, operands);
        match self.module.types.scalar(ty) {
            Type::I1 => Some(holds),
            lane => self
                .has_integers(ty)
                .then(|| self.number_from(holds, ty, if lane == ty { 1 } else { u64::MAX })),
        }
    }
}
