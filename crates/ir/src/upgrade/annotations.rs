//! Moves what `!nvvm.annotations` says of a function into its calling convention and attributes.

use rustc_hash::FxHashSet;

use crate::{Attribute, AttributeKind, Convention, GlobalId, Meta, Module, Slot, Symbol};

const LIST: &str = "nvvm.annotations";

pub fn nvvm_annotations(module: &mut Module) {
    let (mut seen, mut kept) = (FxHashSet::default(), Vec::new());
    let nodes = module.metadata.named(LIST).to_vec();
    for &node in &nodes {
        let operands = module.metadata.operands(node).to_vec();
        let subject = operands
            .first()
            .and_then(|&first| module.as_global(module.metadata.as_const(first)?.into()));
        let Some(subject) = subject.filter(|_| seen.insert(operands.clone())) else {
            continue;
        };
        let mut rest = vec![operands[0]];
        for pair in operands[1..].chunks(2) {
            if !matches!(*pair, [key, value] if absorb(module, subject, key, value).is_some()) {
                rest.extend(pair);
            }
        }
        if rest.len() > 1 {
            kept.push(module.metadata.tuple(&rest));
        }
    }
    if !nodes.is_empty() {
        *module.metadata.named_mut(LIST.as_bytes()) = kept;
    }
}

fn number(module: &Module, value: Meta) -> Option<u64> {
    Some(module.as_int(module.metadata.as_const(value)?.into())? as u64)
}

/// `None` if the annotation has to stay.
fn absorb(module: &mut Module, function: GlobalId, key: Meta, value: Meta) -> Option<()> {
    let parameters = module.types.signature(module[function].value_type)?.1.len() as u64;
    module[function].function()?;
    let key = module
        .symbols
        .text(module.metadata.as_string(key)?)
        .into_owned();
    // Both kinds of index count parameters from one.
    let slot = |index: u64| {
        (index <= parameters).then(|| {
            index
                .checked_sub(1)
                .map_or(Slot::Return, |at| Slot::Param(at as usize))
        })
    };
    match key.as_str() {
        "kernel" => {
            if number(module, value)? != 0 {
                module[function].function_mut()?.convention = Convention::PTX_KERNEL;
            }
        }
        "align" => {
            let packed = number(module, value)?;
            let bytes = Some(packed & 0xffff).filter(|bytes| bytes.is_power_of_two())?;
            add(
                module,
                function,
                slot(packed >> 16)?,
                Attribute::Int(AttributeKind::AlignStack, bytes),
            );
        }
        "grid_constant" => {
            let indices = module.metadata.as_tuple(value)?.iter();
            for slot in indices
                .map(|&index| slot(number(module, index)?))
                .collect::<Option<Vec<_>>>()?
            {
                let attribute =
                    Attribute::String(module.symbols.intern("nvvm.grid_constant"), Symbol::EMPTY);
                add(module, function, slot, attribute);
            }
        }
        "maxclusterrank" | "cluster_max_blocks" => set_dimension(
            module,
            function,
            "maxclusterrank",
            0,
            number(module, value)?,
        ),
        "minctasm" | "maxnreg" => set_dimension(module, function, &key, 0, number(module, value)?),
        _ => {
            let (stem, axis) = key.split_at_checked(key.len().checked_sub(1)?)?;
            let name = ["maxntid", "reqntid", "cluster_dim_"]
                .into_iter()
                .find(|&name| name == stem)?;
            set_dimension(
                module,
                function,
                name.trim_end_matches('_'),
                "xyz".find(axis)?,
                number(module, value)?,
            );
        }
    }
    Some(())
}

fn add(module: &mut Module, function: GlobalId, slot: Slot, attribute: Attribute) {
    module[function].attributes =
        module
            .attributes
            .with(module[function].attributes, slot, attribute);
}

/// Sets one of the comma-separated numbers of the attribute `nvvm.NAME`; those left out are 1.
fn set_dimension(module: &mut Module, function: GlobalId, name: &str, axis: usize, value: u64) {
    let key = module.symbols.intern(format!("nvvm.{name}"));
    let old = module
        .attributes
        .string(module[function].attributes, Slot::Function, key);
    let old = module.symbols.text(old.unwrap_or_default());
    let mut parts: Vec<String> = old
        .split_terminator(',')
        .take(3)
        .map(|part| part.trim().to_owned())
        .collect();
    parts.resize(parts.len().max(axis + 1), "1".into());
    parts[axis] = value.to_string();
    let attribute = Attribute::String(key, module.symbols.intern(parts.join(",")));
    add(module, function, Slot::Function, attribute);
}
