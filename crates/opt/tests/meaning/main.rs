//! Random functions in the shapes that single passes look for must compute the same afterwards.
//!
//! Each generator gives a function `@f` of two `i64`s. The differential run covers the whole
//! pipeline for NVPTX; these reach other targets' costs, big-endian layouts and rare corners.

mod control;
mod copies;
mod exits;
mod induction;
mod numbers;
mod stack;
mod vectors;

use fastrand::Rng;
use ferrocast_interp::{Cause, Interpreter};
use ferrocast_ir::{Const, Module, ReadOptions, Type, verify};
use ferrocast_opt::{Pipeline, Unobserved};

const NVPTX: (&str, &str) = ("nvptx64-nvidia-cuda", "");
const X86: (&str, &str) = ("x86_64-unknown-linux-gnu", "x86-64");
const INPUTS: usize = 12;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Near 0, or near the end of the range of some width, or anything.
fn edge(rng: &mut Rng) -> u64 {
    let near = pick(
        rng,
        &[0, 0, 1 << 7, 1 << 15, 1 << 24, 1 << 31, 1 << 32, 1 << 63],
    );
    if rng.u32(..4) == 0 {
        rng.u64(..)
    } else {
        u64::wrapping_add_signed(near, rng.i64(-9..=9))
    }
}

fn read(text: &str) -> Module {
    let options = ReadOptions {
        default_layout: ferrocast_target::default_layout,
        ..ReadOptions::default()
    };
    let module = ferrocast_text::read(text.as_bytes(), options)
        .unwrap_or_else(|error| panic!("{error}\n{text}"));
    verify(&module).unwrap_or_else(|error| panic!("{error}\n{text}"));
    module
}

/// The lanes of the result; `None` for those that are poison.
fn run(module: &mut Module, input: [u64; 2]) -> Result<Vec<Option<u128>>, Cause> {
    let mut interpreter = Interpreter::new(module).unwrap();
    interpreter.steps_left = 4000;
    let arguments = input.map(|number| {
        interpreter
            .datum_from_bytes(Type::I64, &number.to_le_bytes())
            .unwrap()
    });
    let result = interpreter
        .call(module.find_global("f").unwrap(), &arguments)
        .map_err(|stop| stop.cause)?;
    let whole: Const = result.to_constant(module, &[]).unwrap();
    let lanes = module.members(whole).unwrap_or([whole][..].into());
    Ok(lanes
        .iter()
        .map(|&lane| module.as_splat_bits(lane.into()))
        .collect())
}

/// Checks `count` functions, of which `succeeds` must hold before and after for a tenth at least.
fn check(
    passes: &str,
    (triple, cpu): (&str, &str),
    count: u64,
    generate: fn(&mut Rng) -> String,
    succeeds: fn(&str, &str) -> bool,
) {
    let (pipeline, mut successes, mut runs) = (Pipeline::parse(passes).unwrap(), 0, 0);
    let count =
        count * std::env::var("FERROCAST_EFFORT").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let text = format!(
            "target triple = \"{triple}\"\n{}",
            generate(&mut rng).replace("; ", "\n")
        );
        let (mut before, mut after) = (read(&text), read(&text));
        pipeline
            .run_for(
                &mut after,
                ferrocast_opt::Setting {
                    cpu,
                    ..Default::default()
                },
                &mut Unobserved,
            )
            .unwrap();
        let [old, new] = [&before, &after]
            .map(|module| String::from_utf8(ferrocast_text::print(module)).unwrap());
        verify(&after).unwrap_or_else(|error| panic!("{error}\n{old}\n{new}"));
        successes += u64::from(succeeds(&old, &new));
        for _ in 0..INPUTS {
            let first = edge(&mut rng);
            let input = [
                first,
                if rng.bool() {
                    edge(&mut rng)
                } else {
                    first.wrapping_add_signed(rng.i64(-40..40))
                },
            ];
            let Ok(expected) = run(&mut before, input) else {
                continue;
            };
            let found = run(&mut after, input);
            let refines = |found: &Vec<_>| {
                expected
                    .iter()
                    .zip(found)
                    .all(|(old, new)| old.is_none() || old == new)
            };
            // Unrolling may take a few more steps than the limit allows.
            let is_right = found.as_ref().map_or_else(
                |cause| *cause == Cause::OutOfSteps && new.contains("llvm.loop"),
                refines,
            );
            assert!(
                is_right,
                "{input:x?} gave {found:x?}, not {expected:x?}\n{old}\n{new}"
            );
            runs += 1;
        }
    }
    assert!(
        successes * 10 >= count && runs >= count,
        "{successes} successes and {runs} runs of {count} functions"
    );
}

fn has_fewer(word: &str, old: &str, new: &str) -> bool {
    new.matches(word).count() < old.matches(word).count()
}
