//! Terms are simplified as they are built, and every proof rests on that. So random ones are
//! compared with plain arithmetic, on every value of their variables.

use fastrand::Rng;
use ferrocast_smt::{Answer, Model, Solver, Term, scope};

const VARIABLE_BITS: u32 = 3;
const INPUTS: usize = 1 << (2 * VARIABLE_BITS);

/// A term, with what it should be for each input.
#[derive(Clone, Copy)]
struct Known(Term, [u64; INPUTS]);

impl Known {
    fn new(term: Term, value: impl Fn(usize) -> u64) -> Self {
        let mask = (1 << term.width()) - 1;
        Self(term, std::array::from_fn(|at| value(at) & mask))
    }

    fn signed(&self, at: usize) -> i64 {
        let spare = 64 - self.0.width();
        (self.1[at] << spare) as i64 >> spare
    }

    fn resized(&self, width: u32) -> Self {
        Self::new(self.0.zext(width), |at| self.1[at])
    }
}

fn combine(rng: &mut Rng, [a, b, c]: [Known; 3]) -> Known {
    let width = a.0.width();
    let (other, b, c) = (b, b.resized(width), c.resized(1));
    let (low, x, y) = (rng.u32(..width), a.0, b.0);
    let plain = |term, op: fn(u64, u64) -> u64| Known::new(term, |at| op(a.1[at], b.1[at]));
    match rng.u8(..20) {
        0 => plain(x + y, |x, y| x + y),
        1 => plain(x - y, u64::wrapping_sub),
        2 => plain(x * y, |x, y| x * y),
        3 => plain(x & y, |x, y| x & y),
        4 => plain(x | y, |x, y| x | y),
        5 => plain(x ^ y, |x, y| x ^ y),
        6 => plain(!x, |x, _| !x),
        7 => plain(x.equals(y), |x, y| (x == y).into()),
        8 => plain(x.ult(y), |x, y| (x < y).into()),
        9 => Known::new(x.slt(y), |at| (a.signed(at) < b.signed(at)).into()),
        10 => plain(x.udiv(y), |x, y| x.checked_div(y).unwrap_or(u64::MAX)),
        11 => plain(x.urem(y), |x, y| x.checked_rem(y).unwrap_or(x)),
        12 => plain(x.shift_left(y), |x, y| x << y.min(63)),
        13 => plain(x.lshr(y), |x, y| x >> y.min(63)),
        14 => Known::new(x.ashr(y), |at| (a.signed(at) >> b.1[at].min(63)) as u64),
        15 => Known::new(c.0.select(x, y), |at| [b, a][c.1[at] as usize].1[at]),
        16 => Known::new(x.extract(low, rng.u32(1..=width - low)), |at| {
            a.1[at] >> low
        }),
        17 => Known::new(x.sext(rng.u32(1..9)), |at| a.signed(at) as u64),
        18 if width + other.0.width() < 12 => Known::new(Term::concat(&[x, other.0]), |at| {
            a.1[at] | other.1[at] << width
        }),
        _ => plain(x.low_bits(low + 1), |x, _| x),
    }
}

#[test]
fn simplification_keeps_values() {
    for seed in 0..3000 {
        scope(|| {
            let mut rng = Rng::with_seed(seed);
            let variables = [VARIABLE_BITS; 2].map(Term::variable);
            let input = |which: usize| {
                Known::new(variables[which], |at| {
                    at as u64 >> (VARIABLE_BITS * which as u32)
                })
            };
            let mut all = vec![input(0), input(1)];
            for value in [0, 1, u64::MAX, rng.u64(..8)] {
                let width = rng.u32(1..6);
                all.push(Known::new(
                    Term::constant(width, value % (1 << width)),
                    |_| value,
                ));
            }
            for _ in 0..24 {
                let operands = [(); 3].map(|()| all[rng.usize(..all.len())]);
                all.push(combine(&mut rng, operands));
            }
            let terms = Vec::from_iter(all.iter().map(|known| known.0));
            for at in 0..INPUTS {
                let mut model = Model::default();
                all[..2]
                    .iter()
                    .for_each(|known| model.set(known.0, known.1[at].into()));
                let expected = Vec::from_iter(all.iter().map(|known| known.1[at].into()));
                assert_eq!(model.values(&terms), expected, "seed {seed}, input {at}");
            }
        });
    }
}

#[test]
fn without_a_solver_only_small_spaces_are_exhausted() {
    // An odd square is 1 modulo 8.
    let find_counterexample = |width| {
        let x = Term::variable(width);
        let square = (x | x.like(1)) * (x | x.like(1));
        let mut solver = Solver::new(None);
        solver.allow(std::time::Duration::MAX);
        solver.satisfy(square.urem(x.like(8)).differs(x.like(1)))
    };
    assert!(matches!(
        scope(|| find_counterexample(8)),
        Answer::Impossible
    ));
    assert!(matches!(
        scope(|| find_counterexample(64)),
        Answer::Unknown(_)
    ));
}
