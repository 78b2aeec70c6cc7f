//! Copies globals, bodies and metadata from one module to another.

use ferrocast_ir::{
    Attachments, Body, Const, Diagnostic, Function, Global, GlobalId, GlobalKind, Inst, Linkage,
    Meta, MetaImporter, MetaSource, Metadata, Module, Op, Origin, Translator, Type, TypeKind,
    Value, ValueKind, limits,
};
use smallvec::SmallVec;

/// The outcome of resolving the names of one source module.
pub struct Plan {
    /// What each source global becomes. All that the copied ones use must be there.
    pub globals: Vec<Option<GlobalId>>,
    /// The source globals that overwrite what they become, or that are appended to it.
    pub copied: Vec<GlobalId>,
}

impl Plan {
    pub fn new(source: &Module) -> Self {
        Self {
            globals: vec![None; source.global_count()],
            copied: Vec::new(),
        }
    }

    /// Makes `id` of the source mean `target`.
    pub fn bind(
        &mut self,
        source: &Module,
        id: GlobalId,
        module: &Module,
        target: GlobalId,
    ) -> Result<(), Diagnostic> {
        let (space, other) = (source[id].space, module[target].space);
        if space != other {
            let what = format!("is in address space {space} here, but in {other} elsewhere");
            return Err(refusal(source, id, &what));
        }
        self.globals[id.index()] = Some(target);
        Ok(())
    }
}

pub fn refusal(module: &Module, id: GlobalId, what: &str) -> Diagnostic {
    let name = module.symbols.text(module[id].name);
    Diagnostic::new(module[id].origin, format!("`@{name}` {what}"))
}

pub struct Copier<'m> {
    pub translator: Translator<'m>,
    /// The destination's metadata, which is apart from it until the copier is dropped.
    pub metadata: Metadata,
    nodes: MetaImporter,
}

impl Drop for Copier<'_> {
    fn drop(&mut self) {
        std::mem::swap(&mut self.translator.into.metadata, &mut self.metadata);
    }
}

impl<'m> Copier<'m> {
    /// Copies the globals of `plan` and the module's assembly, but no comdat.
    pub fn run(from: &'m Module, into: &'m mut Module, plan: &'m Plan) -> Result<Self, Diagnostic> {
        let mut copier = Self {
            metadata: std::mem::take(&mut into.metadata),
            translator: Translator::new(from, into, &plan.globals),
            nodes: MetaImporter::default(),
        };
        let translator = &mut copier.translator;
        for (id, global) in from.globals() {
            let target = plan.globals[id.index()].map(|target| &translator.into[target]);
            if let Some(target) = target.filter(|target| !target.is_removed()) {
                translator.unify(global.value_type, target.value_type);
            }
        }
        for &id in &plan.copied {
            copier.global(id)?;
        }
        let into = &mut copier.translator.into;
        let assembly = [&into.symbols[into.assembly], &from.symbols[from.assembly]].concat();
        into.assembly = into.symbols.intern(assembly);
        Ok(copier)
    }

    pub fn node(&mut self, node: Meta) -> Meta {
        if node.is_none() {
            return node;
        }
        let from = &self.translator.from.metadata;
        (self.nodes).import(&mut self.metadata, from, node, &mut self.translator)
    }

    #[inline]
    fn attachments(&mut self, list: Attachments) -> Attachments {
        if list.is_none() {
            return list;
        }
        let from = &self.translator.from.metadata;
        (self.nodes).import_attachments(&mut self.metadata, from, list, &mut self.translator)
    }

    #[inline]
    fn constant(&mut self, constant: Const) -> Const {
        (self.translator.constant(constant)).expect("the plan covers all that is used")
    }

    fn global(&mut self, id: GlobalId) -> Result<(), Diagnostic> {
        let from = self.translator.from;
        let (global, target) = (&from[id], self.translator.globals[id.index()]);
        let target = target.expect("a copied global has its place");
        let kind = match &global.kind {
            GlobalKind::Function(function) => GlobalKind::Function(Function {
                body: (global.body().map(|body| self.body(body).map(Box::new))).transpose()?,
                gc: self.translator.symbol(function.gc),
                ..*function
            }),
            kind => kind.clone(),
        };
        let place = &self.translator.into[target];
        let mut copy = Global {
            kind,
            name: place.name,
            intrinsic: place.intrinsic,
            value_type: self.translator.ty(global.value_type),
            section: self.translator.symbol(global.section),
            partition: self.translator.symbol(global.partition),
            comdat: None,
            attributes: self.translator.attributes(global.attributes),
            attachments: self.attachments(global.attachments),
            ..*global
        };
        for constant in copy.constants_mut() {
            *constant = self.constant(*constant);
        }
        let into = &mut *self.translator.into;
        if into[target].linkage == Linkage::Appending || copy.linkage == Linkage::Appending {
            append(into, target, &mut copy)
                .ok_or_else(|| refusal(from, id, "cannot be appended to its namesake"))?;
        }
        into[target] = copy;
        Ok(())
    }

    fn body(&mut self, body: &Body) -> Result<Body, Diagnostic> {
        let parameter = |value: Value| self.translator.ty(body[value].ty);
        let mut copy = Body::new(&body.parameters().map(parameter).collect::<Vec<_>>());
        let mut is_listed = vec![false; body.value_count()];
        let mut operand_count = 0;
        for value in body.instructions() {
            is_listed[value.index()] = true;
            operand_count += body.operands(value).len();
        }
        copy.reserve(body.value_count() - body.parameter_count(), operand_count);
        let mut operands: SmallVec<[Value; 8]> = SmallVec::new();
        for value in (body.parameter_count()..body.value_count()).map(Value::local) {
            operands.clear();
            let mut inst = Inst::new(Op::Unreachable, Type::VOID);
            if is_listed[value.index()] {
                inst = self.instruction(body[value])?;
                operands.extend(body.operands(value).iter().map(|&v| self.operand(v)));
            }
            copy.create(inst, &operands);
        }
        for value in (0..body.value_count()).map(Value::local) {
            copy.set_name(value, self.translator.symbol(body.name(value)));
        }
        (copy.blocks, copy.order) = (body.blocks.clone(), body.order.clone());
        for block in &mut copy.blocks {
            block.name = self.translator.symbol(block.name);
        }
        Ok(copy)
    }

    #[inline]
    fn instruction(&mut self, mut inst: Inst) -> Result<Inst, Diagnostic> {
        inst.ty = self.translator.ty(inst.ty);
        inst.aux = self.translator.aux(inst.op, inst.aux);
        inst.location = self.node(inst.location);
        inst.attachments = self.attachments(inst.attachments);
        if (Op::Load..=Op::Fence).contains(&inst.op) && inst.access().scope != 0 {
            let mut access = inst.access();
            access.scope = self.sync_scope(access.scope, inst.origin)?;
            inst.aux = access.pack();
        }
        Ok(inst)
    }

    fn sync_scope(&mut self, scope: u16, origin: Origin) -> Result<u16, Diagnostic> {
        let translator = &mut self.translator;
        let name = translator.symbol(translator.from.sync_scope_name(scope));
        translator.into.sync_scope(name).ok_or_else(|| {
            let what = "the number of synchronization scopes";
            Diagnostic::new(origin, limits::exceeded(what, u8::MAX))
        })
    }

    #[inline]
    fn operand(&mut self, value: Value) -> Value {
        match value.kind() {
            ValueKind::Const(constant) => self.constant(constant).into(),
            ValueKind::Meta(node) => self.node(node).into(),
            ValueKind::Local(_) | ValueKind::Block(_) => value,
        }
    }
}

/// Puts the elements of the array `target` before those of `copy`.
fn append(module: &mut Module, target: GlobalId, copy: &mut Global) -> Option<()> {
    let first = &module[target];
    if first.is_declaration() {
        return Some(());
    }
    let element = module.types.member(copy.value_type, 0)?;
    let fits = first.linkage == copy.linkage
        && first.section == copy.section
        && first.variable()?.is_constant == copy.variable()?.is_constant;
    let mut elements = Vec::new();
    for array in [
        first.variable()?.initializer?,
        copy.variable()?.initializer?,
    ] {
        match module.types[module.constants[array].ty] {
            TypeKind::Array {
                element: found,
                length: length @ ..=limits::EXPANSION,
            } if fits && found == element => {
                for index in 0..length {
                    elements.push(module.member(array, index)?);
                }
            }
            _ => return None,
        }
    }
    copy.value_type = module.types.array(element, elements.len() as u64);
    let whole = module.aggregate(copy.value_type, &elements);
    *copy.constants_mut().next()? = whole;
    Some(())
}

/// The global that other modules mean by `name`.
pub fn linkable(module: &Module, name: &[u8]) -> Option<GlobalId> {
    (module.find_global(name)).filter(|&id| !module[id].linkage.is_local())
}
