//! Takes the vectors of bytes in which copies travel back out, wherever they are not needed.
//!
//! A copy must not let one poison byte spoil its neighbours, so it moves vectors of bytes. Whoever
//! reads them as a number or pointer gets loads and phis of that type instead, and what was one
//! value when it went in is stored as that value.

use super::bulk::is_bytes;
use crate::manager::Function;
use ferrocast_ir::{Block, Build, Const, Inst, Op, Rewriter, Type, Value};
use rustc_hash::FxHashMap;

/// Where the bytes of a web come from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Constants,
    CastsFrom(Type),
    Anything,
}

/// Loads and phis of bytes that feed each other.
#[derive(Clone, Copy)]
struct Web {
    parent: usize,
    source: Source,
    /// Whether something needs the bytes as they are.
    is_kept: bool,
}

struct Retyper<'a> {
    b: Rewriter<'a>,
    /// Casts from this value on are ours, and stand for no conversion that the program asked for.
    first_own: usize,
    /// The bytes that each of our casts reads; for a pointer, through an integer.
    casts: FxHashMap<Value, Value>,
    members: FxHashMap<Value, usize>,
    webs: Vec<Web>,
    views: FxHashMap<(Value, Type), Value>,
    /// Each member that has a view of another type, and that view.
    made: Vec<(Value, Value)>,
}

/// `first_own` is the number of values that the function had before it was split.
pub fn run(f: &mut Function, first_own: usize) {
    if !f.has_plain_edges() {
        return;
    }
    let (casts, members, webs, views, made) = Default::default();
    let b = Rewriter::new(f.module, f.body);
    let mut retyper = Retyper {
        b,
        first_own,
        casts,
        members,
        webs,
        views,
        made,
    };
    retyper.find_webs();
    let visited = Rewriter::visit_within(
        &mut retyper,
        |own| &mut own.b,
        0,
        |own, value| Ok(own.visit(value).into()),
    );
    debug_assert!(visited.is_ok());
    retyper.place_views();
    retyper.b.finish();
}

impl Retyper<'_> {
    fn own_cast(&self, value: Value, op: Op) -> Option<Value> {
        (value.index() >= self.first_own && self.b.body.is(value, op))
            .then(|| self.b.body.operand(value, 0))
    }

    /// The value that we turned into these bytes.
    fn origin(&self, bytes: Value) -> Option<Value> {
        let bits = self.own_cast(bytes, Op::BitCast)?;
        Some(self.own_cast(bits, Op::PtrToInt).unwrap_or(bits))
    }

    fn web(&mut self, value: Value) -> Option<usize> {
        let mut at = *self.members.get(&value)?;
        while self.webs[at].parent != at {
            self.webs[at].parent = self.webs[self.webs[at].parent].parent;
            at = self.webs[at].parent;
        }
        Some(at)
    }

    fn source(&mut self, leaf: Value) -> Source {
        let lanes = leaf
            .as_const()
            .and_then(|whole| self.b.module.members(whole));
        let module = &*self.b.module;
        let is_number = |&lane: &Const| module.as_int(lane.into()).is_some();
        match self.origin(leaf) {
            Some(origin) => Source::CastsFrom(self.b.ty(origin)),
            None if module.is_undefined(leaf)
                || lanes.is_some_and(|all| all.iter().all(is_number)) =>
            {
                Source::Constants
            }
            None => Source::Anything,
        }
    }

    fn feed(&mut self, phi: Value, input: Value) {
        let own = self.web(phi).expect("a member");
        let source = match self.web(input) {
            Some(other) => {
                self.webs[other].parent = own;
                self.webs[other].source
            }
            None => self.source(input),
        };
        self.webs[own].source = match (self.webs[own].source, source) {
            (Source::Constants, other) | (other, Source::Constants) => other,
            (first, second) if first == second => first,
            _ => Source::Anything,
        };
    }

    fn find_webs(&mut self) {
        let all = Vec::from_iter(self.b.body.instructions());
        let mut phis = Vec::new();
        for &value in &all {
            let bits = self.own_cast(value, Op::IntToPtr).unwrap_or(value);
            if let Some(bytes) = self.own_cast(bits, Op::BitCast)
                && is_bytes(self.b.module, self.b.ty(bytes))
            {
                self.casts.insert(value, bytes);
            }
            let inst = &self.b.body[value];
            let source = match inst.op {
                Op::Phi => Source::Constants,
                Op::Load if inst.is_plain_access() && inst.attachments.is_none() => {
                    Source::Anything
                }
                _ => continue,
            };
            if is_bytes(self.b.module, inst.ty) {
                let parent = self.webs.len();
                self.members.insert(value, parent);
                self.webs.push(Web {
                    parent,
                    source,
                    is_kept: false,
                });
                phis.extend((inst.op == Op::Phi).then_some(value));
            }
        }
        for phi in phis {
            self.b
                .operands(phi)
                .into_iter()
                .step_by(2)
                .for_each(|input| self.feed(phi, input));
        }
        for user in if self.members.is_empty() {
            Vec::new()
        } else {
            all
        } {
            let inst = self.b.body[user];
            if inst.op == Op::Phi || self.own_cast(user, Op::BitCast).is_some() {
                continue;
            }
            for operand in self.b.operands(user) {
                if let Some(web) = self.web(operand) {
                    let web = &mut self.webs[web];
                    web.is_kept |=
                        inst.op != Op::Store || !matches!(web.source, Source::CastsFrom(_));
                }
            }
        }
    }

    /// A member's double in another type. A phi gets its operands later.
    fn view(&mut self, member: Value, ty: Type) -> Value {
        *self.views.entry((member, ty)).or_insert_with(|| {
            let view = self.b.body.duplicate(member);
            self.b.body[view] = Inst {
                ty,
                ..self.b.body[view]
            };
            self.made.push((member, view));
            view
        })
    }

    /// The bytes as a value of type `ty`, unless casting them is best.
    fn read(&mut self, bytes: Value, ty: Type) -> Option<Value> {
        let types = &self.b.module.types;
        let is_pointer = types.space(types.scalar(ty)).is_some();
        let value = match self.web(bytes).map(|at| self.webs[at]) {
            None => self.origin(bytes)?,
            Some(web) if web.is_kept && !is_pointer => return None,
            Some(Web {
                source: Source::CastsFrom(own),
                ..
            }) => self.view(bytes, own),
            Some(_) => self.view(bytes, ty),
        };
        Some(self.b.reinterpret(value, ty))
    }

    fn visit(&mut self, value: Value) -> Option<Value> {
        let inst = self.b.body[value];
        if inst.op == Op::Store {
            let bytes = Some(self.b.body.operand(value, 0))
                .filter(|&stored| is_bytes(self.b.module, self.b.ty(stored)))?;
            let whole = match self.web(bytes).map(|at| self.webs[at]) {
                Some(Web {
                    source: Source::CastsFrom(ty),
                    is_kept: false,
                    ..
                }) => self.view(bytes, ty),
                _ => self.origin(bytes)?,
            };
            if inst.is_plain_access() {
                self.b.body.operands_mut(value)[0] = whole;
            }
            return None;
        }
        let bytes = *self.casts.get(&value)?;
        let bytes = self.b.substitution.resolve(bytes);
        self.read(bytes, inst.ty)
    }

    /// Gives the new phis their operands, and puts each view beside its member.
    fn place_views(&mut self) {
        let (mut done, mut inputs) = (0, FxHashMap::<(Value, Block), Value>::default());
        while let Some(&(member, view)) = self.made.get(done) {
            done += 1;
            if !self.b.body.is(member, Op::Phi) {
                continue;
            }
            let ty = self.b.body[view].ty;
            for (at, (bytes, from)) in Vec::from_iter(self.b.body.incoming(member))
                .into_iter()
                .enumerate()
            {
                let input = match self.members.contains_key(&bytes) {
                    true => self.view(bytes, ty),
                    false => {
                        let value = self.origin(bytes).unwrap_or(bytes);
                        // Two edges from one block must bring the same value.
                        *inputs
                            .entry((view, from))
                            .or_insert_with(|| self.b.at_end(from, |b| b.reinterpret(value, ty)))
                    }
                };
                self.b.body.operands_mut(view)[2 * at] = input;
            }
        }
        self.made.sort_unstable();
        let (body, made) = (&mut *self.b.body, &self.made);
        for &block in &body.order {
            let with_views = |&value: &Value| {
                let own = made[made.partition_point(|pair| pair.0 < value)..].iter();
                std::iter::once(value).chain(
                    own.take_while(move |pair| pair.0 == value)
                        .map(|pair| pair.1),
                )
            };
            let insts = &mut body.blocks[block.index()].insts;
            *insts = insts.iter().flat_map(with_views).collect();
        }
    }
}
