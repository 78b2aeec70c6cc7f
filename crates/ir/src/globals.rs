//! Functions, variables and aliases.

use crate::{
    Attachments, AttributeList, Body, Const, Convention, Intrinsic, Origin, Symbol, Type, handle,
    spelled_enum,
};

handle!(
    /// A function, variable or alias of one module.
    GlobalId
);

spelled_enum! {
    Linkage {
        External = "external",
        Private = "private",
        Internal = "internal",
        AvailableExternally = "available_externally",
        LinkOnce = "linkonce",
        LinkOnceOdr = "linkonce_odr",
        Weak = "weak",
        WeakOdr = "weak_odr",
        Common = "common",
        Appending = "appending",
        ExternWeak = "extern_weak",
    }
}

impl Linkage {
    /// Whether other modules cannot name the global.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }

    /// Whether the definition may go when this module does not use it.
    pub fn is_discardable(self) -> bool {
        (Self::Private..=Self::LinkOnceOdr).contains(&self)
    }

    /// Whether a different definition may take this one's place at link time.
    pub fn is_interposable(self) -> bool {
        matches!(
            self,
            Self::LinkOnce | Self::Weak | Self::Common | Self::ExternWeak
        )
    }
}

spelled_enum! {
    Visibility {
        Default = "default",
        Hidden = "hidden",
        Protected = "protected",
    }
}

spelled_enum! {
    DllStorage {
        Default = "",
        Import = "dllimport",
        Export = "dllexport",
    }
}

spelled_enum! {
    ThreadLocal {
        No = "",
        GeneralDynamic = "generaldynamic",
        LocalDynamic = "localdynamic",
        InitialExec = "initialexec",
        LocalExec = "localexec",
    }
}

spelled_enum! {
    UnnamedAddr {
        No = "",
        Global = "unnamed_addr",
        Local = "local_unnamed_addr",
    }
}

spelled_enum! {
    ComdatSelection {
        Any = "any",
        ExactMatch = "exactmatch",
        Largest = "largest",
        NoDeduplicate = "nodeduplicate",
        SameSize = "samesize",
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Comdat {
    pub name: Symbol,
    pub selection: ComdatSelection,
}

#[derive(Clone, Default, Debug)]
pub struct Function {
    pub convention: Convention,
    /// `None` for a declaration, and while a pass holds the body.
    pub body: Option<Box<Body>>,
    /// The body is still in the bitcode file.
    pub is_deferred: bool,
    pub gc: Symbol,
    pub personality: Option<Const>,
    pub prefix: Option<Const>,
    pub prologue: Option<Const>,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Variable {
    pub initializer: Option<Const>,
    pub is_constant: bool,
    pub externally_initialized: bool,
    /// One more than an index into [`Self::CODE_MODELS`], or 0 if none is stated.
    pub code_model: u8,
    /// One bit for each of [`Self::SANITIZER_FLAGS`].
    pub sanitizer: u8,
}

impl Variable {
    pub const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];
    pub const SANITIZER_FLAGS: [&str; 4] = [
        "no_sanitize_address",
        "no_sanitize_hwaddress",
        "sanitize_memtag",
        "sanitize_address_dyninit",
    ];
}

#[derive(Clone, Debug)]
pub enum GlobalKind {
    Function(Function),
    Variable(Variable),
    Alias(Const),
    IFunc(Const),
    /// Deleted; the slot stays so that handles do.
    Removed,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub kind: GlobalKind,
    /// Empty for a numbered global. Change it with [`crate::Module::rename`].
    pub name: Symbol,
    /// What the name says that the function is; set by the module.
    pub intrinsic: Option<Intrinsic>,
    /// The type of the contents; a function's signature.
    pub value_type: Type,
    pub space: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dll_storage: DllStorage,
    pub thread_local: ThreadLocal,
    pub unnamed_addr: UnnamedAddr,
    pub dso_local: bool,
    /// In bytes.
    pub align: Option<u64>,
    pub section: Symbol,
    pub partition: Symbol,
    /// An index into the module's comdats.
    pub comdat: Option<u32>,
    pub attributes: AttributeList,
    /// All metadata, `!dbg` included.
    pub attachments: Attachments,
    pub origin: Origin,
}

impl Global {
    /// An external global with nothing optional set.
    pub fn new(name: Symbol, value_type: Type, kind: GlobalKind) -> Self {
        Self {
            kind,
            name,
            intrinsic: None,
            value_type,
            space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dll_storage: DllStorage::Default,
            thread_local: ThreadLocal::No,
            unnamed_addr: UnnamedAddr::No,
            dso_local: false,
            align: None,
            section: Symbol::EMPTY,
            partition: Symbol::EMPTY,
            comdat: None,
            attributes: AttributeList::EMPTY,
            attachments: Attachments::NONE,
            origin: Origin::UNKNOWN,
        }
    }

    #[inline]
    pub fn function(&self) -> Option<&Function> {
        match &self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    #[inline]
    pub fn function_mut(&mut self) -> Option<&mut Function> {
        match &mut self.kind {
            GlobalKind::Function(function) => Some(function),
            _ => None,
        }
    }

    #[inline]
    pub fn variable(&self) -> Option<&Variable> {
        match &self.kind {
            GlobalKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    #[inline]
    pub fn body(&self) -> Option<&Body> {
        self.function()?.body.as_deref()
    }

    pub fn is_kernel(&self) -> bool {
        self.function().is_some_and(|f| f.convention.is_kernel())
    }

    /// Whether linkage or visibility alone make the global `dso_local`.
    pub fn is_implicitly_dso_local(&self) -> bool {
        self.linkage.is_local()
            || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.kind, GlobalKind::Removed)
    }

    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(function) => function.body.is_none() && !function.is_deferred,
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Alias(_) | GlobalKind::IFunc(_) => false,
            GlobalKind::Removed => true,
        }
    }

    /// The constants that the global refers to, outside a function's body.
    pub fn constants(&self) -> impl Iterator<Item = Const> + use<> {
        let slots = match self.kind {
            GlobalKind::Function(ref f) => [f.personality, f.prefix, f.prologue],
            GlobalKind::Variable(variable) => [variable.initializer, None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(target), None, None],
            GlobalKind::Removed => [None, None, None],
        };
        slots.into_iter().flatten()
    }

    /// The places of [`Self::constants`].
    pub fn constants_mut(&mut self) -> impl Iterator<Item = &mut Const> {
        let slots = match &mut self.kind {
            GlobalKind::Function(f) => [
                f.personality.as_mut(),
                f.prefix.as_mut(),
                f.prologue.as_mut(),
            ],
            GlobalKind::Variable(variable) => [variable.initializer.as_mut(), None, None],
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => [Some(target), None, None],
            GlobalKind::Removed => [None, None, None],
        };
        slots.into_iter().flatten()
    }
}
