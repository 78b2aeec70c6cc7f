//! Where the fields of each debug node stand in its record, as LLVM 22 writes it.

use ferrocast_ir::DebugKind;

/// A position that holds no field of the schema, or one that needs code of its own.
pub const SPECIAL: u8 = u8::MAX;

pub struct Layout {
    pub kind: DebugKind,
    pub code: u32,
    /// The bits above `distinct` in the first operand that mark the newest form.
    pub version: u64,
    /// For each later operand, the position of its field in the schema.
    pub fields: &'static [u8],
}

const fn position(kind: DebugKind, name: &str) -> u8 {
    if name.eq_ignore_ascii_case("_") {
        return SPECIAL;
    }
    let mut index = 0;
    while !kind.fields()[index].name.eq_ignore_ascii_case(name) {
        index += 1;
    }
    index as u8
}

macro_rules! layouts {
    ($($kind:ident = $code:literal, $version:literal [$($field:tt)*])*) => {
        impl Layout {
            pub fn of_kind(kind: DebugKind) -> Self {
                match kind {
                    $(DebugKind::$kind => Self {
                        kind,
                        code: $code,
                        version: $version,
                        fields: const { &[$(position(DebugKind::$kind, stringify!($field))),*] },
                    },)*
                }
            }

            pub fn of_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::of_kind(DebugKind::$kind)),)*
                    _ => None,
                }
            }
        }
    };
}

layouts! {
    Location = 7, 0 [line column _ inlinedAt isImplicitCode atomGroup atomRank]
    Generic = 12, 0 [tag _ header]
    Subrange = 13, 4 [count lowerBound upperBound stride]
    Enumerator = 14, 4 [_ name]
    BasicType = 15, 2 [tag name size align encoding flags num_extra_inhabitants dataSize]
    File = 16, 0 [filename directory checksumkind checksum source]
    DerivedType = 17, 2 [
        tag name file line scope baseType size align offset flags extraData dwarfAddressSpace
        annotations _
    ]
    CompositeType = 18, 6 [
        tag name file line scope baseType size align offset flags elements runtimeLang vtableHolder
        templateParams identifier discriminator dataLocation associated allocated rank annotations
        num_extra_inhabitants specification enumKind bitStride
    ]
    SubroutineType = 19, 2 [flags types cc]
    CompileUnit = 20, 0 [
        _ file producer isOptimized flags runtimeVersion splitDebugFilename emissionKind enums
        retainedTypes _ globals imports dwoId macros splitDebugInlining debugInfoForProfiling
        nameTableKind rangesBaseAddress sysroot sdk sourceLanguageVersion
    ]
    Subprogram = 21, 6 [
        scope name linkageName file line type scopeLine containingType spFlags virtualIndex flags
        unit templateParams declaration retainedNodes thisAdjustment thrownTypes annotations
        targetFuncName keyInstructions
    ]
    LexicalBlock = 22, 0 [scope file line column]
    LexicalBlockFile = 23, 0 [scope file discriminator]
    Namespace = 24, 0 [scope name]
    TemplateType = 25, 0 [name type defaulted]
    TemplateValue = 26, 0 [tag name type defaulted value]
    GlobalVariable = 27, 4 [
        scope name linkageName file line type isLocal isDefinition declaration templateParams align
        annotations
    ]
    LocalVariable = 28, 2 [scope name file line type arg flags align annotations]
    ObjcProperty = 30, 0 [name file line setter getter attributes type]
    ImportedEntity = 31, 0 [tag scope entity line name file elements]
    Module = 32, 0 [file scope name configMacros includePath apinotes line isDecl]
    Macro = 33, 0 [type line name value]
    MacroFile = 34, 0 [type line file nodes]
    GlobalVariableExpression = 37, 0 [var expr]
    Label = 40, 0 [scope name file line column _]
    StringType = 41, 2 [
        tag name stringLength stringLengthExpression stringLocationExpression size align encoding
    ]
    CommonBlock = 44, 0 [scope declaration name file line]
    GenericSubrange = 45, 0 [count lowerBound upperBound stride]
    AssignId = 47, 0 []
    SubrangeType = 48, 2 [
        name file line scope size align flags baseType lowerBound upperBound stride bias
    ]
    FixedPointType = 49, 2 [tag name size align encoding flags kind factor]
}

impl Layout {
    /// The boolean field that is kept in bit 1 of the first operand.
    pub fn packed_flag(&self) -> Option<&'static str> {
        match self.kind {
            DebugKind::Enumerator => Some("isUnsigned"),
            DebugKind::Namespace => Some("exportSymbols"),
            DebugKind::Label => Some("isArtificial"),
            _ => None,
        }
    }
}

/// The fields that share the last operand of a derived type, with their shifts and widths.
pub const POINTER_AUTHENTICATION: [(&str, u32, u32); 5] = [
    ("ptrAuthKey", 0, 4),
    ("ptrAuthIsAddressDiscriminated", 4, 1),
    ("ptrAuthExtraDiscriminator", 5, 16),
    ("ptrAuthIsaPointer", 21, 1),
    ("ptrAuthAuthenticatesNullValues", 22, 1),
];

/// Set in a compile unit's language if that is a `sourceLanguageName`.
pub const LANGUAGE_IS_NAME: u64 = 1 << 63;
