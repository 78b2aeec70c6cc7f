//! Values. None is poison, and the bits of a NaN never reach an integer.

use super::builder::{Builder, Holds};
use super::memory::pointer_type;
use super::{GUARDED, patterns};
use crate::types::{
    FLOAT_PREDICATES, FLOATS, INT_PREDICATES, INTEGERS, LANE_COUNTS, Lane, Ty, pick,
};
use std::collections::HashMap;

pub const WRAP_FLAGS: [&str; 3] = ["nuw", "nsw", "nuw nsw"];
const FLOAT_FLAGS: [&str; 3] = ["nnan", "ninf", "nnan ninf"];

/// What the letters of a pattern stand for.
struct Bindings {
    ty: Ty,
    depth: u32,
    shift: u32,
    letters: HashMap<char, String>,
}

impl Builder {
    pub fn compute(&mut self) {
        let (ty, depth) = (self.any_type(), self.rng.u32(..3));
        self.expression(ty, depth);
    }

    pub fn assign(&mut self) {
        let number = self.rng.usize(..self.function.variables.len());
        match self.function.variables[number].holds {
            Holds::Data(ty) => {
                let old = self.read(number);
                // In a loop, an exchange makes phis that read each other.
                let other = self.rng.usize(..self.function.variables.len());
                if other != number && self.function.variables[other].holds == Holds::Data(ty) {
                    let new = self.read(other);
                    self.write(other, old);
                    return self.write(number, new);
                }
                self.add_value(ty, old, None);
                let value = self.operand(ty, 2);
                self.write(number, value);
            }
            Holds::Pointer(home) => self.assign_pointer(number, home),
            Holds::Counter(_) => self.compute(),
        }
    }

    pub fn observe_something(&mut self) {
        let ty = self.any_type();
        let value = self.operand(ty, 1);
        self.observe(ty, &value);
    }

    /// Keeps most of what nothing has read, from this place in the scope on, from being dead.
    pub fn observe_unused(&mut self, start: usize) {
        for known in self
            .function
            .scope
            .values
            .get(start..)
            .unwrap_or_default()
            .to_vec()
        {
            if !self.is_used(&known.name) && self.chance(85) {
                self.observe(known.ty, &known.name);
            }
        }
    }

    pub fn observe_variables(&mut self) {
        for number in 0..self.function.variables.len() {
            if let Holds::Data(ty) = self.function.variables[number].holds {
                let value = self.read(number);
                self.observe(ty, &value);
            }
        }
    }

    /// Stores a value to a slot of its own in the output.
    pub fn observe(&mut self, ty: Ty, value: &str) {
        self.mark_used(value);
        let (wide, extension) = (ty.padded(), pick(&mut self.rng, &["zext", "sext"]));
        let value = if wide == ty {
            value.to_owned()
        } else {
            self.emit(format!("{extension} {ty} {value} to {wide}"))
        };
        let pointer = pointer_type(self.function.output_space);
        let slot = self.emit(format!(
            "getelementptr inbounds i8, {pointer} %out, i32 {}",
            self.output_size
        ));
        self.line(format!("store {wide} {value}, {pointer} {slot}, align 16"));
        self.output_size += wide.store_size().next_multiple_of(16);
    }

    pub fn constant(&mut self, ty: Ty) -> String {
        let is_splat = self.chance(70);
        let mut draw = || match self.rng.u32(..4) {
            0 if ty.lane.is_int() => pick(&mut self.rng, &self.style.favourites) & ty.lane.mask(),
            _ => ty.lane.random(&mut self.rng),
        };
        if is_splat {
            ty.splat(draw())
        } else {
            ty.literal(draw)
        }
    }

    /// An existing value, or a new one that is at most `depth` patterns deep.
    pub fn operand(&mut self, ty: Ty, depth: u32) -> String {
        let name = if depth > 0 && self.chance(45) {
            self.expression(ty, depth - 1)
        } else {
            self.existing(ty)
        };
        self.mark_used(&name);
        name
    }

    fn existing(&mut self, ty: Ty) -> String {
        let variables = self.function.variables.iter().enumerate();
        let fitting: Vec<usize> = variables
            .filter(|entry| entry.1.holds == Holds::Data(ty))
            .map(|entry| entry.0)
            .collect();
        if !fitting.is_empty() && self.chance(30) {
            let number = pick(&mut self.rng, &fitting);
            return self.read(number);
        }
        let values = self.function.scope.values.iter().rev();
        let fitting: Vec<&str> = values
            .filter(|known| known.ty == ty)
            .map(|known| &*known.name)
            .collect();
        if self.rng.usize(..2 * fitting.len() + 1) > 0 {
            let newest = pick(&mut self.rng, &[2, 4, usize::MAX]).min(fitting.len());
            return pick(&mut self.rng, &fitting[..newest]).to_owned();
        }
        let name = self.load(ty);
        self.add_value(ty, name.clone(), None);
        name
    }

    pub fn expression(&mut self, ty: Ty, depth: u32) -> String {
        let name = match self.rng.u32(..10) {
            0..7 if ty.lane == Lane::Int(1) => {
                let compared = self.any_type().lane.times(ty.lanes);
                let table = if compared.lane.is_int() {
                    patterns::INTEGER_TEST
                } else {
                    patterns::FLOAT_TEST
                };
                self.pattern(table, compared, depth)
            }
            0 => self.convert(ty, depth),
            1 if self.style.types.iter().any(|ty| ty.lanes > 1) => self.rearrange(ty, depth),
            _ if !ty.lane.is_int() => self.pattern(patterns::FLOAT, ty, depth),
            2..6 if ty.lane.bits() >= 8 => self.pattern(patterns::WORD, ty, depth),
            _ => self.pattern(patterns::INTEGER, ty, depth),
        };
        self.add_value(ty, name.clone(), None);
        name
    }

    /// `value` with each NaN replaced by the constant with these bits.
    pub fn settle(&mut self, ty: Ty, value: String, bits: u128) -> String {
        if ty.lane.is_int() {
            return value;
        }
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, zeroinitializer"));
        self.emit(format!(
            "select {} {is_nan}, {ty} {}, {ty} {value}",
            ty.of_int(1),
            ty.splat(bits)
        ))
    }

    /// An operand whose bits are all defined.
    pub fn settled_operand(&mut self, ty: Ty, depth: u32) -> String {
        let value = self.operand(ty, depth);
        self.settle(ty, value, 5)
    }

    fn pattern(&mut self, table: &[&str], ty: Ty, depth: u32) -> String {
        let bits = ty.lane.bits();
        let pattern = loop {
            let pattern = pick(&mut self.rng, table);
            if !(bits == 128 && pattern.contains("$X") || bits == 1 && pattern.contains("$Y")) {
                break pattern;
            }
        };
        let shift = self.shift_amount(bits);
        let mut bindings = Bindings {
            ty,
            depth,
            shift,
            letters: HashMap::new(),
        };
        let mut result = String::new();
        for (instruction, digit) in pattern.split("; ").zip('0'..) {
            let mut pieces = instruction.trim_start_matches('!').split('$');
            let mut text = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let letter = char::from(piece.as_bytes()[0]);
                if !bindings.letters.contains_key(&letter) {
                    let meaning = self.meaning(letter, &bindings);
                    bindings.letters.insert(letter, meaning);
                }
                text = text + &bindings.letters[&letter] + &piece[1..];
            }
            result = self.emit(
                text + if instruction.starts_with('!') {
                    GUARDED
                } else {
                    ""
                },
            );
            bindings.letters.insert(digit, result.clone());
        }
        result
    }

    /// Never the top bit, so that two to this power is positive.
    fn shift_amount(&mut self, bits: u32) -> u32 {
        let any = self.rng.u32(..bits);
        pick(&mut self.rng, &[1, 2, 3, 8, bits / 2, any, any])
            .max(1)
            .min(bits.saturating_sub(2))
    }

    fn meaning(
        &mut self,
        letter: char,
        &Bindings {
            ty, depth, shift, ..
        }: &Bindings,
    ) -> String {
        let (lane, bits) = (ty.lane, ty.lane.bits());
        let resized = |rng: &mut _, order| {
            let lanes: Vec<Lane> = INTEGERS
                .into_iter()
                .filter(|other| other.bits().cmp(&bits) == order)
                .collect();
            pick(rng, &lanes).times(ty.lanes).to_string()
        };
        match letter {
            'T' => ty.to_string(),
            'S' => ty.suffix(),
            'B' => ty.of_int(1).to_string(),
            'X' => resized(&mut self.rng, std::cmp::Ordering::Greater),
            'Y' => resized(&mut self.rng, std::cmp::Ordering::Less),
            'a' | 'b' | 'c' => self.operand(ty, depth),
            'p' | 'q' => self.operand(ty.of_int(1), depth.max(1)),
            'g' => self.settled_operand(ty, depth),
            'i' => {
                let value = self.operand(ty, depth);
                self.settle(ty, value, lane.mask())
            }
            'k' | 'l' => self.constant(ty),
            'd' => {
                let divisor = lane.random(&mut self.rng);
                ty.splat(if divisor == 0 || divisor == lane.mask() {
                    10
                } else {
                    divisor
                })
            }
            'z' => ty.splat(0),
            'u' => ty.splat(1),
            'f' => ty.splat(lane.mask()),
            'j' => ty.splat(lane.sign()),
            'n' => ty.splat(bits.into()),
            'h' => ty.splat((bits - 1).into()),
            's' => ty.splat(shift.into()),
            't' => ty.splat(self.rng.u128(..u128::from(bits))),
            'r' => ty.splat((bits - shift).into()),
            'o' => ty.splat(1 << shift),
            'm' => ty.splat((1 << shift) - 1),
            _ => self.keyword(letter, lane.is_int()),
        }
    }

    fn keyword(&mut self, letter: char, is_int: bool) -> String {
        let options: &[&str] = match (letter, is_int) {
            ('W', _) => return self.flags(&WRAP_FLAGS).to_owned(),
            ('E', _) => return self.flags(&["exact"]).to_owned(),
            ('F', _) => return self.flags(&FLOAT_FLAGS).to_owned(),
            ('G', _) => return self.flags(&["samesign"]).to_owned(),
            ('O' | 'V', true) => &["add", "add", "sub", "mul", "and", "or", "xor"],
            ('O' | 'V', false) => &["fadd", "fsub", "fmul", "fdiv"],
            ('L', _) => &["and", "or", "xor"],
            ('H', true) => &["shl", "lshr", "ashr"],
            ('H', false) => &["floor", "ceil", "trunc", "rint", "round", "roundeven"],
            ('M', true) => &[
                "smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat",
            ],
            ('M', false) => &[
                "minnum",
                "maxnum",
                "minimum",
                "maximum",
                "minimumnum",
                "maximumnum",
            ],
            ('P' | 'Q', true) => &INT_PREDICATES,
            ('P' | 'Q', false) => &FLOAT_PREDICATES,
            ('e' | 'w', _) => &["zext", "sext"],
            _ => unreachable!("no pattern has `${letter}`"),
        };
        let word = pick(&mut self.rng, options);
        if matches!(letter, 'M' | 'P' | 'Q') {
            word.to_owned()
        } else {
            self.with_flags(word)
        }
    }

    pub fn with_flags(&mut self, op: &str) -> String {
        let flags = match op {
            "add" | "sub" | "mul" | "shl" => self.flags(&WRAP_FLAGS),
            "lshr" | "ashr" => self.flags(&["exact"]),
            "or" => self.flags(&["disjoint"]),
            "zext" | "uitofp" => self.flags(&["nneg"]),
            "fadd" | "fsub" | "fmul" | "fdiv" => self.flags(&FLOAT_FLAGS),
            _ => "",
        };
        if flags.is_empty() {
            op.to_owned()
        } else {
            format!("{op} {flags}")
        }
    }

    fn convert(&mut self, to: Ty, depth: u32) -> String {
        let has_floats = self.style.types.iter().any(|ty| !ty.lane.is_int());
        let lane = match self.rng.u32(..4) {
            0 => pick(&mut self.rng, &INTEGERS),
            1 if has_floats => pick(&mut self.rng, &FLOATS),
            _ => self.any_type().lane,
        };
        let from = lane.times(to.lanes);
        let order = lane.bits().cmp(&to.lane.bits());
        if order.is_eq() && (lane.is_int() == to.lane.is_int() || self.rng.bool()) {
            let value = self.settled_operand(from, depth);
            return self.emit(format!("bitcast {from} {value} to {to}"));
        }
        let value = self.operand(from, depth);
        let op = match (lane.is_int(), to.lane.is_int()) {
            (true, true) if order.is_gt() => "trunc",
            (true, true) => pick(&mut self.rng, &["zext", "sext"]),
            (true, false) => pick(&mut self.rng, &["uitofp", "sitofp"]),
            (false, false) if order.is_gt() => "fptrunc",
            (false, false) => "fpext",
            (false, true) => return self.float_to_integer(from, &value, to),
        };
        let op = self.with_flags(op);
        self.emit(format!("{op} {from} {value} to {to}"))
    }

    fn float_to_integer(&mut self, from: Ty, value: &str, to: Ty) -> String {
        let op = pick(&mut self.rng, &["fptosi", "fptoui"]);
        if self.rng.bool() {
            return self.emit(format!(
                "call {to} @llvm.{op}.sat.{}.{}({from} {value})",
                to.suffix(),
                from.suffix()
            ));
        }
        let magnitude = self.emit(format!(
            "call {from} @llvm.fabs.{}({from} {value})",
            from.suffix()
        ));
        let limit = from.splat(from.lane.power_of_two(to.lane.bits() as i32 - 1));
        let fits = self.emit(format!("fcmp olt {from} {magnitude}, {limit}"));
        let whole = self.emit(format!(
            "{op} {from} {} to {to}",
            if op == "fptosi" { value } else { &magnitude }
        ));
        self.emit(format!(
            "select {} {fits}, {to} {whole}, {to} zeroinitializer",
            to.of_int(1)
        ))
    }

    /// Moves lanes, or reads the same bits in another shape.
    fn rearrange(&mut self, ty: Ty, depth: u32) -> String {
        let lanes = INTEGERS.into_iter().chain(FLOATS);
        let shapes = lanes.flat_map(|lane| LANE_COUNTS.map(|count| lane.times(count)));
        let shapes: Vec<Ty> = shapes.filter(|other| other.bits() == ty.bits()).collect();
        let source = match self.any_type().lanes {
            1 => ty.lane.times(pick(&mut self.rng, &[2, 4])),
            count => ty.lane.times(count),
        };
        match (self.rng.u32(..5), ty.lanes) {
            (0, _) if !shapes.is_empty() => {
                let from = pick(&mut self.rng, &shapes);
                let value = self.settled_operand(from, depth);
                self.emit(format!("bitcast {from} {value} to {ty}"))
            }
            (1, 1) if ty.lane.is_int() => {
                let op = pick(
                    &mut self.rng,
                    &["add", "mul", "and", "or", "xor", "smax", "umin"],
                );
                let vector = self.operand(source, depth);
                self.emit(format!(
                    "call {ty} @llvm.vector.reduce.{op}.{}({source} {vector})",
                    source.suffix()
                ))
            }
            (_, 1) => {
                let (vector, index) = (self.operand(source, depth), self.index(source.lanes));
                self.emit(format!("extractelement {source} {vector}, i32 {index}"))
            }
            (1, _) => {
                let (vector, lane, index) = (
                    self.operand(ty, depth),
                    self.operand(ty.scalar(), depth),
                    self.index(ty.lanes),
                );
                self.emit(format!(
                    "insertelement {ty} {vector}, {} {lane}, i32 {index}",
                    ty.lane
                ))
            }
            (2, _) => (0..ty.lanes).fold("poison".to_owned(), |vector, index| {
                let lane = self.operand(ty.scalar(), 0);
                self.emit(format!(
                    "insertelement {ty} {vector}, {} {lane}, i32 {index}",
                    ty.lane
                ))
            }),
            (kind, _) => {
                let first = self.operand(source, depth);
                let second = if kind == 3 {
                    self.operand(source, depth)
                } else {
                    "poison".to_owned()
                };
                let choices = u128::from(source.lanes) * if kind == 3 { 2 } else { 1 };
                let mask = ty.of_int(32).literal(|| self.rng.u128(..choices));
                self.emit(format!(
                    "shufflevector {source} {first}, {source} {second}, {} {mask}",
                    ty.of_int(32)
                ))
            }
        }
    }

    /// An `i32` below `limit`, which is a constant as often as the style says.
    pub fn index(&mut self, limit: u32) -> String {
        let values = self.function.scope.values.iter().rev();
        let counter = values
            .filter(|known| known.ty == Ty::I32 && known.name != "%thread")
            .find(|known| known.below.is_some_and(|below| below <= limit));
        match counter.map(|known| known.name.clone()) {
            Some(name) if self.chance(60) => name,
            _ if self.chance(self.style.computed_offsets) => self.computed_index(limit),
            _ => self.rng.u32(..limit).to_string(),
        }
    }

    pub fn computed_index(&mut self, limit: u32) -> String {
        let value = self.operand(Ty::I32, 1);
        match self.rng.u32(..3) {
            _ if !limit.is_power_of_two() => self.emit(format!("urem i32 {value}, {limit}")),
            // This sum wraps, so its constant cannot move into a wider address.
            0 => {
                let negative = self.emit(format!("or i32 {value}, -{limit}"));
                self.emit(format!("add i32 {negative}, {limit}"))
            }
            _ => self.emit(format!("and i32 {value}, {}", limit - 1)),
        }
    }
}
