//! Says what the register allocator may use, and where spilled values go.
//!
//! Scalars are spilled to the lanes of VGPRs that are kept for that. Vectors are spilled to AGPRs
//! while there are any, and then to the frame.

mod accumulators;

use crate::code::{ACCUMULATOR, M0, SCALAR, Special, VCC, VECTOR};
use crate::select::{Selected, is_preserved_sgpr, is_preserved_vgpr};
use crate::settings::{Kind, Settings};
use ferrocast_gcn::Chip;
use ferrocast_mir::{Allocation, Bank, Function, Operand, Unit, Units};
use std::sync::LazyLock;

/// Holds the address of a spill slot that an immediate cannot reach.
pub const SPARE_SGPR: Unit = 95;
/// Neither the allocator nor inline assembly may have them.
pub const RESERVED_SGPRS: [Unit; 3] = [Special::STACK_POINTER, Special::FRAME_POINTER, SPARE_SGPR];

#[derive(Default)]
pub struct Registers {
    pub scalars: Allocation,
    pub vectors: Allocation,
    pub accumulators: Allocation,
    /// Their lanes hold the scalar spill area, and then `saved_sgprs`.
    pub lane_vgprs: Vec<Unit>,
    /// What a callable function uses and must give back as it was.
    pub saved_sgprs: Vec<Unit>,
    pub saved_vgprs: Vec<Unit>,
    /// How many words of the vector spill area are AGPRs, which follow the accumulators.
    pub spill_agprs: u32,
}

/// The result is checked if there are operands from `before`.
fn allocate_bank(
    function: &mut Function,
    bank: &Bank,
    before: &[Operand],
) -> Result<Allocation, String> {
    let allocation = ferrocast_mir::allocate(function, bank)?;
    if !before.is_empty() {
        ferrocast_mir::check(before, function, bank)?;
    }
    Ok(allocation)
}

/// A callable function takes last the registers that it would have to save.
fn in_order(units: impl Iterator<Item = Unit>, is_costly: impl Fn(Unit) -> bool) -> Vec<Unit> {
    let (mut order, mut costly) = (Vec::with_capacity(256), Vec::with_capacity(256));
    units.for_each(|unit| {
        if is_costly(unit) {
            &mut costly
        } else {
            &mut order
        }
        .push(unit)
    });
    order.append(&mut costly);
    order
}

pub fn allocate(
    selected: &mut Selected,
    chip: &Chip,
    settings: &Settings,
    is_checked: bool,
) -> Result<Registers, String> {
    let (function, is_callable) = (&mut selected.code.function, settings.kind == Kind::Callable);
    let agprs = if is_callable || selected.moves_stack {
        0
    } else {
        settings.vgprs.saturating_sub(chip.vgprs.into())
    };
    // The widest product needs 32 for its sum.
    if agprs >= 32 && crate::tidy::vector_pressure(function) > chip.vgprs.into() {
        accumulators::use_accumulators(function);
    }
    let before = if is_checked || ferrocast_mir::is_checked_anyway(function) {
        function.operands.clone()
    } else {
        Vec::new()
    };

    let order = in_order(
        (0..chip.sgprs).filter(|unit| !RESERVED_SGPRS.contains(unit)),
        |unit| is_callable && is_preserved_sgpr(unit),
    );
    let clobbered = (0..chip.sgprs)
        .filter(|&unit| !is_preserved_sgpr(unit))
        .chain([VCC, VCC + 1, M0])
        .collect();
    let bank = Bank {
        number: SCALAR,
        order: &order,
        clobbers: &[clobbered],
        is_per_lane: false,
        can_swap: false,
    };
    let scalars = allocate_bank(function, &bank, &before)?;
    let mut saved_sgprs: Vec<Unit> = scalars
        .used
        .iter()
        .filter(|&unit| is_callable && is_preserved_sgpr(unit))
        .collect();
    saved_sgprs.extend((is_callable && selected.moves_stack).then_some(Special::FRAME_POINTER));

    // The lanes that hold scalars must outlast calls, and lie clear of arguments and results.
    let count =
        (scalars.spill_bytes as usize / 4 + saved_sgprs.len()).div_ceil(chip.wave_size.into());
    let units = || 0..=(settings.vgprs.min(chip.vgprs.into()) - 1) as Unit;
    let holds_lanes = |&unit: &Unit| !selected.moves_stack || is_preserved_vgpr(unit);
    let kept: Units = units().rev().filter(holds_lanes).take(count).collect();
    let order = in_order(units().filter(|&unit| !kept.has(unit)), |unit| {
        is_callable && is_preserved_vgpr(unit)
    });
    static CLOBBERED_VGPRS: LazyLock<Units> = LazyLock::new(|| {
        (0..=Unit::MAX)
            .filter(|&unit| !is_preserved_vgpr(unit))
            .collect()
    });
    let bank = Bank {
        number: VECTOR,
        order: &order,
        clobbers: &[*CLOBBERED_VGPRS],
        is_per_lane: true,
        can_swap: true,
    };
    let too_many = "the function spills more scalar registers than its vector registers can hold";
    if order.is_empty() {
        return Err(too_many.to_owned());
    }
    let vectors = allocate_bank(function, &bank, &before)?;
    let lane_vgprs: Vec<Unit> = units()
        .filter(|&unit| !vectors.used.has(unit))
        .filter(holds_lanes)
        .take(count)
        .collect();
    if lane_vgprs.len() < count {
        return Err(too_many.to_owned());
    }
    let order: Vec<Unit> = (0..agprs).map(|unit| unit as Unit).collect();
    let bank = Bank {
        number: ACCUMULATOR,
        order: &order,
        clobbers: &[],
        is_per_lane: true,
        can_swap: false,
    };
    let accumulators = allocate_bank(function, &bank, &before)?;
    Ok(Registers {
        saved_vgprs: vectors
            .used
            .iter()
            .filter(|&unit| is_callable && is_preserved_vgpr(unit))
            .collect(),
        spill_agprs: (agprs - accumulators.used.end()).min(vectors.spill_bytes / 4),
        accumulators,
        scalars,
        vectors,
        lane_vgprs,
        saved_sgprs,
    })
}
