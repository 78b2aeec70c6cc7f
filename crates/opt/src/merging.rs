//! Merges adjacent loads, and adjacent stores, into vector accesses.

use crate::manager::Function;
use crate::sroa::is_bytes;
use ferrocast_analysis::{Effects, Place, accessed_type, known_alignment};
use ferrocast_ir::{Build, Inst, MetaKind, Op, Outcome, Rewriter, Type, Value, align_at};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const WIDEST: u64 = 16;
/// How many other accesses may lie among those that are merged.
const MOST_DISTANCE: usize = 96;

/// An instruction that touches memory, between two that may not return.
struct Event {
    value: Value,
    effects: Effects,
    /// Of a plain access; once it is merged, of the whole.
    place: Option<Place>,
}

struct Run {
    members: SmallVec<[Value; 4]>,
    base: Value,
    offset: i64,
    align: u64,
}

struct Merger<'m, 'a> {
    f: &'m mut Function<'a>,
    events: Vec<Event>,
    /// By the member whose place the merged access takes; the others have `None`.
    runs: FxHashMap<Value, Option<Run>>,
}

impl Merger<'_, '_> {
    fn place(&self, event: usize) -> Place {
        self.events[event].place.expect("a plain access")
    }

    fn can_gather(&self, members: &[usize], whole: &Place, is_store: bool) -> bool {
        let (module, body) = (&*self.f.module, &*self.f.body);
        let aliasing = self.f.aliasing();
        let between =
            members.iter().copied().min().unwrap_or(0)..members.iter().copied().max().unwrap_or(0);
        let conflicts = |event: &Event| match &event.place {
            _ if !is_store && !event.effects.has_any(Effects::WRITES) => false,
            Some(place) => aliasing.may_overlap(module, body, place, whole),
            None => aliasing.may_touch(module, body, event.value, event.effects, whole),
        };
        between.len() <= MOST_DISTANCE
            && !between
                .filter(|at| !members.contains(at))
                .any(|at| conflicts(&self.events[at]))
    }

    /// Raises the alignment of an object that is this module's to lay out.
    fn realign(&mut self, object: Value, align: u64) -> bool {
        match self
            .f
            .module
            .as_global(object)
            .map(|id| (id, &self.f.module[id]))
        {
            Some((id, global))
                if global.variable().is_some()
                    && global.linkage.is_local()
                    && global.section == ferrocast_ir::Symbol::EMPTY =>
            {
                self.f.raise_alignment(id, align)
            }
            None if self.f.body.is(object, Op::Alloca) && self.f.body[object].detail < 64 => {
                self.f.body[object] =
                    self.f.body[object].with_align(self.f.body[object].align().max(align));
            }
            _ => return false,
        }
        true
    }

    fn try_run(&mut self, members: &[usize], size: u64) -> bool {
        let (first, total) = (self.place(members[0]), size * members.len() as u64);
        let inst = self.f.body[self.events[members[0]].value];
        if (0..).zip(members).any(|(at, &member)| {
            self.place(member).address.offset != first.address.offset.wrapping_add(at * size as i64)
        }) {
            return false;
        }
        let attributes = self.f.module[self.f.id].attributes;
        let aligned_at = |object| {
            align_at(
                known_alignment(
                    self.f.module,
                    self.f.body,
                    attributes,
                    first.address.base,
                    object,
                ),
                first.address.offset as u64,
            )
        };
        let known = inst.align().max(aligned_at(None));
        let (is_aligned, could_be) = (known >= total, aligned_at(Some(WIDEST)) >= total);
        let whole = Place::new(
            self.f.module,
            self.f.body,
            self.f.body.address(self.events[members[0]].value),
            total,
        );
        let is_usable =
            self.f.knowledge.arch.usable_alignment(first.space, known) >= total && known >= 4;
        if !(is_aligned || could_be || is_usable)
            || !self.can_gather(members, &whole, inst.op == Op::Store)
        {
            return false;
        }
        let align = match is_aligned || could_be && self.realign(first.object, total) {
            true => total,
            false if is_usable => known,
            false => return false,
        };
        let values: SmallVec<[Value; 4]> = members
            .iter()
            .map(|&member| self.events[member].value)
            .collect();
        let leader = if inst.op == Op::Store {
            members.iter().max()
        } else {
            members.iter().min()
        };
        self.runs.extend(values.iter().map(|&value| (value, None)));
        let run = Run {
            members: values,
            base: first.address.base,
            offset: first.address.offset,
            align,
        };
        self.runs
            .extend(leader.map(|&leader| (self.events[leader].value, Some(run))));
        members
            .iter()
            .for_each(|&member| self.events[member].place = Some(whole));
        true
    }

    fn merge_events(&mut self) {
        let key = |(at, event): (usize, &Event)| {
            let (place, ty) = (
                event.place.as_ref()?,
                accessed_type(self.f.module, self.f.body, event.value),
            );
            let is_number = matches!(
                ty,
                Type::I8
                    | Type::I16
                    | Type::I32
                    | Type::I64
                    | Type::HALF
                    | Type::BFLOAT
                    | Type::FLOAT
                    | Type::DOUBLE
            );
            (is_number || is_bytes(self.f.module, ty) && matches!(place.size, 2 | 4 | 8)).then_some(
                (
                    (place.address.base, self.f.body[event.value].op, place.size),
                    place.address.offset,
                    at,
                ),
            )
        };
        let mut keys: Vec<_> = self.events.iter().enumerate().filter_map(key).collect();
        keys.sort_unstable();
        let groups = keys.chunk_by(|a, b| a.0 == b.0);
        let mut groups = Vec::from_iter(groups.filter(|group| group.len() > 1));
        // One merge can allow another, and the handles of constants depend on the threads.
        groups.sort_by_key(|group| group[0].0.0.is_const().then_some(group[0].2));
        for group in groups {
            let (size, members) = (group[0].0.2, Vec::from_iter(group.iter().map(|key| key.2)));
            let mut rest = &members[..];
            while !rest.is_empty() {
                let mut counts = [8, 4, 2]
                    .into_iter()
                    .filter(|&count| count * size <= WIDEST);
                let taken = counts.find(|&count| {
                    rest.get(..count as usize)
                        .is_some_and(|members| self.try_run(members, size))
                });
                rest = &rest[taken.unwrap_or(1) as usize..];
            }
        }
        self.events.clear();
    }
}

/// Joins a power of two of vectors of bytes.
fn concatenate(b: &mut Rewriter, mut parts: SmallVec<[Value; 8]>) -> Value {
    while parts.len() > 1 {
        let mask = Vec::from_iter(0..2 * b.module.store_size(b.ty(parts[0])) as u32);
        parts = parts
            .chunks(2)
            .map(|pair| b.shuffle(pair[0], pair[1], &mask))
            .collect();
    }
    parts[0]
}

fn build(b: &mut Rewriter, leader: Value, run: &Run) -> Outcome {
    let inst = b.body[leader];
    let mut types = run
        .members
        .iter()
        .map(|&member| accessed_type(b.module, b.body, member));
    // The bytes of a copy stay bytes, each with its own poison.
    let bytes = types.find(|&ty| is_bytes(b.module, ty));
    let lane = bytes.unwrap_or(accessed_type(b.module, b.body, leader));
    let share = b.module.types.lanes(lane).unwrap_or(1);
    let (ty, base) = (
        b.module.types.vector(
            b.module.types.scalar(lane),
            share * run.members.len() as u32,
        ),
        b.substitution.resolve(run.base),
    );
    let address = b.ptr_offset(base, run.offset);
    let metadata = &mut b.module.metadata;
    let fits_any_type = |kind, _| ![MetaKind::RANGE, MetaKind::TBAA].contains(&kind);
    let mut attachments = metadata.retain_attachments(inst.attachments, fits_any_type);
    for &member in &run.members {
        attachments = metadata.common_attachments(attachments, b.body[member].attachments);
    }
    let merged = Inst {
        attachments,
        ..inst.with_align(run.align)
    };
    if inst.op == Op::Store {
        let stored = |&store: &Value| {
            let value = b.substitution.resolve(b.body.operand(store, 0));
            b.cast(Op::BitCast, value, lane)
        };
        let lanes: SmallVec<[Value; 8]> = run.members.iter().map(stored).collect();
        let vector = match bytes {
            Some(_) => concatenate(b, lanes),
            None => b.compose(ty, &lanes),
        };
        b.insert(merged, &[vector, address]);
        return Outcome::Remove;
    }
    let vector = b.insert(Inst { ty, ..merged }, &[address]);
    for (at, &load) in (0..).zip(&run.members) {
        let own = match bytes {
            Some(_) => {
                let blank = b.poison(ty);
                b.shuffle(vector, blank, &Vec::from_iter(at * share..(at + 1) * share))
            }
            None => b.extract_lane(vector, at),
        };
        let own = b.cast(Op::BitCast, own, b.ty(load));
        b.substitution.replace(load, own);
    }
    Outcome::Remove
}

pub fn run(f: &mut Function) -> bool {
    let mut merger = Merger {
        f,
        events: Vec::new(),
        runs: FxHashMap::default(),
    };
    for block in merger.f.body.order.clone() {
        for at in 0..merger.f.body[block].insts.len() {
            let (f, value) = (&*merger.f, merger.f.body[block].insts[at]);
            if f.body[value].op.is_pure() {
                continue;
            }
            let effects = f.effects(value);
            if effects.has_any(Effects::STOPS.with(Effects::ANYWHERE))
                || f.body[value].op.is_terminator()
            {
                merger.merge_events();
            } else if effects.has_any(Effects::READS.with(Effects::WRITES)) {
                let place = f.body[value]
                    .is_plain_access()
                    .then(|| Place::of_access(f.module, f.body, value));
                merger.events.push(Event {
                    value,
                    effects,
                    place,
                });
            }
        }
    }
    let runs = merger.runs;
    if runs.is_empty() {
        return false;
    }
    let mut b = Rewriter::new(f.module, f.body);
    let is_access = |b: &Rewriter, value: Value| matches!(b.body[value].op, Op::Load | Op::Store);
    b.visit_all(
        |b, value| match is_access(b, value).then(|| runs.get(&value)).flatten() {
            None => Outcome::Keep,
            Some(None) => Outcome::Remove,
            Some(Some(run)) => build(b, value, run),
        },
    );
    b.finish();
    true
}
