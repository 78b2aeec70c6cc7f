//! Variables: their bytes, the addresses among them, and their sections.

use crate::unit::{Contents, Output, Section};
use ferrocast_analysis::offset_of;
use ferrocast_ir::{
    Const, ConstKind, Diagnostic, GlobalId, GlobalKind, Linkage, Module, Op, Symbol, ThreadLocal,
    Type, Value,
};
use rustc_hash::FxHashMap;

/// Code reaches data by 32-bit distances, and everything but zeros is held in memory here.
const LARGEST: u64 = 1 << 30;
pub const GREATEST_ALIGN: u64 = 1 << 24;
/// The priority of a constructor that asks for none.
const LAST_PRIORITY: u128 = 65535;

pub struct Pointer {
    pub offset: u64,
    pub bytes: u8,
    pub target: GlobalId,
    pub addend: i64,
    /// Whether its own address is subtracted.
    pub is_relative: bool,
}

#[derive(Default)]
pub struct Image {
    /// Empty if all are zero.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub align: u64,
    /// In order.
    pub pointers: Vec<Pointer>,
}

/// `plus - minus + number`.
#[derive(Default)]
struct Sum {
    plus: Option<GlobalId>,
    minus: Option<GlobalId>,
    number: i64,
}

fn either(one: Option<GlobalId>, other: Option<GlobalId>) -> Option<Option<GlobalId>> {
    (one.is_none() || other.is_none()).then_some(one.or(other))
}

/// Constants nest no deeper than the readers allow.
fn evaluate(module: &Module, constant: Const) -> Option<Sum> {
    let (op, aux, operands) = match module.constants[constant].kind {
        ConstKind::Global(id) | ConstKind::NoCfi(id) | ConstKind::DsoLocalEquivalent(id) => {
            let is_plain = module[id].thread_local == ThreadLocal::No;
            let plus = Some(is_plain.then_some(id)?);
            return Some(Sum {
                plus,
                ..Sum::default()
            });
        }
        ConstKind::Int(bits) => {
            return Some(Sum {
                number: bits as i64,
                ..Sum::default()
            });
        }
        ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => return Some(Sum::default()),
        ConstKind::Expr {
            op, aux, operands, ..
        } => (op, aux, &module.constants[operands]),
        _ => return None,
    };
    let first = evaluate(module, operands[0])?;
    let bits = |constant: Const| module.bit_size(module.constants[constant].ty);
    let second = match op {
        Op::Add => evaluate(module, operands[1])?,
        Op::Sub => {
            let Sum {
                plus,
                minus,
                number,
            } = evaluate(module, operands[1])?;
            Sum {
                plus: minus,
                minus: plus,
                number: number.wrapping_neg(),
            }
        }
        Op::GetElementPtr => {
            let indices: Vec<Value> = operands[1..].iter().map(|&index| index.into()).collect();
            let offset = offset_of(module, Type(aux), &indices)?;
            offset.scaled.is_empty().then_some(())?;
            Sum {
                number: offset.constant,
                ..Sum::default()
            }
        }
        Op::IntToPtr if module.as_int(operands[0].into()).is_some() => return Some(first),
        _ => return (op.is_cast() && bits(constant) <= bits(operands[0])).then_some(first),
    };
    Some(Sum {
        plus: either(first.plus, second.plus)?,
        minus: either(first.minus, second.minus)?,
        number: first.number.wrapping_add(second.number),
    })
}

impl Image {
    /// Sets the bits of a constant from bit `at` on. `None` if no relocation can say what they are.
    fn write(&mut self, module: &Module, own: GlobalId, constant: Const, at: u64) -> Option<()> {
        let record = module.constants[constant];
        let bits = module.bit_size(record.ty);
        match record.kind {
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => {}
            ConstKind::Int(value) | ConstKind::Float(value) => {
                self.set(&value.to_le_bytes(), at, bits)
            }
            ConstKind::WideInt(words) => {
                let bytes = module.constants[words].iter().flat_map(|w| w.to_le_bytes());
                self.set(&bytes.collect::<Vec<u8>>(), at, bits);
            }
            ConstKind::Bytes(symbol) => self.set(&module.symbols[symbol], at, bits),
            ConstKind::Splat(_) | ConstKind::Aggregate(_) => {
                let parts = module.parts(constant);
                for index in 0..module.types.member_count(record.ty)? {
                    let offset = match module.types.lanes(record.ty) {
                        Some(lanes) => bits / u64::from(lanes) * index,
                        None => module.member_offset(record.ty, index) * 8,
                    };
                    let part = parts[(index as usize).min(parts.len() - 1)];
                    self.write(module, own, part, at + offset)?;
                }
            }
            _ => {
                let is_scalar = !module.types.is_vector(record.ty) && bits <= 64;
                let sum = evaluate(module, constant).filter(|_| is_scalar)?;
                if sum.plus == sum.minus {
                    self.set(&sum.number.to_le_bytes(), at, bits);
                    return Some(());
                }
                let is_relative = sum.minus.is_some();
                (matches!(bits, 32 | 64) && sum.minus.is_none_or(|id| id == own)).then_some(())?;
                self.set(&[0], at, 8);
                self.pointers.push(Pointer {
                    offset: at / 8,
                    bytes: (bits / 8) as u8,
                    target: sum.plus?,
                    addend: (sum.number).wrapping_add(if is_relative { at as i64 / 8 } else { 0 }),
                    is_relative,
                });
            }
        }
        Some(())
    }

    fn set(&mut self, source: &[u8], at: u64, bits: u64) {
        self.bytes.resize(self.size as usize, 0);
        if (at | bits).is_multiple_of(8) {
            let count = bits as usize / 8;
            return self.bytes[at as usize / 8..][..count].copy_from_slice(&source[..count]);
        }
        for (from, to) in (0..bits as usize).zip(at as usize..) {
            self.bytes[to / 8] |= (source[from / 8] >> (from % 8) & 1) << (to % 8);
        }
    }
}

fn image_of(module: &Module, id: GlobalId, initializer: Const) -> Result<Image, String> {
    let global = &module[id];
    let size = module.alloc_size(global.value_type).max(1);
    let usual = module.preferred_align(global.value_type);
    let align = global
        .align
        .unwrap_or(usual.max(if size >= 16 { 16 } else { 1 }));
    if size > LARGEST || align > GREATEST_ALIGN {
        return Err(format!(
            "a variable has at most {LARGEST} bytes, aligned to at most {GREATEST_ALIGN}"
        ));
    }
    let mut image = Image {
        size,
        align,
        ..Image::default()
    };
    (image.write(module, id, initializer, 0))
        .ok_or("the initializer has an expression that no relocation can compute")?;
    if image.pointers.is_empty() && image.bytes.iter().all(|&byte| byte == 0) {
        image.bytes.clear();
    }
    Ok(image)
}

/// Writes `llvm.global_ctors` or `llvm.global_dtors`.
fn structors(
    module: &mut Module,
    list: Const,
    contents: Contents,
    out: &mut dyn Output,
) -> Option<()> {
    for entry in module.parts(list).to_vec() {
        let priority = module.member(entry, 0)?;
        let (priority, function) = (module.as_int(priority.into())?, module.member(entry, 1)?);
        let Some(target) = evaluate(module, function)?.plus else {
            break;
        };
        let stem = if contents == Contents::Constructors {
            "init"
        } else {
            "fini"
        };
        let name = match priority {
            LAST_PRIORITY => format!(".{stem}_array"),
            _ => format!(".{stem}_array.{priority}"),
        };
        let has_owner = module.types.member_count(module.constants[entry].ty) == Some(3);
        let owner = has_owner.then(|| module.member(entry, 2)).flatten();
        let section = match owner.and_then(|owner| module.as_global(owner.into())) {
            Some(owner) if module[owner].is_declaration() => continue,
            Some(owner) => Section::usual(module, &module[owner], &name, contents),
            None => Section::plain(&name, contents),
        };
        let pointer = Pointer {
            offset: 0,
            bytes: 8,
            target,
            addend: 0,
            is_relative: false,
        };
        let image = Image {
            bytes: vec![0; 8],
            size: 8,
            align: 8,
            pointers: vec![pointer],
        };
        out.data(module, None, &section, &image);
    }
    Some(())
}

fn section_for(module: &Module, id: GlobalId, is_constant: bool, image: &Image) -> Section {
    let (global, is_zero) = (&module[id], image.bytes.is_empty());
    let is_zero = is_zero && global.section == Symbol::EMPTY;
    let (name, contents) = match (global.thread_local != ThreadLocal::No, is_constant) {
        (true, _) if is_zero => (".tbss", Contents::ThreadZeros),
        (true, _) => (".tdata", Contents::ThreadData),
        (_, true) if image.pointers.is_empty() => (".rodata", Contents::Constants),
        (_, true) => (".data.rel.ro", Contents::Data),
        _ if is_zero => (".bss", Contents::Zeros),
        _ => (".data", Contents::Data),
    };
    let mut section = Section::of(module, global, name, contents);
    section.contents = Contents::of_name(&section.name).unwrap_or(contents);
    section
}

/// The definition that an alias or ifunc stands for, and how far into it.
fn aliased(module: &Module, mut constant: Const) -> Option<(GlobalId, i64)> {
    let mut offset = 0i64;
    for _ in 0..module.global_count() {
        let sum = match module.as_global(constant.into()) {
            plus @ Some(_) => Sum {
                plus,
                ..Sum::default()
            },
            None => evaluate(module, constant).filter(|sum| sum.minus.is_none())?,
        };
        offset = offset.wrapping_add(sum.number);
        match module[sum.plus?].kind {
            GlobalKind::Alias(next) => constant = next,
            _ => return Some((sum.plus?, offset)),
        }
    }
    None
}

/// Writes every variable and alias. `is_written` says which functions were.
pub fn write(
    module: &mut Module,
    mut is_written: Vec<bool>,
    out: &mut dyn Output,
) -> Result<(), Diagnostic> {
    let (ids, mut variables) = (module.listed_globals(), Vec::new());
    let mut named: FxHashMap<Symbol, Contents> = FxHashMap::default();
    for &id in &ids {
        let origin = module[id].origin;
        let refuse = |message: &str| Diagnostic::new(origin, message);
        let Some(variable) = module[id].variable() else {
            continue;
        };
        let Some(initializer) = variable.initializer else {
            continue;
        };
        let list = match module.name_of(id) {
            b"llvm.global_ctors" => Contents::Constructors,
            b"llvm.global_dtors" => Contents::Destructors,
            _ if module[id].linkage == Linkage::AvailableExternally => continue,
            name if name.starts_with(b"llvm.") => continue,
            _ if &module.symbols[module[id].section] == b"llvm.metadata" => continue,
            _ => {
                let image = image_of(module, id, initializer).map_err(|why| refuse(&why))?;
                let section = section_for(module, id, variable.is_constant, &image);
                if section.contents.is_zeros() && !image.bytes.is_empty() {
                    return Err(refuse("this section can hold only zeros"));
                }
                // One writable variable makes its whole section so.
                let contents = named.entry(module[id].section).or_insert(section.contents);
                if *contents == Contents::Constants {
                    *contents = section.contents;
                }
                variables.push((id, section, image));
                continue;
            }
        };
        structors(module, initializer, list, out)
            .ok_or_else(|| refuse("this is no list of priorities and functions"))?;
    }
    for (id, mut section, image) in variables {
        if module[id].section != Symbol::EMPTY {
            section.contents = named[&module[id].section];
        }
        if module[id].linkage == Linkage::Common && section.contents == Contents::Zeros {
            out.common(module, id, &image);
        } else {
            is_written[id.index()] = true;
            out.data(module, Some(id), &section, &image);
        }
    }
    for id in ids {
        if let GlobalKind::Alias(constant) | GlobalKind::IFunc(constant) = module[id].kind {
            let found = aliased(module, constant).filter(|found| is_written[found.0.index()]);
            let message = "an alias must name a place in one of the module's definitions";
            let (target, offset) = found.ok_or(Diagnostic::new(module[id].origin, message))?;
            out.alias(module, id, target, offset);
        }
    }
    Ok(())
}
