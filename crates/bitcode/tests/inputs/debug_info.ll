@counter = global i32 0, !dbg !0

define void @walk(i32 %n, ptr %p) !dbg !21 {
  %slot = alloca i32, align 4, !DIAssignID !37
    #dbg_assign(i32 poison, !28, !DIExpression(), !37, ptr %slot, !DIExpression(DW_OP_plus_uconst, 4), !38)
    #dbg_declare(ptr %p, !40, !DIExpression(), !38)
    #dbg_value(!DIArgList(i32 %n, i32 5, i32 %twice), !28, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_LLVM_arg, 2, DW_OP_plus, DW_OP_stack_value), !38)
  %twice = add i32 %n, %n, !dbg !38
  store i32 %twice, ptr %slot, align 4, !dbg !38
    #dbg_value(i32 %twice, !28, !DIExpression(), !41)
    #dbg_label(!43, !41)
  ret void, !dbg !41
}

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!6}
!nodes = !{!7, !8, !9, !10, !11, !12, !13, !14, !15, !16, !18, !19, !20, !29, !30, !32, !33, !34, !35}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "counter", linkageName: "c", scope: !2, file: !3, line: 1, type: !5, isLocal: false, isDefinition: true, align: 32)
!2 = distinct !DICompileUnit(language: DW_LANG_C99, file: !3, producer: "by hand", isOptimized: true, flags: "-O2", runtimeVersion: 2, splitDebugFilename: "w.dwo", emissionKind: FullDebug, globals: !4, dwoId: 77, splitDebugInlining: false, nameTableKind: None, sysroot: "/", sdk: "kit")
!3 = !DIFile(filename: "walk.c", directory: "/src", checksumkind: CSK_MD5, checksum: "000102030405060708090a0b0c0d0e0f", source: "int n;")
!4 = !{!0}
!5 = !DIBasicType(name: "int", size: 32, align: 16, encoding: DW_ATE_signed, flags: DIFlagBigEndian)
!6 = !{i32 2, !"Debug Info Version", i32 3}
!7 = !DISubrange(count: 4, lowerBound: -1, stride: 2)
!8 = !DIGenericSubrange(count: !1, lowerBound: !DIExpression(DW_OP_push_object_address), stride: !1)
!9 = !DIEnumerator(name: "most", value: 18446744073709551615, isUnsigned: true)
!10 = !DIEnumerator(name: "less", value: -2)
!11 = !DINamespace(name: "space", scope: null, exportSymbols: true)
!12 = !DITemplateTypeParameter(name: "T", type: !5, defaulted: true)
!13 = !DITemplateValueParameter(name: "N", type: !5, value: i32 8)
!14 = !DIImportedEntity(tag: DW_TAG_imported_module, name: "alias", scope: !2, entity: !11, file: !3, line: 4)
!15 = !DIModule(scope: null, name: "M", configMacros: "-DX", includePath: "/inc", apinotes: "notes", file: !3, line: 8, isDecl: true)
!16 = !DIMacroFile(line: 2, file: !3, nodes: !17)
!17 = !{!18}
!18 = !DIMacro(type: DW_MACINFO_define, line: 3, name: "X", value: "1")
!19 = !DIStringType(name: "text", stringLength: !1, stringLocationExpression: !DIExpression(DW_OP_deref), size: 8, encoding: DW_ATE_ASCII)
!20 = !DICommonBlock(scope: !21, declaration: !1, name: "common", file: !3, line: 6)
!21 = distinct !DISubprogram(name: "walk", linkageName: "_walk", scope: !3, file: !3, line: 5, type: !22, scopeLine: 6, thisAdjustment: -8, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !2, retainedNodes: !27, targetFuncName: "other", keyInstructions: true)
!22 = !DISubroutineType(cc: DW_CC_normal, types: !23)
!23 = !{null, !5, !24}
!24 = !DIDerivedType(tag: DW_TAG_pointer_type, name: "link", scope: !3, file: !3, line: 2, baseType: !25, size: 64, align: 8, offset: 4, dwarfAddressSpace: 0)
!25 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "list", file: !3, line: 3, size: 96, flags: DIFlagPublic | DIFlagTypePassByValue, elements: !26, runtimeLang: DW_LANG_C99, identifier: "list.id")
!26 = !{!24}
!27 = !{!28}
!28 = !DILocalVariable(name: "n", arg: 1, scope: !21, file: !3, line: 5, type: !5, flags: DIFlagArtificial, align: 32)
!29 = !DIObjCProperty(name: "size", file: !3, line: 7, setter: "setSize:", getter: "size", attributes: 5, type: !5)
!30 = !GenericDINode(tag: DW_TAG_entry_point, header: "head", operands: {!3, null})
!31 = !{!3, null}
!32 = !DIFixedPointType(name: "ratio", size: 16, encoding: DW_ATE_signed_fixed, kind: Binary, factor: -4)
!33 = !DISubrangeType(name: "small", file: !3, line: 2, size: 8, baseType: !5, lowerBound: -7, upperBound: 23)
!34 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: !24, ptrAuthKey: 2, ptrAuthIsAddressDiscriminated: true, ptrAuthExtraDiscriminator: 1234, ptrAuthAuthenticatesNullValues: true)
!35 = !DICompositeType(tag: DW_TAG_enumeration_type, name: "choice", size: 8, elements: !36, enumKind: DW_APPLE_ENUM_KIND_Closed)
!36 = !{!10}
!37 = distinct !DIAssignID()
!38 = !DILocation(line: 7, column: 3, scope: !39, atomGroup: 4, atomRank: 1)
!39 = distinct !DILexicalBlock(scope: !21, file: !3, line: 6, column: 1)
!40 = !DILocalVariable(name: "p", scope: !39, type: !24)
!41 = !DILocation(line: 9, scope: !42, isImplicitCode: true)
!42 = !DILexicalBlockFile(scope: !39, file: !3, discriminator: 3)
!43 = !DILabel(scope: !21, name: "out", file: !3, line: 9, column: 2, isArtificial: true, coroSuspendIdx: 0)
