//! Allocates random functions with few units, and has the checker follow the values.

use fastrand::Rng;
use ferrocast_mir::*;

const WORK: Opcode = Opcode(1);

struct Generator {
    rng: Rng,
    function: Function,
    variable: Reg,
    /// Whether it leaves out the constraints that a plan may fail to meet.
    is_tame: bool,
}

impl Generator {
    fn fresh(&mut self) -> Reg {
        self.function.new_reg(Class::new(0, 4))
    }

    fn pick(&mut self, known: &[Reg]) -> Reg {
        let reach = if self.rng.bool() { 4 } else { 40 };
        known[self
            .rng
            .usize(known.len().saturating_sub(reach)..known.len())]
    }

    fn tuple(
        &mut self,
        operands: &mut Vec<Operand>,
        mut member: impl FnMut(&mut Self, usize) -> Operand,
        width: usize,
    ) {
        for at in 0..width {
            let operand = member(self, at);
            operands.push(if at == 0 {
                operand.aligned(width.min(2) as u8)
            } else {
                operand.following()
            });
        }
    }

    fn instruction(&mut self, block: Label, known: &mut Vec<Reg>) {
        let (mut inst, mut operands) = (Inst::new(WORK, 0), Vec::new());
        let width = [1, 1, 1, 2, 3][self.rng.usize(..5)];
        let read = |this: &mut Self, _| Operand::read(this.pick(known));
        let write = |this: &mut Self, _| Operand::write(this.fresh());
        match self.rng.u8(..9) {
            0 => {
                inst.is_repeatable = true;
                operands.push(write(self, 0));
            }
            1 => {
                inst.opcode = Opcode::COPY;
                operands.extend([write(self, 0), read(self, 0)]);
            }
            2 if !self.is_tame => {
                inst.clobbers = self.rng.u8(..2);
                operands.push(write(self, 0).fixed(self.rng.u8(..3)));
                operands.extend((0..self.rng.u8(..4)).map(|unit| read(self, 0).fixed(unit)));
                operands.push(read(self, 0).or_slot());
            }
            3 if !self.is_tame => {
                self.tuple(
                    &mut operands,
                    |this, at| write(this, at).tied(width + at),
                    width,
                );
                self.tuple(&mut operands, read, width);
                operands.push(read(self, 0));
            }
            4 => {
                self.tuple(&mut operands, |this, at| write(this, at).early(), width);
                operands.push(read(self, 0));
            }
            5 => operands.extend([
                Operand::write(self.variable),
                Operand::read(self.variable),
                read(self, 0),
            ]),
            _ => {
                self.tuple(&mut operands, write, width);
                for _ in 0..2 {
                    let width = self.rng.usize(1..if self.is_tame { 2 } else { 4 });
                    self.tuple(&mut operands, read, width);
                }
            }
        }
        let defs = operands.iter().filter(|operand| operand.is_def());
        known.extend(defs.filter_map(|operand| operand.reg()));
        self.function.append(block, inst, &operands);
    }

    fn start(&mut self) -> Label {
        let label = self.function.new_block();
        self.function.order.push(label);
        label
    }

    fn connect(&mut self, from: Label, to: Label, known: &[Reg]) {
        let phis = self.function[to].phis.clone();
        let copies = phis
            .into_iter()
            .map(|phi| (phi, self.pick(known)))
            .collect();
        self.function[from].successors.push(Edge { to, copies });
    }

    fn start_with_phis(&mut self) -> Label {
        let label = self.start();
        self.function[label].phis = (0..self.rng.usize(..14)).map(|_| self.fresh()).collect();
        label
    }

    /// Fills `block` and gives the block in which the region ends.
    fn region(&mut self, mut block: Label, known: &mut Vec<Reg>, depth: u32) -> Label {
        for _ in 0..self.rng.usize(1..3) {
            (0..self.rng.usize(..8)).for_each(|_| self.instruction(block, known));
            if depth == 0 {
                continue;
            }
            self.function.append(block, Inst::new(WORK, 0), &[]);
            let is_loop = self.rng.bool();
            let first = if is_loop {
                self.start_with_phis()
            } else {
                self.start()
            };
            self.connect(block, first, known);
            let mut inner = [&known[..], &self.function[first].phis].concat();
            let last = self.region(first, &mut inner, depth - 1);
            let condition = Operand::read(self.pick(&inner));
            self.function.append(last, Inst::new(WORK, 0), &[condition]);
            let after = self.start_with_phis();
            self.connect(last, after, &inner);
            if is_loop {
                self.connect(last, first, &inner);
                *known = inner;
            } else {
                self.connect(block, after, known);
            }
            known.extend(&self.function[after].phis);
            block = after;
        }
        block
    }
}

fn random_function(seed: u64, is_tame: bool) -> Function {
    let mut function = Function::new(Opcode(0));
    let variable = function.new_reg(Class::new(0, 4));
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        function,
        variable,
        is_tame,
    };
    let entry = generator.start();
    generator.function.append(
        entry,
        Inst::new(WORK, 0),
        &[Operand::write(variable).fixed(1)],
    );
    let last = generator.region(entry, &mut vec![variable], seed as u32 % 4);
    generator.function.append(
        last,
        Inst::new(WORK, 0),
        &[Operand::read(variable).fixed(is_tame.into())],
    );
    generator.function
}

fn with_bank<T>(seed: u64, job: impl FnOnce(&Bank) -> T) -> T {
    let order: Vec<Unit> = (0..[12, 14, 20, 200][seed as usize / 4 % 4]).collect();
    let clobbers = [Units::of_bits(0x1ff)];
    job(&Bank {
        number: 0,
        order: &order,
        clobbers: &clobbers,
        is_per_lane: false,
        can_swap: seed.is_multiple_of(3),
    })
}

#[test]
fn every_use_finds_its_value() {
    for seed in 0..2500 {
        let mut function = random_function(seed, seed >= 1500);
        let before = function.operands.clone();
        with_bank(seed, |bank| {
            let allocation =
                allocate(&mut function, bank).unwrap_or_else(|_| panic!("seed {seed}"));
            assert!(
                allocation.used.end() as usize <= bank.order.len(),
                "seed {seed}"
            );
            assert_eq!(check(&before, &function, bank), Ok(()), "seed {seed}");
        });
    }
}

#[test]
fn the_checker_notices_a_use_of_the_wrong_unit() {
    for seed in 0..64 {
        let mut function = random_function(seed, false);
        let before = function.operands.clone();
        with_bank(seed, |bank| {
            allocate(&mut function, bank).unwrap();
            let is_plain = |operand: &&mut Operand| operand.kind == Kind::Use;
            function.operands[..before.len()]
                .iter_mut()
                .find(is_plain)
                .unwrap()
                .unit = 250;
            assert!(check(&before, &function, bank).is_err(), "seed {seed}");
        });
    }
}
