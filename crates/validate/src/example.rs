//! Tells a counterexample in words.

use crate::refinement::Comparison;
use crate::replay::{self, Replay};
use crate::run::{Input, Run};
use crate::search::Search;
use crate::value::{Kind, Lane, kinds};
use crate::{Verdict, objects};
use ferrocast_ir::{Module, Type, sign_extend};
use ferrocast_smt::{FloatOp, Format, Model, Substitution, Term, UBig};
use std::fmt::Write;

const MOST_BYTES_SHOWN: usize = 32;

pub fn show_bits(kind: Kind, bits: &UBig) -> String {
    match (kind, u128::try_from(bits)) {
        (Kind::Integer(1), _) => (!bits.is_zero()).to_string(),
        (Kind::Integer(width @ ..=128), Ok(bits)) => sign_extend(bits, width).to_string(),
        (Kind::Float(format), Ok(_)) => {
            let constant = Term::constant(format.width(), bits.clone());
            let double = Term::float(FloatOp::Convert(Format::Double), format, &[constant]);
            format!(
                "{:?} ({bits:#x})",
                f64::from_bits(double.small().expect("it is a constant"))
            )
        }
        (Kind::Pointer { .. }, Ok(0)) => "null".to_owned(),
        _ => format!("{bits:#x}"),
    }
}

/// A value of type `ty`, given the text of its lanes.
pub fn show_value(module: &Module, ty: Type, lanes: &[String]) -> String {
    let (name, lanes) = (ferrocast_text::type_to_string(module, ty), lanes.join(", "));
    match ty {
        Type::VOID => name,
        _ if module.types.is_vector(ty) => format!("{name} <{lanes}>"),
        _ if module.types.is_aggregate(ty) => format!("{name} {{{lanes}}}"),
        _ => format!("{name} {lanes}"),
    }
}

/// The values of terms in one example.
pub struct Example<'r, 'a> {
    model: Model,
    guess: &'r mut Substitution,
    pub runs: &'r [Run<'a>; 2],
    /// The objects without a name, in the order in which they were mentioned.
    mentioned: Vec<Term>,
}

impl Example<'_, '_> {
    pub fn value(&mut self, term: Term) -> UBig {
        self.model.value(self.guess.apply(term))
    }

    pub fn holds(&mut self, condition: Term) -> bool {
        !self.value(condition).is_zero()
    }

    /// The constant name of an object.
    pub fn identify(&mut self, object: Term) -> Term {
        Term::constant(objects::WIDTH, self.value(object))
    }

    fn object_name(&mut self, object: Term) -> String {
        let object = self.identify(object);
        self.runs[0].world.name_of(object).unwrap_or_else(|| {
            if !self.mentioned.contains(&object) {
                self.mentioned.push(object);
            }
            let number = self
                .mentioned
                .iter()
                .take_while(|&&other| other != object)
                .count();
            format!("object {}", number + 1)
        })
    }

    fn lane(&mut self, kind: Kind, lane: Lane) -> String {
        if self.holds(lane.poison) {
            return "poison".to_owned();
        }
        let mut text = show_bits(kind, &self.value(lane.bits));
        if let Kind::Pointer { space, .. } = kind {
            let size = self.value(self.runs[0].world.size(lane.object()));
            let offset = self.runs[0].offset(lane, space);
            let offset = show_bits(Kind::Integer(offset.width()), &self.value(offset));
            if !size.is_zero() {
                _ = write!(
                    text,
                    " (byte {offset} of {}, which has {size})",
                    self.object_name(lane.object())
                );
            }
        }
        text
    }

    fn arguments(&mut self, inputs: &[Vec<Input>], text: &mut String) {
        let function = self.runs[0].function;
        for ((parameter, &ty), inputs) in function
            .body
            .parameters()
            .zip(function.signature().1)
            .zip(inputs)
        {
            let show = |input: &Input| match self.holds(input.is_undef) {
                true => "undef".to_owned(),
                false => self.lane(input.kind, input.lane),
            };
            let value = show_value(
                function.module,
                ty,
                &Vec::from_iter(inputs.iter().map(show)),
            );
            _ = match &*function.module.symbols.text(function.body.name(parameter)) {
                "" => writeln!(text, "  argument {}: {value}", parameter.index()),
                name => writeln!(text, "  %{name} = {value}"),
            };
        }
    }

    /// The object, offset and content of each byte of the caller's memory that is looked at.
    pub fn initial_bytes(&mut self) -> Vec<(Term, u64, Option<u8>)> {
        let mut bytes = Vec::new();
        let read = self.runs.iter().flat_map(|run| &run.initial_bytes);
        for (place, byte) in Vec::from_iter(read.take(1024)) {
            if self.holds(place.offset.ult(self.runs[0].world.size(place.object))) {
                let offset = self.value(place.offset).try_into().expect("it has 64 bits");
                let content = self
                    .value(byte.bits)
                    .try_into()
                    .ok()
                    .filter(|_| !self.holds(byte.poison));
                bytes.push((self.identify(place.object), offset, content));
            }
        }
        bytes.sort_unstable();
        bytes.dedup();
        bytes
    }

    fn memory(&mut self, text: &mut String) {
        let mut bytes = self.initial_bytes();
        bytes.truncate(MOST_BYTES_SHOWN);
        for run in bytes.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1) {
            let show = |byte: &(_, _, Option<u8>)| {
                byte.2
                    .map_or("poison".to_owned(), |byte| format!("{byte:02x}"))
            };
            let (name, content) = (
                self.object_name(run[0].0),
                Vec::from_iter(run.iter().map(show)),
            );
            _ = writeln!(
                text,
                "  {name}, from byte {}, holds {}",
                run[0].1,
                content.join(" ")
            );
        }
    }

    fn outcome(&mut self, run: &Run) -> String {
        let mut text = String::new();
        for event in run.events.iter().take(256) {
            if self.holds(event.condition) {
                let shown = event
                    .operands
                    .iter()
                    .take(event.arguments.len())
                    .zip(&event.arguments);
                let shown = Vec::from_iter(shown.map(|(&lane, &kind)| self.lane(kind, lane)));
                let with = if shown.is_empty() { "" } else { " with " };
                _ = write!(text, "{}{with}{}; then ", event.title, shown.join(", "));
            }
        }
        if self.holds(Term::any(run.faults.iter().map(|fault| fault.0))) {
            return text + "undefined behaviour";
        }
        if !self.holds(run.here()) {
            return text + "does not return";
        }
        let (module, ty) = (run.function.module, run.function.signature().0);
        let lanes = kinds(module, ty)
            .unwrap_or_default()
            .into_iter()
            .zip(&run.result);
        text + "returns "
            + &show_value(
                module,
                ty,
                &Vec::from_iter(lanes.map(|(kind, &lane)| self.lane(kind, lane))),
            )
    }
}

pub fn describe(
    model: Model,
    search: &mut Search,
    runs: &[Run; 2],
    inputs: &[Vec<Input>],
    comparison: &Comparison,
) -> Verdict {
    let has_choices = !search.universal.is_empty();
    let mut example = Example {
        model,
        guess: &mut search.first_guess,
        runs,
        mentioned: Vec::new(),
    };
    let failure = comparison
        .failures
        .iter()
        .find(|failure| example.holds(failure.condition));
    let mut text = format!(
        "{}\n",
        failure.map_or("the functions differ", |failure| &failure.what)
    );
    example.arguments(inputs, &mut text);
    example.memory(&mut text);
    let among = if has_choices {
        " (no other choice of its own matches either)"
    } else {
        ""
    };
    _ = writeln!(text, "  source: {}{among}", example.outcome(&runs[0]));
    _ = writeln!(text, "  target: {}", example.outcome(&runs[1]));
    if let Some(difference) = comparison
        .differences
        .iter()
        .find(|one| example.holds(one.condition))
    {
        let [source, target] = difference
            .bytes
            .map(|byte| example.lane(Kind::Integer(8), byte));
        let (offset, name) = (
            example.value(difference.place.offset),
            example.object_name(difference.place.object),
        );
        _ = writeln!(
            text,
            "  byte {offset} of {name} is {source} in the source and {target} in the target"
        );
    }
    _ = match replay::run(&mut example, inputs) {
        Replay::Confirms([source, target]) => {
            write!(
                text,
                "  replayed in the interpreter: the source {source}, the target {target}"
            )
        }
        Replay::Inconclusive(why) => write!(text, "  not confirmed by the interpreter: {why}"),
        Replay::Contradicts => {
            return Verdict::Undecided(format!(
                "the interpreter contradicts this counterexample: {text}"
            ));
        }
    };
    Verdict::Refuted(text)
}
