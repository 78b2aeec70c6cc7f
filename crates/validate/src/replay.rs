//! Runs a counterexample in the reference interpreter, which shares no code with the model.

use crate::Function;
use crate::example::{Example, show_bits, show_value};
use crate::run::Input;
use crate::value::{Kind, kinds};
use ferrocast_interp::{Byte, Cause, Datum, IBig, Interpreter, Scalar, State};
use ferrocast_ir::Module;
use ferrocast_smt::{Term, UBig};
use std::borrow::Cow;

const MOST_STEPS: u64 = 1_000_000;
const LARGEST_OBJECT: usize = 1 << 16;

pub enum Replay {
    /// With what the source and the target did.
    Confirms([String; 2]),
    Contradicts,
    Inconclusive(String),
}

struct Outcome {
    /// The result, or the cause of undefined behaviour.
    result: Result<Datum, Box<str>>,
    /// The bytes of the arguments' objects and of the global variables.
    memory: Vec<Byte>,
    is_one_of_several: bool,
}

fn with_body<'a>(function: Function<'a>) -> Cow<'a, Module> {
    let mut module = Cow::Borrowed(function.module);
    if !function.module[function.id]
        .body()
        .is_some_and(|body| std::ptr::eq(body, function.body))
    {
        module
            .to_mut()
            .put_body(function.id, Box::new(function.body.clone()));
        module.to_mut()[function.id].attributes = function.attributes;
    }
    module
}

struct Stage<'m> {
    interpreter: Interpreter<'m>,
    /// Each object of the example with a pointer to its start.
    objects: Vec<(Term, Scalar)>,
}

impl Stage<'_> {
    fn argument(&mut self, example: &mut Example, input: &Input) -> Result<Scalar, String> {
        if example.holds(input.is_undef) {
            return Ok(Scalar::undef(input.kind.width()));
        }
        if example.holds(input.lane.poison) {
            return Ok(Scalar::POISON);
        }
        let (source, object) = (&example.runs[0], example.identify(input.lane.object()));
        let size = example.value(source.world.size(input.lane.object()));
        let (Kind::Pointer { space, width }, false) = (input.kind, size.is_zero()) else {
            return Ok(Scalar::new(example.value(input.lane.bits)));
        };
        if !self.objects.iter().any(|known| known.0 == object) {
            let size = usize::try_from(size)
                .ok()
                .filter(|&size| size <= LARGEST_OBJECT);
            let bytes = vec![0; size.ok_or("an object is too large")?];
            let start = self
                .interpreter
                .allocate(space, &bytes, 256)
                .map_err(|stop| stop.to_string())?;
            self.objects.push((object, start));
        }
        let known = self.objects.iter().find(|known| known.0 == object);
        let mut pointer = known.expect("it has been added").1.clone();
        let offset = IBig::from(example.value(source.offset(input.lane, space)));
        pointer.bits = Scalar::wrapped(&pointer.bits + offset, width).bits;
        Ok(pointer)
    }
}

fn interpret(example: &mut Example, side: usize, inputs: &[Vec<Input>]) -> Result<Outcome, String> {
    let (function, world) = (example.runs[side].function, example.runs[side].world);
    let module = with_body(function);
    let mut stage = Stage {
        interpreter: Interpreter::new(&module).map_err(|stop| stop.to_string())?,
        objects: Vec::new(),
    };
    stage.interpreter.steps_left = MOST_STEPS;
    for (id, _) in module
        .globals()
        .filter(|(_, global)| global.variable().is_some_and(|one| !one.is_constant))
    {
        let object = world.named(&format!("@{}", module.symbols.text(module[id].name)));
        stage
            .objects
            .extend(object.map(|object| (object, stage.interpreter.address_of(id).clone())));
    }
    stage.objects.sort_by_key(|object| object.0);
    let mut arguments = Vec::new();
    for (&ty, inputs) in function.signature().1.iter().zip(inputs) {
        let lanes: Result<_, _> = inputs
            .iter()
            .map(|input| stage.argument(example, input))
            .collect();
        arguments.push(Datum { ty, lanes: lanes? });
    }
    let Stage {
        mut interpreter,
        objects,
    } = stage;
    for (object, offset, content) in example.initial_bytes() {
        if let Some((_, start)) = objects.iter().find(|known| known.0 == object)
            && let Some(byte) = interpreter.bytes_mut(start).get_mut(offset as usize)
        {
            *byte = content.map_or(Byte::new(0, State::Poison), Byte::defined);
        }
    }
    let result = match interpreter.call(function.id, &arguments) {
        Ok(result) => Ok(result),
        Err(stop) if stop.cause == Cause::UndefinedBehavior => Err(stop.message),
        Err(stop) => return Err(stop.to_string()),
    };
    Ok(Outcome {
        result,
        memory: objects
            .iter()
            .flat_map(|object| interpreter.bytes(&object.1))
            .copied()
            .collect(),
        is_one_of_several: interpreter.followed_a_choice,
    })
}

fn tell(function: Function, outcome: &Outcome) -> String {
    let result = match &outcome.result {
        Ok(result) => result,
        Err(cause) => return format!("has undefined behaviour ({cause})"),
    };
    let show = |(kind, lane): (Kind, &Scalar)| match lane.state {
        State::Poison => "poison".to_owned(),
        State::Undef => "undef".to_owned(),
        _ => show_bits(kind, &UBig::try_from(lane.bits.clone()).unwrap_or_default()),
    };
    let lanes = kinds(function.module, result.ty)
        .unwrap_or_default()
        .into_iter()
        .zip(&result.lanes);
    format!(
        "returns {}",
        show_value(function.module, result.ty, &Vec::from_iter(lanes.map(show)))
    )
}

/// Whether the target's scalar is surely not among those that the source's allows.
fn departs(source: State, target: State, is_equal: bool) -> bool {
    match (source, target) {
        (State::Poison, _) => false,
        (_, State::Poison) | (State::Defined, State::Undef) | (State::Nan(_), State::Undef) => true,
        (State::Defined, _) => !is_equal,
        _ => false,
    }
}

pub fn run(example: &mut Example, inputs: &[Vec<Input>]) -> Replay {
    let (source, target) = match (interpret(example, 0, inputs), interpret(example, 1, inputs)) {
        (Ok(source), Ok(target)) => (source, target),
        (Err(why), _) | (_, Err(why)) => return Replay::Inconclusive(why),
    };
    let mut bytes = source.memory.iter().zip(&target.memory);
    let changes_memory = bytes.any(|(a, b)| departs(a.state, b.state, a.value == b.value));
    let mut told = [
        tell(example.runs[0].function, &source),
        tell(example.runs[1].function, &target),
    ];
    let differs = match (&source.result, &target.result) {
        (Err(_), _) => false,
        (_, Err(_)) => true,
        (Ok(_), Ok(_)) if changes_memory => {
            told[1] += " and leaves other bytes in memory";
            true
        }
        (Ok(a), Ok(b)) => {
            (a.lanes.iter().zip(&b.lanes)).any(|(a, b)| departs(a.state, b.state, a.bits == b.bits))
        }
    };
    let is_determined = |run: &crate::run::Run| {
        run.choices.0.is_empty() && run.events.is_empty() && run.locals().is_empty()
    };
    let has_addresses = example.runs[0].world.has_objects()
        || inputs
            .iter()
            .flatten()
            .any(|input| input.lane.provenance.is_some());
    let is_undefined = source.result.is_ok()
        && example.holds(Term::any(
            example.runs[1].faults.iter().map(|fault| fault.0),
        ));
    match differs {
        true if !source.is_one_of_several => Replay::Confirms(told),
        false if example.runs.iter().all(is_determined) && !has_addresses && !is_undefined => {
            Replay::Contradicts
        }
        _ => Replay::Inconclusive("it makes its own choices and places objects itself".to_owned()),
    }
}
