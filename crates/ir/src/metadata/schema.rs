//! The fields of every debug-info node. Readers, writers and the verifier all work from this table.

/// A family of named constants, such as `DW_TAG_*`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Vocabulary {
    Tag,
    Encoding,
    Language,
    LanguageName,
    Convention,
    Macro,
    Virtuality,
    EnumKind,
    Checksum,
    Emission,
    NameTable,
    FixedPoint,
    Flags,
    SubprogramFlags,
}

impl Vocabulary {
    /// The largest number that a field of this family may hold.
    pub fn largest(self) -> u64 {
        match self {
            Self::EnumKind => 1,
            Self::Virtuality | Self::FixedPoint => 2,
            Self::Checksum | Self::Emission | Self::NameTable => 3,
            Self::Encoding | Self::Convention | Self::Macro => 0xff,
            Self::Tag | Self::Language | Self::LanguageName => 0xffff,
            Self::Flags | Self::SubprogramFlags => 0xffff_ffff,
        }
    }
}

/// What a field holds. The first five are operands of the node, the others numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum FieldType {
    Node,
    Text,
    /// A node, or an `i64` constant that is written as a signed number.
    Bound,
    /// A node, or an `i64` constant that is written as an unsigned number. Absent means zero.
    Size,
    /// An integer constant of any width.
    Wide,
    /// A number of at most so many bits.
    Unsigned(u8),
    /// A 32-bit number, sign-extended.
    Signed,
    /// A 32-bit number plus one, or zero when absent.
    Optional,
    Bool,
    Named(Vocabulary),
    /// A named constant plus one, or zero when absent.
    OptionalNamed(Vocabulary),
    Flags(Vocabulary),
}

impl FieldType {
    pub fn is_operand(self) -> bool {
        matches!(self, Node | Text | Bound | Size | Wide)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Presence {
    /// Left out of text when it is null or zero.
    Elided,
    /// Text must give it, if only as `null`.
    Required,
    /// Text must give it, and not as `null`.
    NonNull,
    /// Has this value when text leaves it out.
    Default(u32),
    /// Printed even when zero.
    Shown,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub ty: FieldType,
    pub presence: Presence,
}

use FieldType::*;
use Presence::*;
use Vocabulary as V;

const U16: FieldType = Unsigned(16);
const U32: FieldType = Unsigned(32);
const U64: FieldType = Unsigned(64);
const TAG: FieldType = Named(V::Tag);
const FLAGS: FieldType = Flags(V::Flags);
const ENCODING: FieldType = Named(V::Encoding);

macro_rules! debug_nodes {
    (@presence) => { Elided };
    (@presence $presence:expr) => { $presence };
    ($($kind:ident $name:literal { $($field:literal: $ty:expr $(=> $presence:expr)?),* })*) => {
        /// A kind of debug-info node with named fields.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum DebugKind { $($kind,)* }

        impl DebugKind {
            pub const ALL: &[DebugKind] = &[$(Self::$kind,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* }
            }

            pub fn from_name(name: &[u8]) -> Option<Self> {
                match name { $(_ if name == $name.as_bytes() => Some(Self::$kind),)* _ => None }
            }

            /// The fields, in the order in which they are printed and stored.
            pub const fn fields(self) -> &'static [Field] {
                match self {
                    $(Self::$kind => &[$(Field {
                        name: $field,
                        ty: $ty,
                        presence: debug_nodes!(@presence $($presence)?),
                    },)*],)*
                }
            }
        }
    };
}

impl DebugKind {
    /// The position of the field called `name`.
    pub fn field(self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| field.name == name)
    }

    pub fn is_local_scope(self) -> bool {
        matches!(
            self,
            Self::Subprogram | Self::LexicalBlock | Self::LexicalBlockFile
        )
    }
}

/// How many arguments follow this operation in a `DIExpression`.
pub fn expression_arguments(operation: u64) -> usize {
    match operation {
        // fragment, convert, extract_bits_sext, extract_bits_zext, bregx
        0x1000 | 0x1001 | 0x1006 | 0x1007 | 0x92 => 2,
        // constu, consts, plus_uconst, breg0 to breg31, regx, deref_size, tag_offset, entry_value, arg
        0x10 | 0x11 | 0x23 | 0x70..=0x8f | 0x90 | 0x94 | 0x1002 | 0x1003 | 0x1005 => 1,
        _ => 0,
    }
}

/// No node has more fields than this.
pub const MAX_FIELDS: usize = 26;

debug_nodes! {
    Location "DILocation" {
        "line": U32 => Shown, "column": U16, "scope": Node => NonNull, "inlinedAt": Node,
        "isImplicitCode": Bool, "atomGroup": U64, "atomRank": Unsigned(8)
    }
    AssignId "DIAssignID" {}
    Generic "GenericDINode" { "tag": TAG => Required, "header": Text, "operands": Node }
    Subrange "DISubrange" { "count": Bound, "lowerBound": Bound, "upperBound": Bound, "stride": Bound }
    GenericSubrange "DIGenericSubrange" { "count": Node, "lowerBound": Node, "upperBound": Node, "stride": Node }
    SubrangeType "DISubrangeType" {
        "name": Text, "scope": Node, "file": Node, "line": U32, "size": Size, "align": U32, "flags": FLAGS,
        "baseType": Node, "lowerBound": Bound, "upperBound": Bound, "stride": Bound, "bias": Bound
    }
    Enumerator "DIEnumerator" { "name": Text => Required, "value": Wide => Required, "isUnsigned": Bool }
    BasicType "DIBasicType" {
        "tag": TAG => Default(0x24), "name": Text, "size": Size, "align": U32, "dataSize": U32,
        "encoding": ENCODING, "num_extra_inhabitants": U32, "flags": FLAGS
    }
    FixedPointType "DIFixedPointType" {
        "tag": TAG => Default(0x24), "name": Text, "size": Size, "align": U32, "encoding": ENCODING,
        "flags": FLAGS, "kind": Named(V::FixedPoint) => Shown, "factor": Signed, "numerator": Wide,
        "denominator": Wide
    }
    StringType "DIStringType" {
        "tag": TAG => Default(0x12), "name": Text, "stringLength": Node, "stringLengthExpression": Node,
        "stringLocationExpression": Node, "size": Size, "align": U32, "encoding": ENCODING
    }
    DerivedType "DIDerivedType" {
        "tag": TAG => Required, "name": Text, "scope": Node, "file": Node, "line": U32,
        "baseType": Node => Required, "size": Size, "align": U32, "offset": Size, "flags": FLAGS,
        "extraData": Node, "dwarfAddressSpace": Optional, "annotations": Node, "ptrAuthKey": Unsigned(3),
        "ptrAuthIsAddressDiscriminated": Bool, "ptrAuthExtraDiscriminator": U16, "ptrAuthIsaPointer": Bool,
        "ptrAuthAuthenticatesNullValues": Bool
    }
    CompositeType "DICompositeType" {
        "tag": TAG => Required, "name": Text, "scope": Node, "file": Node, "line": U32, "baseType": Node,
        "size": Size, "align": U32, "offset": Size, "num_extra_inhabitants": U32, "flags": FLAGS,
        "elements": Node, "runtimeLang": Named(V::Language), "vtableHolder": Node, "templateParams": Node,
        "identifier": Text, "discriminator": Node, "dataLocation": Node, "associated": Node,
        "allocated": Node, "rank": Bound, "annotations": Node, "specification": Node,
        "enumKind": OptionalNamed(V::EnumKind), "bitStride": Node
    }
    SubroutineType "DISubroutineType" { "flags": FLAGS, "cc": Named(V::Convention), "types": Node => Required }
    File "DIFile" {
        "filename": Text => Required, "directory": Text => Required, "checksumkind": Named(V::Checksum),
        "checksum": Text, "source": Text
    }
    CompileUnit "DICompileUnit" {
        "language": Named(V::Language), "sourceLanguageName": Named(V::LanguageName),
        "sourceLanguageVersion": U32, "file": Node => NonNull, "producer": Text, "isOptimized": Bool => Shown,
        "flags": Text, "runtimeVersion": U32 => Shown, "splitDebugFilename": Text,
        "emissionKind": Named(V::Emission) => Shown, "enums": Node, "retainedTypes": Node, "globals": Node,
        "imports": Node, "macros": Node, "dwoId": U64, "splitDebugInlining": Bool => Default(1),
        "debugInfoForProfiling": Bool, "nameTableKind": Named(V::NameTable), "rangesBaseAddress": Bool,
        "sysroot": Text, "sdk": Text
    }
    Subprogram "DISubprogram" {
        "name": Text, "linkageName": Text, "scope": Node => Shown, "file": Node, "line": U32, "type": Node,
        "scopeLine": U32, "containingType": Node, "virtualIndex": U32, "thisAdjustment": Signed,
        "flags": FLAGS, "spFlags": Flags(V::SubprogramFlags) => Shown, "unit": Node, "templateParams": Node,
        "declaration": Node, "retainedNodes": Node, "thrownTypes": Node, "annotations": Node,
        "targetFuncName": Text, "keyInstructions": Bool
    }
    LexicalBlock "DILexicalBlock" { "scope": Node => NonNull, "file": Node, "line": U32, "column": U16 }
    LexicalBlockFile "DILexicalBlockFile" { "scope": Node => NonNull, "file": Node, "discriminator": U32 => Required }
    CommonBlock "DICommonBlock" {
        "scope": Node => Required, "declaration": Node => Shown, "name": Text, "file": Node, "line": U32
    }
    Namespace "DINamespace" { "name": Text, "scope": Node => Required, "exportSymbols": Bool }
    Macro "DIMacro" { "type": Named(V::Macro) => Required, "line": U32, "name": Text => Required, "value": Text }
    MacroFile "DIMacroFile" { "type": Named(V::Macro) => Default(3), "line": U32, "file": Node => Required, "nodes": Node }
    Module "DIModule" {
        "scope": Node => Required, "name": Text => Required, "configMacros": Text, "includePath": Text,
        "apinotes": Text, "file": Node, "line": U32, "isDecl": Bool
    }
    TemplateType "DITemplateTypeParameter" { "name": Text, "type": Node => Required, "defaulted": Bool }
    TemplateValue "DITemplateValueParameter" {
        "tag": TAG => Default(0x30), "name": Text, "type": Node, "defaulted": Bool, "value": Node => Required
    }
    GlobalVariable "DIGlobalVariable" {
        "name": Text, "linkageName": Text, "scope": Node => Shown, "file": Node, "line": U32, "type": Node,
        "isLocal": Bool => Shown, "isDefinition": Bool => Default(1), "declaration": Node,
        "templateParams": Node, "align": U32, "annotations": Node
    }
    LocalVariable "DILocalVariable" {
        "name": Text, "arg": U16, "scope": Node => NonNull, "file": Node, "line": U32, "type": Node,
        "flags": FLAGS, "align": U32, "annotations": Node
    }
    Label "DILabel" {
        "scope": Node => NonNull, "name": Text => Required, "file": Node => Required, "line": U32 => Required,
        "column": U16, "isArtificial": Bool, "coroSuspendIdx": Optional
    }
    GlobalVariableExpression "DIGlobalVariableExpression" { "var": Node => Required, "expr": Node => Required }
    ObjcProperty "DIObjCProperty" {
        "name": Text, "file": Node, "line": U32, "setter": Text, "getter": Text, "attributes": U32, "type": Node
    }
    ImportedEntity "DIImportedEntity" {
        "tag": TAG => Required, "name": Text, "scope": Node => Required, "entity": Node, "file": Node,
        "line": U32, "elements": Node
    }
}
