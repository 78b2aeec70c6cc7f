//! Turns an access to a short private array at a variable index into a choice among its elements,
//! so that the array can live in registers.

use crate::manager::Function;
use ferrocast_analysis::{accessed_type, alloca_size};
use ferrocast_ir::{
    Attachments, Build, Cfg, Inst, IntPredicate, Op, Outcome, Rewriter, Type, Value,
};

const MOST_BYTES: u64 = 64;
const MOST_ELEMENTS: u64 = 8;

/// A pointer into the array at this index, and whether its offset is variable.
type Pointer = Option<(usize, bool)>;

struct Array {
    alloca: Value,
    size: u64,
    /// The bytes of the lanes that are accessed. Writing back a wider one could spread poison.
    lane: Option<u64>,
    is_fit: bool,
}

/// `None` if this use keeps the array in memory.
fn record(
    f: &Function,
    user: Value,
    at: usize,
    array: &mut Array,
    is_variable: bool,
) -> Option<()> {
    let (module, body) = (&*f.module, &*f.body);
    if let Some(which) = module.intrinsic_of(body, user) {
        let is_bulk = which.is_bulk() && body.operand(user, 2).is_const();
        return (which.is_lifetime_marker() || is_bulk && !is_variable).then_some(());
    }
    (body[user].is_plain_access() && at + 1 == body.operands(user).len()).then_some(())?;
    let ty =
        Some(accessed_type(module, body, user)).filter(|&ty| !module.types.is_aggregate(ty))?;
    let (size, lane) = (
        module.store_size(ty),
        module.store_size(module.types.scalar(ty)),
    );
    let is_element = body[user].align().min(body[array.alloca].align()) >= size
        && size.is_power_of_two()
        && array.size <= size * MOST_ELEMENTS
        // A store writes the other elements back, which would clear their padding.
        && (body[user].op == Op::Load || module.bit_size(ty) == 8 * size);
    (*array.lane.get_or_insert(lane) == lane && (!is_variable || is_element && size <= array.size))
        .then_some(())
}

fn survey(f: &Function, arrays: &mut [Array]) -> Vec<Pointer> {
    let (body, mut pointers) = (&*f.body, vec![None; f.body.value_count()]);
    arrays
        .iter()
        .enumerate()
        .for_each(|(at, array)| pointers[array.alloca.index()] = Some((at, false)));
    let cfg = Cfg::new(body);
    let users = cfg
        .order
        .iter()
        .flat_map(|&block| &body[block].insts[body.phis(block).len()..]);
    for &user in users.chain(cfg.order.iter().flat_map(|&block| body.phis(block))) {
        for (at, operand) in body.operands(user).iter().enumerate() {
            let Some(&Some((index, is_variable))) = pointers.get(operand.index()) else {
                continue;
            };
            match (body[user].op, body.operands(user)) {
                (Op::GetElementPtr, &[_, bytes])
                    if body[user].element_type() == Type::I8
                        && f.module.type_of(body, bytes) == Type::I32 =>
                {
                    pointers[user.index()] = Some((index, is_variable || !bytes.is_const()));
                }
                _ => {
                    arrays[index].is_fit &=
                        record(f, user, at, &mut arrays[index], is_variable).is_some()
                }
            }
        }
    }
    pointers
}

fn choose(b: &mut Rewriter, access: Value, array: &Array) -> Outcome {
    let (inst, ty) = (
        Inst {
            attachments: Attachments::NONE,
            ..b.body[access]
        },
        accessed_type(b.module, b.body, access),
    );
    let (mut pointer, mut offset) = (b.body.address(access), b.int(Type::I32, 0));
    while pointer != array.alloca {
        offset = b.binary(Op::Add, b.body.operand(pointer, 1), offset);
        pointer = b.body.operand(pointer, 0);
    }
    let (size, stored, mut loaded) = (b.module.store_size(ty), b.operands(access)[0], None);
    for start in (0..=array.size - size).step_by(size as usize) {
        let (address, number) = (
            b.ptr_offset(array.alloca, start as i64),
            b.int(Type::I32, start.into()),
        );
        let is_chosen = b.icmp(IntPredicate::Eq, offset, number);
        let old = b.insert(
            Inst {
                op: Op::Load,
                ty,
                ..inst
            }
            .with_align(size),
            &[address],
        );
        if inst.op == Op::Store {
            let new = b.select(is_chosen, stored, old);
            b.insert(inst.with_align(size), &[new, address]);
        } else {
            loaded = Some(loaded.map_or(old, |earlier| b.select(is_chosen, old, earlier)));
        }
    }
    loaded.map_or(Outcome::Remove, Outcome::Replace)
}

pub fn run(f: &mut Function) -> bool {
    let array = |&alloca: &Value| {
        let size = alloca_size(f.module, f.body, alloca).filter(|&size| size <= MOST_BYTES)?;
        Some(Array {
            alloca,
            size,
            lane: None,
            is_fit: true,
        })
    };
    let mut arrays: Vec<Array> = f.body[f.body.entry()]
        .insts
        .iter()
        .filter_map(array)
        .collect();
    if arrays.is_empty() {
        return false;
    }
    let pointers = survey(f, &mut arrays);
    let mut b = Rewriter::new(f.module, f.body);
    let changed = b.visit_all(|b, value| {
        let pointer = b.body[value]
            .is_plain_access()
            .then(|| pointers.get(b.body.address(value).index()));
        match pointer.flatten() {
            Some(&Some((index, true))) if arrays[index].is_fit => choose(b, value, &arrays[index]),
            _ => Outcome::Keep,
        }
    });
    b.finish();
    changed
}
