//! Functions, variables, aliases and comdats. A global exists, as a stub, from its first mention.

use std::borrow::Cow;

use ferrocast_ir::{
    AttributeSet, Comdat, ComdatSelection, Const, Convention, DllStorage, Function, Global,
    GlobalId, GlobalKind, Indices, Linkage, Symbol, ThreadLocal, Type, UnnamedAddr, Value,
    Variable, Visibility,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::attributes::Context;
use super::cursor::{Name, Result, fail_at};
use super::{Reader, by_name};
use crate::names::CALLING_CONVENTIONS;

#[derive(Clone)]
struct Mention {
    id: GlobalId,
    /// The global's address, once a use or the definition has fixed its address space.
    address: Option<Const>,
    defined: bool,
}

#[derive(Clone, Default)]
pub(super) struct GlobalScope<'a> {
    mentions: FxHashMap<Name<'a>, Mention>,
    pub next_number: u32,
    /// Each comdat's index, and where it was first used if it is not yet defined.
    comdats: FxHashMap<Cow<'a, [u8]>, (u32, Option<usize>)>,
    /// Intrinsics may be called without a declaration.
    pub undeclared_intrinsics: Vec<GlobalId>,
}

impl<'a> Reader<'a> {
    fn global_name(&mut self) -> Result<Name<'a>> {
        if self.cursor.peek() != b'@' {
            return self.cursor.expected("the name of a global");
        }
        self.cursor.name(1)
    }

    /// Finds or makes the global called `name`, and checks that it is in `space` if that is given.
    fn mention(
        &mut self,
        name: Name<'a>,
        offset: usize,
        space: Option<u32>,
    ) -> Result<&mut Mention> {
        let (origin, module) = (self.origin(offset), &mut self.module);
        let mention = self
            .globals
            .mentions
            .entry(name)
            .or_insert_with_key(|name| {
                let symbol = match name {
                    Name::Text(text) => module.symbols.intern(text),
                    Name::Number(_) => Symbol::EMPTY,
                };
                let stub = Global {
                    origin,
                    ..Global::new(symbol, Type::VOID, GlobalKind::Removed)
                };
                Mention {
                    id: module.add_global(stub),
                    address: None,
                    defined: false,
                }
            });
        match (space, module[mention.id].space) {
            (Some(space), _) if mention.address.is_none() => {
                module[mention.id].space = space;
                mention.address = Some(module.address_of(mention.id));
            }
            (Some(space), other) if space != other => {
                return fail_at(
                    offset,
                    format!(
                        "this global is in address space {space} here, but in {other} elsewhere"
                    ),
                );
            }
            _ => {}
        }
        Ok(mention)
    }

    pub(super) fn global_reference(&mut self, space: Option<u32>) -> Result<GlobalId> {
        let (offset, name) = (self.cursor.at, self.global_name()?);
        Ok(self.mention(name, offset, space)?.id)
    }

    pub(super) fn global_address(&mut self, ty: Type) -> Result<Const> {
        let (offset, name) = (self.cursor.at, self.global_name()?);
        let Some(space) = self.module.types.space(ty) else {
            return self.mismatch(offset, "a global", Type::PTR, ty);
        };
        Ok(self
            .mention(name, offset, Some(space))?
            .address
            .expect("the space is known"))
    }

    /// Claims `name` for a definition; an empty one takes the next number.
    fn claim(&mut self, name: Name<'a>, offset: usize, space: u32) -> Result<GlobalId> {
        let name = if name == Name::Text(Cow::Borrowed(b"")) {
            Name::Number(self.globals.next_number)
        } else {
            name
        };
        if let Name::Number(number) = name {
            if number < self.globals.next_number || number == u32::MAX {
                return fail_at(
                    offset,
                    format!(
                        "this global's number must be {} or more",
                        self.globals.next_number
                    ),
                );
            }
            self.globals.next_number = number + 1;
        }
        let mention = self.mention(name.clone(), offset, Some(space))?;
        if std::mem::replace(&mut mention.defined, true) {
            return fail_at(offset, format!("`@{name}` is defined twice"));
        }
        let id = mention.id;
        self.module.listing.push(id);
        Ok(id)
    }

    /// Repeats what another reader has mentioned and defined, and gives each new global's place.
    pub(super) fn take_globals(
        &mut self,
        other: &Self,
        defined: &[GlobalId],
        places: &mut Vec<Option<GlobalId>>,
    ) -> Result<()> {
        let mut names = Vec::from_iter(&other.globals.mentions);
        names.sort_unstable_by_key(|(_, mention)| mention.id);
        let details = |id: GlobalId| {
            let global = &other.module[id];
            (
                names[id.index()].0.clone(),
                other.offset(global.origin),
                global.space,
            )
        };
        for id in (places.len() as u32..names.len() as u32).map(GlobalId) {
            let (name, offset, space) = details(id);
            places.push(Some(self.mention(name, offset, Some(space))?.id));
        }
        for &id in defined {
            let (name, offset, space) = details(id);
            self.claim(name, offset, space)?;
        }
        Ok(())
    }

    fn install(&mut self, id: GlobalId, global: Global, groups: Indices) {
        let stub = &mut self.module[id];
        *stub = Global {
            name: stub.name,
            intrinsic: stub.intrinsic,
            ..global
        };
        if groups != Indices::EMPTY {
            self.groups.uses.push((id, Value::NONE, groups));
        }
    }

    /// Linkage, preemption, visibility and DLL storage; also whether the linkage was written.
    fn global_prefix(&mut self, offset: usize) -> Result<(Global, bool)> {
        let mut global = Global::new(Symbol::EMPTY, Type::VOID, GlobalKind::Removed);
        global.origin = self.origin(offset);
        let cursor = &mut self.cursor;
        let linkage = cursor.eat_known(by_name(Linkage::from_name));
        global.linkage = linkage.unwrap_or(Linkage::External);
        global.dso_local = !cursor.eat_word("dso_preemptable") && cursor.eat_word("dso_local");
        global.visibility = cursor
            .eat_known(by_name(Visibility::from_name))
            .unwrap_or(Visibility::Default);
        global.dll_storage = cursor
            .eat_known(by_name(DllStorage::from_name))
            .unwrap_or(DllStorage::Default);
        global.dso_local |= global.is_implicitly_dso_local();
        Ok((global, linkage.is_some()))
    }

    fn unnamed_addr(&mut self) -> UnnamedAddr {
        self.cursor
            .eat_known(by_name(UnnamedAddr::from_name))
            .unwrap_or(UnnamedAddr::No)
    }

    pub(super) fn global_definition(&mut self) -> Result<()> {
        let (offset, name) = (self.cursor.at, self.global_name()?);
        self.cursor.expect(b'=')?;
        self.variable_or_alias(name, offset)
    }

    fn variable_or_alias(&mut self, name: Name<'a>, offset: usize) -> Result<()> {
        let (mut global, has_linkage) = self.global_prefix(offset)?;
        if self.cursor.eat_word("thread_local") {
            global.thread_local = match self.cursor.peek() {
                b'(' => self.parenthesized(|reader| {
                    reader
                        .cursor
                        .expect_known("a TLS model", by_name(ThreadLocal::from_name))
                })?,
                _ => ThreadLocal::GeneralDynamic,
            };
        }
        global.unnamed_addr = self.unnamed_addr();
        let is_alias = self.cursor.eat_word("alias");
        let id = if is_alias || self.cursor.eat_word("ifunc") {
            global.value_type = self.ty()?;
            self.cursor.expect(b',')?;
            let target = self.alias_target()?;
            let Some(space) = self.module.types.space(self.module.constants[target].ty) else {
                return fail_at(offset, "an alias or ifunc must name a pointer");
            };
            global.space = space;
            global.kind = if is_alias {
                GlobalKind::Alias(target)
            } else {
                GlobalKind::IFunc(target)
            };
            self.claim(name, offset, space)?
        } else {
            global.space = self.address_space()?.unwrap_or(0);
            let externally_initialized = self.cursor.eat_word("externally_initialized");
            let mut variable = Variable {
                externally_initialized,
                ..Variable::default()
            };
            variable.is_constant = self.cursor.eat_word("constant");
            if !variable.is_constant {
                self.cursor.expect_word("global")?;
            }
            global.value_type = self.ty()?;
            let id = self.claim(name, offset, global.space)?;
            if !has_linkage || !matches!(global.linkage, Linkage::External | Linkage::ExternWeak) {
                variable.initializer = Some(self.constant(global.value_type)?);
            }
            global.kind = GlobalKind::Variable(variable);
            id
        };
        let mut attachments = Vec::new();
        while self.cursor.eat(b',') {
            if self.cursor.at_metadata_name() {
                attachments.push(self.attachment()?);
            } else if !self.placement(id, &mut global)? && !self.variable_property(&mut global)? {
                return self.cursor.expected("a property of a global");
            }
        }
        global.attachments = self.module.metadata.make_attachments(&attachments);
        let (set, groups) = match global.variable() {
            Some(_) => self.function_attributes(Context::Global)?,
            None => (AttributeSet::EMPTY, Indices::EMPTY),
        };
        global.attributes = self.module.attributes.make_list(&[set]);
        self.install(id, global, groups);
        Ok(())
    }

    /// An expression may stand here without its type.
    fn alias_target(&mut self) -> Result<Const> {
        match self.cursor.peek_word() {
            b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr" => {
                self.keyword_constant(Type::PTR)
            }
            _ => self.typed_constant(),
        }
    }

    /// Reads a section, partition, comdat or alignment if there is one.
    fn placement(&mut self, id: GlobalId, global: &mut Global) -> Result<bool> {
        let offset = self.cursor.at;
        if self.cursor.eat_word("partition") {
            global.partition = self.symbol()?;
        } else if matches!(global.kind, GlobalKind::Alias(_) | GlobalKind::IFunc(_)) {
            return Ok(false);
        } else if self.cursor.eat_word("align") {
            global.align = Some(self.alignment()?);
        } else if self.cursor.eat_word("section") {
            global.section = self.symbol()?;
        } else if self.cursor.eat_word("comdat") {
            let name = match self.module.name_of(id) {
                _ if self.cursor.peek() == b'(' => self.parenthesized(Self::comdat_name)?,
                [] => return fail_at(offset, "the comdat of an unnamed global needs a name"),
                own => own.to_vec().into(),
            };
            global.comdat = Some(self.comdat(name, offset).0);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn variable_property(&mut self, global: &mut Global) -> Result<bool> {
        let GlobalKind::Variable(variable) = &mut global.kind else {
            return Ok(false);
        };
        let position =
            |names: &[&str], word: &[u8]| names.iter().position(|name| name.as_bytes() == word);
        if self.cursor.eat_word("code_model") {
            let offset = self.cursor.at;
            let Some(index) = position(&Variable::CODE_MODELS, self.cursor.raw_string()?) else {
                return fail_at(offset, "unknown code model");
            };
            variable.code_model = index as u8 + 1;
            return Ok(true);
        }
        let flag = self
            .cursor
            .eat_known(|word| position(&Variable::SANITIZER_FLAGS, word));
        variable.sanitizer |= flag.map_or(0, |index| 1 << index);
        Ok(flag.is_some())
    }

    fn comdat_name(&mut self) -> Result<Cow<'a, [u8]>> {
        let offset = self.cursor.at;
        match self.cursor.peek() {
            b'$' if let Name::Text(name) = self.cursor.name(1)? => Ok(name),
            _ => fail_at(offset, "expected the name of a comdat"),
        }
    }

    fn comdat(&mut self, name: Cow<'a, [u8]>, offset: usize) -> &mut (u32, Option<usize>) {
        self.globals.comdats.entry(name).or_insert_with_key(|name| {
            let name = self.module.symbols.intern(name);
            self.module.comdats.push(Comdat {
                name,
                selection: ComdatSelection::Any,
            });
            (self.module.comdats.len() as u32 - 1, Some(offset))
        })
    }

    pub(super) fn comdat_definition(&mut self) -> Result<()> {
        let (offset, name) = (self.cursor.at, self.comdat_name()?);
        self.cursor.expect(b'=')?;
        self.cursor.expect_word("comdat")?;
        let selection =
            self.cursor
                .expect_known("a comdat's selection kind", |word| match word {
                    b"noduplicates" => Some(ComdatSelection::NoDeduplicate),
                    _ => by_name(ComdatSelection::from_name)(word),
                })?;
        let (index, undefined) = self.comdat(name, offset);
        let index = *index as usize;
        if undefined.take().is_none() {
            return fail_at(offset, "this comdat is defined twice");
        }
        self.module.comdats[index].selection = selection;
        Ok(())
    }

    pub(super) fn convention(&mut self) -> Result<Convention> {
        let word = self.cursor.peek_word();
        let number = match word {
            [b'c', b'c', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => {
                self.cursor.advance(2);
                self.cursor.at_most(1023)? as u32
            }
            b"riscv_vls_cc" => {
                self.cursor.advance(word.len());
                let bits = if self.cursor.peek() == b'(' {
                    self.parenthesized(|reader| reader.cursor.u32())?
                } else {
                    128
                };
                if !bits.is_power_of_two() || !(32..=65536).contains(&bits) {
                    return self
                        .cursor
                        .fail("`riscv_vls_cc` takes a power of two from 32 to 65536");
                }
                107 + bits.ilog2()
            }
            // What usually stands here is a type, which this spares the search.
            [] | [b'i', b'0'..=b'9', ..] | b"void" | b"float" | b"ptr" | b"noundef" => 0,
            b"spir_func" => {
                return self
                    .cursor
                    .expect_word("spir_func")
                    .map(|()| Convention::SPIR_FUNCTION);
            }
            _ => self
                .cursor
                .eat_known(|word| CALLING_CONVENTIONS.number(word))
                .unwrap_or(0),
        };
        Ok(Convention(number))
    }

    pub(super) fn function(&mut self, has_body: bool) -> Result<()> {
        let offset = self.cursor.at;
        self.cursor
            .expect_word(if has_body { "define" } else { "declare" })?;
        let mut attachments = Vec::new();
        while !has_body && self.cursor.at_metadata_name() {
            attachments.push(self.attachment()?);
        }
        let (mut global, _) = self.global_prefix(offset)?;
        let mut function = Function {
            convention: self.convention()?,
            ..Function::default()
        };
        let mut sets: SmallVec<[_; 16]> =
            SmallVec::from_slice(&[AttributeSet::EMPTY, self.value_attributes()?]);
        let result = self.type_or_void()?;
        let (name_offset, name) = (self.cursor.at, self.global_name()?);

        let (base, mut variadic, mut names) = (self.type_stack.len(), false, Vec::new());
        self.delimited(b'(', b')', |reader| {
            if variadic {
                return reader.cursor.expected("`)`");
            }
            variadic = reader.cursor.eat_text("...");
            if !variadic {
                let ty = reader.ty()?;
                reader.type_stack.push(ty);
                sets.push(reader.value_attributes()?);
                let (offset, named) = (reader.cursor.at, reader.cursor.peek() == b'%');
                names.push((offset, named.then(|| reader.cursor.name(1)).transpose()?));
            }
            Ok(())
        })?;
        global.value_type = self.signature(offset, result, base, variadic)?;
        global.unnamed_addr = self.unnamed_addr();
        global.space = self
            .address_space()?
            .unwrap_or(self.module.layout.program_space);
        let id = self.claim(name, name_offset, global.space)?;
        let groups = self.function_properties(id, &mut global, &mut function, &mut sets[0])?;
        global.attributes = self.module.attributes.make_list(&sets);
        if has_body {
            while self.cursor.at_metadata_name() {
                attachments.push(self.attachment()?);
            }
            function.body = Some(Box::new(self.body(id, global.value_type, names)?));
        }
        global.attachments = self.module.metadata.make_attachments(&attachments);
        global.kind = GlobalKind::Function(function);
        self.install(id, global, groups);
        Ok(())
    }

    /// What follows the parameters. Returns the attribute groups that it names.
    fn function_properties(
        &mut self,
        id: GlobalId,
        global: &mut Global,
        function: &mut Function,
        attributes: &mut AttributeSet,
    ) -> Result<Indices> {
        let mut groups;
        (*attributes, groups) = self.function_attributes(Context::Global)?;
        while self.placement(id, global)? {
            // An alignment may stand among the attributes.
            let (set, more) = self.function_attributes(Context::Global)?;
            let module = &mut self.module;
            let items = [
                module.attributes.items(*attributes),
                module.attributes.items(set),
            ]
            .concat();
            *attributes = module.attributes.make_set(&items);
            groups = module
                .indices
                .intern(&[&module.indices[groups], &module.indices[more]].concat());
        }
        if self.cursor.eat_word("gc") {
            function.gc = self.symbol()?;
        }
        for (word, slot) in [
            ("prefix", &mut function.prefix),
            ("prologue", &mut function.prologue),
            ("personality", &mut function.personality),
        ] {
            if self.cursor.eat_word(word) {
                *slot = Some(self.typed_constant()?);
            }
        }
        Ok(groups)
    }

    pub(super) fn finish_globals(&mut self) -> Result<()> {
        if let Some(offset) = self
            .globals
            .comdats
            .values()
            .filter_map(|comdat| comdat.1)
            .min()
        {
            return fail_at(offset, "this comdat is never defined");
        }
        let mut undefined: Vec<_> = self
            .globals
            .mentions
            .iter()
            .filter(|(_, mention)| !mention.defined)
            .collect();
        undefined.sort_by_key(|(_, mention)| mention.id);
        for (name, mention) in undefined {
            let stub = &self.module[mention.id];
            if stub.intrinsic.is_none() {
                return fail_at(
                    self.offset(stub.origin),
                    format!("`@{name}` is never defined"),
                );
            }
            self.globals.undeclared_intrinsics.push(mention.id);
        }
        self.finish_block_addresses()
    }
}
