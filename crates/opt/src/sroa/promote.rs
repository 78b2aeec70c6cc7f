//! Replaces the accesses of pieces by values and phis.
//!
//! Phis are planned at the iterated dominance frontier of each variable's stores, and made only
//! when a load needs them.

use super::bulk::is_bytes;
use super::pieces::{Piece, Pieces, assemble, extract};
use super::retype;
use super::survey::{Candidate, Survey};
use crate::manager::Function;
use ferrocast_analysis::{accessed_type, substitute_and_sweep};
use ferrocast_ir::{
    Block, Build, Cfg, Dominators, Groups, Inst, Intrinsic, Op, Rewriter, Type, Value,
};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy)]
enum Content {
    Unwritten,
    Value(Value),
    /// A planned phi, by its number.
    Merge(u32),
}

struct Merge {
    variable: u32,
    block: Block,
    /// Where its inputs start, one for each edge into the block.
    inputs: usize,
    phi: Option<Value>,
}

struct Promoter<'a> {
    b: Rewriter<'a>,
    survey: Survey,
    pieces: Pieces,
    /// By candidate: whether it is split or never read.
    is_going: Vec<bool>,
    /// By candidate: its variable and type, if it is one scalar or vector that no call reads.
    wholes: Vec<Option<(u32, Type)>>,
    merges: Vec<Merge>,
    inputs: Vec<(Content, Block)>,
    /// The merges that have a phi, in the order in which they got it.
    made: Vec<u32>,
    contents: Vec<Content>,
    undo: Vec<(usize, Content)>,
}

fn frontiers(cfg: &Cfg, dominators: &Dominators, blocks: usize) -> Groups<Block> {
    let (mut pairs, mut latest) = (Vec::new(), vec![None; blocks]);
    for &join in &cfg.order[1..] {
        for &(mut runner) in cfg.predecessors(join) {
            while runner != dominators.parent(join)
                && latest[runner.index()].replace(join) != Some(join)
            {
                pairs.push((runner.0, join));
                runner = dominators.parent(runner);
            }
        }
    }
    Groups::new(blocks, &pairs)
}

pub fn run(f: &mut Function, cfg: &Cfg, survey: Survey) -> bool {
    let (pieces, first_own) = (Pieces::new(f.module, &survey), f.body.value_count());
    let has_bytes = pieces.all.iter().any(|piece| is_bytes(f.module, piece.ty));
    if pieces.ranges.iter().all(Option::is_none)
        && !survey
            .candidates
            .iter()
            .any(|candidate| candidate.is_never_read())
    {
        return false;
    }
    let (dominators, contents) = (
        Dominators::new(cfg),
        vec![Content::Unwritten; pieces.all.len()],
    );
    let (merges, inputs, made, undo) = Default::default();
    let candidates = || survey.candidates.iter().zip(&pieces.ranges);
    let whole = |(candidate, range): (&Candidate, &Option<Range<usize>>)| {
        let range = range.clone().filter(|range| range.len() == 1)?;
        let piece = pieces.all[range.start];
        let is_plain = !candidate.is_observed && !f.module.types.is_aggregate(piece.ty);
        (is_plain && piece.start == 0).then_some((range.start as u32, piece.ty))
    };
    let mut promoter = Promoter {
        is_going: candidates()
            .map(|(it, range)| it.is_never_read() || range.is_some())
            .collect(),
        wholes: candidates().map(whole).collect(),
        b: Rewriter::new(f.module, f.body),
        survey,
        pieces,
        merges,
        inputs,
        made,
        contents,
        undo,
    };
    let merges = promoter.plan_merges(cfg, &dominators);
    promoter.walk(&dominators, &merges);
    promoter.make_phis(cfg);
    let mut substitution = promoter.b.substitution;
    if has_bytes {
        std::mem::take(&mut substitution).apply(f.body);
        retype::run(f, first_own);
    }
    substitute_and_sweep(f.module, f.body, f.knowledge, substitution);
    true
}

impl Promoter<'_> {
    /// The pieces of the alloca that a pointer is into, and its offset.
    fn target(&self, pointer: Value) -> Option<(Range<usize>, u32)> {
        let pointer = self.survey.pointer(pointer)?;
        Some((
            self.pieces.ranges[pointer.candidate as usize].clone()?,
            pointer.offset,
        ))
    }

    fn touched(&self, access: Value) -> Option<Range<usize>> {
        let (module, body) = (&*self.b.module, &*self.b.body);
        if body[access].op == Op::Call {
            let starts = module.intrinsic_of(body, access) == Some(Intrinsic::LifetimeStart);
            return module
                .arguments(body, access)
                .last()
                .filter(|_| starts)
                .and_then(|&pointer| self.target(pointer))
                .map(|target| target.0);
        }
        let (address, ty) = (body.address(access), accessed_type(module, body, access));
        if let Some(variable) = self.whole_variable(address, ty) {
            return Some(variable..variable + 1);
        }
        let (own, offset) = self.target(address)?;
        Some(self.pieces.within(&own, offset, module.store_size(ty)))
    }

    fn plan_merges(&mut self, cfg: &Cfg, dominators: &Dominators) -> Groups<u32> {
        let (variables, blocks) = (self.pieces.all.len(), self.b.body.blocks.len());
        let (mut written_in, mut crosses_blocks, mut writes) =
            (vec![None; variables], vec![false; variables], Vec::new());
        for &(block, access) in if cfg.order.len() > 1 {
            &self.survey.accesses[..]
        } else {
            &[]
        } {
            // An aggregate may span pieces that it leaves alone, in its padding.
            let is_exact = self.b.body[access].op != Op::Store
                || !self
                    .b
                    .module
                    .types
                    .is_aggregate(self.b.ty(self.b.body.operand(access, 0)));
            for variable in self.touched(access).unwrap_or_default() {
                if self.b.body[access].op == Op::Load {
                    crosses_blocks[variable] |= written_in[variable] != Some(block);
                } else if written_in[variable] != Some(block) {
                    writes.push((variable as u32, block));
                    written_in[variable] = Some(block).filter(|_| is_exact);
                }
            }
        }
        let (writes, frontiers) = (
            Groups::new(variables, &writes),
            frontiers(cfg, dominators, blocks),
        );
        let (mut merged, mut pending, mut by_block) = (vec![None; blocks], Vec::new(), Vec::new());
        let mut input_count = 0;
        for variable in (0..variables as u32).filter(|&variable| crosses_blocks[variable as usize])
        {
            pending.extend(writes.get(variable as usize));
            while let Some(written) = pending.pop() {
                for &block in frontiers.get(Block::index(written)) {
                    if merged[block.index()].replace(variable) != Some(variable) {
                        by_block.push((block.0, self.merges.len() as u32));
                        self.merges.push(Merge {
                            variable,
                            block,
                            inputs: input_count,
                            phi: None,
                        });
                        input_count += cfg.predecessors(block).len();
                        pending.push(block);
                    }
                }
            }
        }
        self.inputs = vec![(Content::Unwritten, Block(0)); input_count];
        Groups::new(blocks, &by_block)
    }

    fn set(&mut self, variable: usize, content: Content) {
        self.undo.push((
            variable,
            std::mem::replace(&mut self.contents[variable], content),
        ));
    }

    fn walk(&mut self, dominators: &Dominators, merges: &Groups<u32>) {
        let (mut marks, mut arrived) = (Vec::new(), vec![0; self.b.body.blocks.len()]);
        for &block in &dominators.preorder {
            if let Some(&mark) = marks.get(dominators.depth(block) as usize) {
                self.undo
                    .drain(mark..)
                    .rev()
                    .for_each(|(variable, content)| self.contents[variable] = content);
                marks.truncate(dominators.depth(block) as usize);
            }
            marks.push(self.undo.len());
            for &merge in merges.get(block.index()) {
                self.set(
                    self.merges[merge as usize].variable as usize,
                    Content::Merge(merge),
                );
            }
            let mut old = std::mem::take(&mut self.b.body[block].insts);
            self.b.placed.reserve(old.len());
            for value in old.drain(..) {
                if !self.visit(value) {
                    self.b.placed.push(value);
                }
            }
            self.b.body[block].insts = std::mem::replace(&mut self.b.placed, old);
            for next in self.b.body.successors(block) {
                for merge in merges
                    .get(next.index())
                    .iter()
                    .map(|&merge| &self.merges[merge as usize])
                {
                    self.inputs[merge.inputs + arrived[next.index()]] =
                        (self.contents[merge.variable as usize], block);
                }
                arrived[next.index()] += 1;
            }
        }
    }

    #[inline]
    fn is_going(&self, pointer: Value) -> bool {
        (self.survey.pointer(pointer)).is_some_and(|at| self.is_going[at.candidate as usize])
    }

    /// The variable that a load or store covers, if that is the whole alloca and of the same type.
    #[inline]
    fn whole_variable(&self, address: Value, ty: Type) -> Option<usize> {
        let pointer = self.survey.pointer(address)?;
        let (variable, own) = self.wholes[pointer.candidate as usize]?;
        (pointer.offset == 0 && own == ty).then_some(variable as usize)
    }

    /// Gives whether the instruction goes.
    #[inline]
    fn visit(&mut self, value: Value) -> bool {
        let inst = &self.b.body[value];
        match (inst.op, self.b.body.operands(value)) {
            (Op::Load, &[address])
                if let Some(variable) = self.whole_variable(address, inst.ty) =>
            {
                self.b.position.origin = inst.origin;
                let loaded = self.value_of(self.contents[variable], variable);
                self.b.substitution.replace(value, loaded);
                return true;
            }
            (Op::Store, &[stored, address])
                if let Some(variable) = self.whole_variable(address, self.b.ty(stored)) =>
            {
                let stored = self.b.substitution.resolve(stored);
                self.set(variable, Content::Value(stored));
                return true;
            }
            _ => {}
        }
        if !self.is_going(value)
            && !self
                .b
                .body
                .operands(value)
                .iter()
                .any(|&operand| self.is_going(operand))
        {
            return false;
        }
        self.rewrite(value)
    }

    fn rewrite(&mut self, value: Value) -> bool {
        self.b.position = self.b.body[value];
        let candidate = |pointer| {
            self.survey
                .candidate_of(pointer)
                .filter(|_| self.is_going(pointer))
        };
        let pointers = self.b.body.operands(value).iter().chain([&value]);
        let stays = pointers
            .filter_map(|&pointer| candidate(pointer))
            .all(|own| own.is_observed);
        let is_outside = |pointer| {
            candidate(pointer)
                .zip(self.survey.pointer(pointer))
                .is_some_and(|(own, at)| u64::from(at.offset) >= own.size)
        };
        match self.b.position.op {
            Op::Load if is_outside(self.b.body.address(value)) => {
                let blank = self.b.poison(self.b.position.ty);
                self.b.substitution.replace(value, blank);
                return true;
            }
            Op::Store if is_outside(self.b.body.address(value)) => return true,
            Op::Load => {
                let (own, offset) = self
                    .target(self.b.body.address(value))
                    .expect("a split alloca");
                let loaded = self.read(&own, offset, self.b.position.ty);
                self.b.substitution.replace(value, loaded);
                return true;
            }
            Op::Store => {
                if let Some((own, offset)) = self.target(self.b.body.address(value)) {
                    let stored = self.b.substitution.resolve(self.b.body.operand(value, 0));
                    self.write(&own, offset, stored);
                }
            }
            Op::Call => self
                .touched(value)
                .unwrap_or_default()
                .for_each(|variable| self.set(variable, Content::Unwritten)),
            _ => {}
        }
        !stays
    }

    fn value_of(&mut self, content: Content, variable: usize) -> Value {
        let ty = self.pieces.all[variable].ty;
        match content {
            Content::Unwritten => self.b.undef(ty),
            Content::Value(value) => value,
            Content::Merge(merge) => *self.merges[merge as usize].phi.get_or_insert_with(|| {
                self.made.push(merge);
                self.b.body.create(
                    Inst {
                        origin: self.b.position.origin,
                        ..Inst::new(Op::Phi, ty)
                    },
                    &[],
                )
            }),
        }
    }

    /// Types nest no deeper than the readers allow.
    fn read(&mut self, own: &Range<usize>, start: u32, ty: Type) -> Value {
        if self.b.module.types.is_aggregate(ty) {
            let count = self.b.module.types.member_count(ty).unwrap_or(0);
            let member = |at| {
                let (offset, member) = (
                    self.b.module.member_offset(ty, at),
                    self.b.module.types.member(ty, at).expect("a member"),
                );
                self.read(own, start + offset as u32, member)
            };
            let members: SmallVec<[Value; 8]> = (0..count).map(member).collect();
            return self.b.compose(ty, &members);
        }
        let size = self.b.module.store_size(ty);
        let variables = self.pieces.within(own, start, size);
        let parts: SmallVec<[_; 4]> = variables
            .map(|variable| {
                (
                    self.pieces.all[variable],
                    self.value_of(self.contents[variable], variable),
                )
            })
            .collect();
        assemble(
            &mut self.b,
            Piece {
                start,
                end: start + size as u32,
                ty,
            },
            &parts,
        )
    }

    fn write(&mut self, own: &Range<usize>, start: u32, value: Value) {
        let ty = self.b.ty(value);
        if self.b.module.types.is_aggregate(ty) {
            for (at, member) in (0..).zip(crate::aggregates::members(&mut self.b, value)) {
                self.write(
                    own,
                    start + self.b.module.member_offset(ty, at) as u32,
                    member,
                );
            }
            return;
        }
        let whole = Piece {
            start,
            end: start + self.b.module.store_size(ty) as u32,
            ty,
        };
        for variable in self.pieces.within(own, start, (whole.end - start).into()) {
            let part = extract(&mut self.b, value, whole, self.pieces.all[variable]);
            self.set(variable, Content::Value(part));
        }
    }

    fn make_phis(&mut self, cfg: &Cfg) {
        let (mut done, mut placed, mut operands) = (0, Vec::new(), Vec::new());
        while let Some(&merge) = self.made.get(done) {
            let Merge {
                variable,
                block,
                inputs,
                phi,
            } = self.merges[merge as usize];
            operands.clear();
            for at in inputs..inputs + cfg.predecessors(block).len() {
                operands.extend([
                    self.value_of(self.inputs[at].0, variable as usize),
                    self.inputs[at].1.into(),
                ]);
            }
            let phi = phi.expect("a merge that was made");
            self.b.body.set_operands(phi, &operands);
            placed.push((block, phi));
            done += 1;
        }
        self.b.body.prepend_all(placed);
    }
}
