//! One SPIR-V module: its sections, and what it asks of its consumer.

use crate::builtins::Builtin;
use crate::constants::Made;
use crate::environment::Environment;
use crate::layout::Layouts;
use crate::signature::Signature;
use crate::variables::Images;
use crate::words::{self, Id, MOST_WORDS, Section};
use ferrocast_ir::{Diagnostic, GlobalId, Meta, Module, Origin, Symbol, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{AddressingModel, BuiltIn, Capability, Decoration, LinkageType, MemoryModel, Op};
use std::rc::Rc;

/// The specification's limit.
const MOST_IDS: u32 = 4_194_303;

/// What has been written for one of the IR's globals.
#[derive(Clone, Default)]
pub struct Written {
    pub id: Id,
    /// A variable's.
    pub pointee: Id,
    pub signature: Option<Rc<Signature>>,
    pub builtin: Option<Option<Builtin>>,
    /// The functions and variables that its code or initializer names.
    pub mentions: Vec<GlobalId>,
    /// The built-in variables that its code reads.
    pub inputs: Vec<Id>,
}

pub struct Unit<'m> {
    pub module: &'m Module,
    pub environment: Environment,
    pub layouts: &'m Layouts,
    pub images: &'m Images,
    /// The first thing that could not be written. Whoever asked for it adds the place.
    refusal: Option<String>,
    bound: Id,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    library: Id,
    files: FxHashMap<(Symbol, Symbol), Id>,
    scopes: FxHashMap<Meta, Option<Id>>,
    /// Types and constants, by their words.
    interned: FxHashMap<SmallVec<[u32; 6]>, Id>,
    pub value_types: Vec<Id>,
    pub pointer_types: FxHashMap<(u32, Id), Id>,
    pub has_half: bool,
    pub constants: Vec<Made>,
    /// The constants that the host may replace.
    pub specializations: FxHashSet<Id>,
    pub written: Vec<Written>,
    pub inputs: Vec<(BuiltIn, Id)>,
    pub entry_points: Section,
    pub modes: Section,
    pub strings: Section,
    names: Section,
    decorations: Section,
    pub globals: Section,
    pub declarations: Section,
    pub code: Section,
}

impl<'m> Unit<'m> {
    pub fn new(
        module: &'m Module,
        environment: Environment,
        layouts: &'m Layouts,
        images: &'m Images,
    ) -> Self {
        let size: usize = module
            .globals()
            .filter_map(|(_, global)| Some(global.body()?.size()))
            .sum();
        Self {
            module,
            environment,
            layouts,
            images,
            refusal: None,
            bound: 1,
            capabilities: vec![Capability::Kernel, Capability::Addresses],
            extensions: Vec::new(),
            library: 0,
            files: FxHashMap::default(),
            scopes: FxHashMap::default(),
            interned: FxHashMap::with_capacity_and_hasher(112, Default::default()),
            value_types: vec![0; module.types.count()],
            pointer_types: FxHashMap::default(),
            has_half: false,
            constants: vec![Made::default(); module.constants.count()],
            specializations: FxHashSet::default(),
            written: vec![Written::default(); module.global_count()],
            inputs: Vec::new(),
            entry_points: Section::default(),
            modes: Section::default(),
            strings: Section::default(),
            names: Section::default(),
            decorations: Section::default(),
            globals: Section::default(),
            declarations: Section::default(),
            code: Section {
                words: Vec::with_capacity(7 * size),
                has_overflowed: false,
            },
        }
    }

    #[inline]
    pub fn fresh(&mut self) -> Id {
        self.several(1)
    }

    /// The first of `count` new ids.
    #[inline]
    pub fn several(&mut self, count: u32) -> Id {
        self.bound += count;
        self.bound - count
    }

    /// Gives an id that stands in until [`Self::check`] is called.
    #[cold]
    pub fn refuse(&mut self, message: impl Into<String>) -> Id {
        self.refusal.get_or_insert_with(|| message.into());
        0
    }

    #[inline]
    pub fn check(&mut self, origin: Origin) -> Result<(), Diagnostic> {
        if self.code.has_overflowed | self.globals.has_overflowed {
            self.refuse_length();
        }
        match &self.refusal {
            Some(message) => Err(Diagnostic::new(origin, message.as_str())),
            None => Ok(()),
        }
    }

    #[cold]
    fn refuse_length(&mut self) {
        self.refuse(format!(
            "an instruction is longer than SPIR-V's limit of {MOST_WORDS} words"
        ));
    }

    /// Refuses more of something than the specification lets a module have.
    pub fn limit(&mut self, what: &str, count: usize, most: usize) {
        if count > most {
            self.refuse(format!("SPIR-V allows at most {most} {what}"));
        }
    }

    pub fn need(&mut self, capability: Capability) {
        use Capability::*;
        if self.capabilities.contains(&capability) {
            return;
        }
        self.capabilities.push(capability);
        let version = match capability {
            SubgroupDispatch => 1,
            GroupNonUniform
            | GroupNonUniformVote
            | GroupNonUniformArithmetic
            | GroupNonUniformBallot
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleRelative
            | GroupNonUniformClustered
            | GroupNonUniformRotateKHR => 3,
            _ => 0,
        };
        if version > self.environment.version {
            self.refuse(format!(
                "the capability {capability:?} needs SPIR-V 1.{version}"
            ));
        }
        let extension = match capability {
            AtomicFloat32AddEXT | AtomicFloat64AddEXT => "SPV_EXT_shader_atomic_float_add",
            AtomicFloat16AddEXT => {
                self.extend("SPV_EXT_shader_atomic_float_add");
                "SPV_EXT_shader_atomic_float16_add"
            }
            AtomicFloat16MinMaxEXT | AtomicFloat32MinMaxEXT | AtomicFloat64MinMaxEXT => {
                "SPV_EXT_shader_atomic_float_min_max"
            }
            GroupNonUniformRotateKHR => "SPV_KHR_subgroup_rotate",
            GroupUniformArithmeticKHR => "SPV_KHR_uniform_group_instructions",
            SubgroupShuffleINTEL => "SPV_INTEL_subgroups",
            BitInstructions => "SPV_KHR_bit_instructions",
            _ => return,
        };
        self.extend(extension);
    }

    fn extend(&mut self, extension: &'static str) {
        if !self.extensions.contains(&extension) {
            self.extensions.push(extension);
        }
    }

    /// The `OpenCL.std` instruction set.
    pub fn library(&mut self) -> Id {
        if self.library == 0 {
            self.library = self.fresh();
        }
        self.library
    }

    /// A type, or with `ty` a constant, that is declared once. Gives also whether it is new.
    /// `variant` tells apart those that differ only in a decoration.
    pub fn intern(&mut self, op: Op, ty: Option<Id>, operands: &[u32], variant: u32) -> (Id, bool) {
        let mut key = SmallVec::from_slice(&[op as u32, variant, ty.unwrap_or(0)]);
        operands.iter().for_each(|&operand| key.push(operand));
        let id = *self.interned.entry(key).or_insert(self.bound);
        let is_new = id == self.bound;
        if is_new {
            self.bound += 1;
            match ty {
                Some(ty) => self.globals.put_both(op, &[ty, id], operands),
                None => self.globals.put_both(op, &[id], operands),
            }
        }
        (id, is_new)
    }

    #[inline]
    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations
            .put_both(Op::Decorate, &[id, decoration as u32], operands);
    }

    pub fn align(&mut self, id: Id, bytes: u64) {
        self.decorate(id, Decoration::Alignment, &[bytes.min(1 << 31) as u32]);
    }

    pub fn string(&mut self, text: &[u8]) -> words::Operands {
        if text.contains(&0) || str::from_utf8(text).is_err() {
            self.refuse("a name in SPIR-V must be UTF-8 without a zero byte");
        }
        words::string(text)
    }

    /// Names are only for people, so one that SPIR-V cannot spell is left out.
    pub fn name(&mut self, id: Id, name: &[u8]) {
        if !name.is_empty()
            && !name.contains(&0)
            && name.len() < MOST_WORDS
            && str::from_utf8(name).is_ok()
        {
            self.names.put_both(Op::Name, &[id], &words::string(name));
        }
    }

    pub fn link(&mut self, id: Id, name: &[u8], how: LinkageType) {
        self.need(Capability::Linkage);
        let mut operands = self.string(name);
        operands.push(how as u32);
        self.decorate(id, Decoration::LinkageAttributes, &operands);
    }

    pub fn debug_string(&mut self, text: &[u8]) -> Id {
        let text = String::from_utf8_lossy(text).replace('\0', "\u{fffd}");
        let id = self.fresh();
        self.strings
            .put_both(Op::String, &[id], &words::string(text.as_bytes()));
        id
    }

    /// The name of the source file that a debug scope is in.
    pub fn file(&mut self, scope: Meta) -> Option<Id> {
        if let Some(&known) = self.scopes.get(&scope) {
            return known;
        }
        let module = self.module;
        let file = module.metadata.file_name(scope).map(|name| {
            let is_absolute = matches!(module.symbols[name], [b'/' | b'\\', ..] | [_, b':', ..]);
            let directory = module
                .metadata
                .directory(scope)
                .filter(|_| !is_absolute)
                .unwrap_or_default();
            self.files
                .get(&(directory, name))
                .copied()
                .unwrap_or_else(|| {
                    let separator: &[u8] = if directory == Symbol::EMPTY {
                        b""
                    } else {
                        b"/"
                    };
                    let id = self.debug_string(
                        &[&module.symbols[directory], separator, &module.symbols[name]].concat(),
                    );
                    self.files.insert((directory, name), id);
                    id
                })
        });
        self.scopes.insert(scope, file);
        file
    }

    /// The header and then each section.
    pub fn finish(mut self) -> Result<Vec<Vec<u32>>, Diagnostic> {
        if self.entry_points.words.is_empty() {
            self.need(Capability::Linkage);
        }
        if self.value_types[Type::HALF.index()] != 0 {
            self.need(Capability::Float16);
        } else if self.has_half {
            self.need(Capability::Float16Buffer);
        }
        if self.module.assembly != Symbol::EMPTY {
            self.refuse("SPIR-V has no module-level assembly");
        }
        self.limit("ids in a module", self.bound as usize, MOST_IDS as usize);
        if self.entry_points.has_overflowed
            | self.strings.has_overflowed
            | self.decorations.has_overflowed
        {
            self.refuse_length();
        }
        self.check(Origin::UNKNOWN)?;
        let header = vec![
            spirv::MAGIC_NUMBER,
            1 << 16 | self.environment.version << 8,
            0,
            self.bound,
            0,
        ];
        let mut start = Section::default();
        for &capability in &self.capabilities {
            start.put(Op::Capability, &[capability as u32]);
        }
        for extension in &self.extensions {
            start.put(Op::Extension, &words::string(extension.as_bytes()));
        }
        if self.library != 0 {
            start.put_both(
                Op::ExtInstImport,
                &[self.library],
                &words::string(b"OpenCL.std"),
            );
        }
        let addressing = match self.environment.pointer_bits {
            32 => AddressingModel::Physical32,
            _ => AddressingModel::Physical64,
        };
        start.put(
            Op::MemoryModel,
            &[addressing as u32, MemoryModel::OpenCL as u32],
        );
        let sections = [
            start,
            self.entry_points,
            self.modes,
            self.strings,
            self.names,
            self.decorations,
            self.globals,
            self.declarations,
            self.code,
        ];
        Ok([header]
            .into_iter()
            .chain(sections.map(|section| section.words))
            .collect())
    }
}
