//! Memory as a history of writes, which a read follows backwards.

use super::Run;
use crate::Result;
use crate::objects::{self, same};
use crate::value::{Lane, Lanes, Provenance, select_lanes};
use ferrocast_smt::Term;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// A state of memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Moment(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: Term,
    /// Of 64 bits.
    pub offset: Term,
    /// What the address is a multiple of, unless the run is undefined.
    pub align: u64,
}

/// Consecutive bytes. Their bits stay in one term, so that a value comes back as it was stored.
#[derive(Clone)]
pub struct Content {
    pub bits: Term,
    /// Each byte's poison and provenance.
    pub marks: Lanes,
}

/// The objects that a callee may touch.
#[derive(Clone, Default)]
pub struct Reach {
    /// Every object that is not local.
    pub is_open: bool,
    /// Further ones, each on a condition.
    pub objects: Vec<(Term, Term)>,
}

pub enum Write {
    Store(Place, Content),
    /// So many copies of a byte; without one, of `undef`.
    Fill(Place, Term, Option<Lane>),
    /// So many bytes, to the first place from the second.
    Copy(Place, Term, Place),
    /// What an event leaves behind. Pointers that it stores may be to the `leaked` locals.
    Clobber {
        time: Term,
        reach: Reach,
        leaked: Vec<(Term, Term)>,
    },
}

enum Node {
    Start,
    Merge(Term, Moment, Moment),
    After(Moment, Rc<Write>),
}

type Query = (Moment, Place, u32);

pub struct History {
    nodes: Vec<Node>,
    answers: FxHashMap<Query, Content>,
}

impl History {
    pub fn new() -> (Self, Moment) {
        let (nodes, answers) = (vec![Node::Start], FxHashMap::default());
        (Self { nodes, answers }, Moment(0))
    }

    fn add(&mut self, node: Node) -> Moment {
        self.nodes.push(node);
        Moment(self.nodes.len() - 1)
    }

    pub fn merge(&mut self, condition: Term, yes: Moment, no: Moment) -> Moment {
        if yes == no {
            yes
        } else {
            self.add(Node::Merge(condition, yes, no))
        }
    }
}

impl Place {
    pub fn plus(self, bytes: u64) -> Self {
        Self {
            offset: self.offset + self.offset.like(bytes),
            align: 1 << (self.align | bytes).trailing_zeros(),
            ..self
        }
    }
}

impl Reach {
    pub fn covers(&self, object: Term) -> Term {
        let listed = self.objects.iter();
        let is_listed = Term::any(listed.map(|&(condition, own)| condition & same(object, own)));
        Term::truth(self.is_open) & !objects::is_local(object) | is_listed
    }
}

impl Content {
    pub fn mark(lane: Lane) -> Lane {
        lane.with_bits(Term::truth(false))
    }

    pub fn of_bytes(bytes: &[Lane]) -> Self {
        Self {
            bits: Term::concat(&Vec::from_iter(bytes.iter().map(|byte| byte.bits))),
            marks: bytes.iter().map(|&byte| Self::mark(byte)).collect(),
        }
    }

    pub fn bytes(&self) -> Lanes {
        let byte = |(at, mark): (u32, &Lane)| mark.with_bits(self.bits.extract(8 * at, 8));
        (0..).zip(&self.marks).map(byte).collect()
    }

    pub fn size(&self) -> u32 {
        self.marks.len() as u32
    }

    pub fn part(&self, start: u32, size: u32) -> Self {
        Self {
            bits: self.bits.extract(8 * start, 8 * size),
            marks: self.marks[start as usize..][..size as usize].to_vec(),
        }
    }

    pub fn select(condition: Term, yes: &Self, no: &Self) -> Self {
        Self {
            bits: condition.select(yes.bits, no.bits),
            marks: select_lanes(condition, &yes.marks, &no.marks),
        }
    }

    /// About how many steps [`Self::window`] takes.
    pub fn window_cost(&self, start: Term, size: u32, is_stepped: bool) -> usize {
        let last = self.size().checked_sub(size).map(u64::from);
        let choices = match is_stepped {
            _ if start.small().is_some_and(|start| Some(start) <= last) => return 0,
            true => self.size() as usize,
            false => self.size() as usize * size as usize,
        };
        choices.saturating_mul(1 + self.bits.operands().len() / 16)
    }

    /// The bytes from `start` on, where that is a multiple of `step`. Those outside mean nothing.
    pub fn window(&self, start: Term, size: u32, step: u32) -> Self {
        let last = self.size().saturating_sub(size);
        if let Some(start) = start
            .small()
            .filter(|&start| start.saturating_add(size.into()) <= self.size().into())
        {
            return self.part(start as u32, size);
        }
        if step != size || self.size() < size {
            let byte = |at: u32| self.window(start + start.like(at.into()), 1, 1).bytes()[0];
            return Self::of_bytes(&Vec::from_iter((0..size).map(byte)));
        }
        // Only the low bits tell the places inside apart.
        let start = start.low_bits(last.max(1).ilog2() + 1);
        let choose = |other: Self, at: u32| {
            Self::select(
                start.equals(start.like(at.into())),
                &self.part(at, size),
                &other,
            )
        };
        (0..last)
            .step_by(size as usize)
            .fold(self.part(last, size), choose)
    }
}

/// Whether a read lies wholly inside or wholly outside a write, whatever their distance.
fn cannot_straddle(read: Place, size: u32, written: Place, length: Term) -> bool {
    let size = u64::from(size);
    size.is_power_of_two()
        && size <= read.align.min(written.align)
        && (size == 1 || length.small().is_some_and(|length| length % size == 0))
}

impl Run<'_> {
    pub(super) fn write(&mut self, write: Write) {
        self.state.memory = self
            .memory
            .add(Node::After(self.state.memory, Rc::new(write)));
    }

    pub fn read(&mut self, moment: Moment, place: Place, size: u32) -> Result<Content> {
        let mut pending = vec![(moment, place, size)];
        while let Some(&query) = pending.last() {
            self.spend(4 + size as usize / 4)?;
            if !self.memory.answers.contains_key(&query) {
                match self.answer(query)? {
                    Ok(content) => _ = self.memory.answers.insert(query, content),
                    Err(earlier) => {
                        pending.push(earlier);
                        continue;
                    }
                }
            }
            pending.pop();
        }
        Ok(self.memory.answers[&(moment, place, size)].clone())
    }

    fn known(&self, query: Query) -> std::result::Result<Content, Query> {
        self.memory.answers.get(&query).cloned().ok_or(query)
    }

    /// For each byte of a read, or once for all, whether the write is to it.
    fn overlap(&self, write: &Write, place: Place, size: u32) -> Vec<Term> {
        let (written, length) = match *write {
            Write::Store(written, ref content) => {
                (written, place.offset.like(content.size().into()))
            }
            Write::Fill(written, length, _) | Write::Copy(written, length, _) => (written, length),
            Write::Clobber { ref reach, .. } => {
                return vec![reach.covers(place.object) & self.world.is_writable(place.object)];
            }
        };
        let is_same = same(place.object, written.object);
        if is_same.is_zero() || length.is_ones() {
            return vec![is_same];
        }
        let distance = place.offset - written.offset;
        let is_inside = |at: u32| is_same & (distance + distance.like(at.into())).ult(length);
        match cannot_straddle(place, size, written, length) {
            true if length.small() == Some(size.into()) => {
                vec![is_same & place.offset.equals(written.offset)]
            }
            true => vec![is_inside(0)],
            false => {
                let mut each: Vec<Term> = (0..size).map(is_inside).collect();
                if each.iter().all(|&inside| inside == each[0]) {
                    each.truncate(1);
                }
                each
            }
        }
    }

    /// The content, or an earlier one that it depends on.
    fn answer(&mut self, query: Query) -> Result<std::result::Result<Content, Query>> {
        let (mut moment, place, size) = query;
        loop {
            self.spend(1)?;
            let (before, write) = match self.memory.nodes[moment.0] {
                Node::Start => return self.initial_content(place, size).map(Ok),
                Node::Merge(condition, yes, no) => {
                    let [yes, no] = [yes, no].map(|side| self.known((side, place, size)));
                    return Ok(yes.and_then(|yes| Ok(Content::select(condition, &yes, &no?))));
                }
                Node::After(before, ref write) => (before, write.clone()),
            };
            let overlap = self.overlap(&write, place, size);
            if !overlap.iter().all(|inside| inside.is_zero()) {
                if let Write::Store(written, ref content) = *write {
                    let length = place.offset.like(content.size().into());
                    let is_stepped = cannot_straddle(place, size, written, length);
                    self.spend(content.window_cost(
                        place.offset - written.offset,
                        size,
                        is_stepped,
                    ))?;
                }
                return Ok(self.overlay((before, place, size), &write, &overlap));
            }
            if let Ok(content) = self.known((before, place, size)) {
                return Ok(Ok(content));
            }
            // Other paths may lead to the same merge.
            if matches!(self.memory.nodes[before.0], Node::Merge(..) | Node::Start) {
                return Ok(Err((before, place, size)));
            }
            moment = before;
        }
    }

    fn overlay(
        &mut self,
        query: Query,
        write: &Write,
        overlap: &[Term],
    ) -> std::result::Result<Content, Query> {
        let (before, place, size) = query;
        let is_whole = overlap.iter().all(|inside| inside.is_ones());
        let old = (!is_whole).then(|| self.known(query)).transpose()?;
        let new = match *write {
            Write::Store(written, ref content) => {
                let length = place.offset.like(content.size().into());
                let is_stepped = cannot_straddle(place, size, written, length);
                content.window(
                    place.offset - written.offset,
                    size,
                    if is_stepped { size } else { 1 },
                )
            }
            Write::Fill(_, _, Some(byte)) => Content::of_bytes(&vec![byte; size as usize]),
            Write::Fill(_, _, None) => self.undef_content(size),
            Write::Copy(to, _, from) => {
                let from = Place {
                    object: from.object,
                    offset: from.offset + (place.offset - to.offset),
                    align: place.align.min(to.align).min(from.align),
                };
                self.known((before, from, size))?
            }
            Write::Clobber {
                time, ref leaked, ..
            } => self.foreign_content(Some(time), place, size, leaked),
        };
        Ok(match (old, overlap) {
            (None, _) => new,
            (Some(old), &[inside]) => Content::select(inside, &new, &old),
            (Some(old), _) => {
                let (new, old) = (new.bytes(), old.bytes());
                let byte = |at: usize| Lane::select(overlap[at], new[at], old[at]);
                Content::of_bytes(&Vec::from_iter((0..overlap.len()).map(byte)))
            }
        })
    }

    pub(super) fn undef_content(&mut self, size: u32) -> Content {
        Content {
            bits: self.choices.undef(8 * size),
            marks: vec![Lane::defined(Term::truth(false)); size as usize],
        }
    }

    /// What other code left there, before the call or in the event at `time`.
    pub(super) fn foreign_content(
        &mut self,
        time: Option<Term>,
        place: Place,
        size: u32,
        leaked: &[(Term, Term)],
    ) -> Content {
        let byte = |at: u32| {
            let place = place.plus(at.into());
            let arguments = Vec::from_iter(time.into_iter().chain([place.object, place.offset]));
            let raw = self.world.unknown("byte", &arguments, 9 + objects::WIDTH);
            let object = objects::foreign(raw.extract(9, objects::WIDTH), leaked);
            let byte = Lane {
                bits: raw.zext(8),
                poison: raw.bit(8),
                provenance: Some(Provenance::of(object)),
            };
            if time.is_none() {
                self.initial_bytes.push((place, byte));
            }
            byte
        };
        Content::of_bytes(&Vec::from_iter((0..size).map(byte)))
    }
}
