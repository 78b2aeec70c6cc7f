; The source of llvm-14.bc, in the syntax of that release, whose llvm-as assembled it.
target datalayout = "e-m:e-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%list = type { %list*, i32 }

@head = global %list { %list* @head, i32 1 }
@second = global i8* bitcast (i32* getelementptr inbounds (%list, %list* @head, i32 0, i32 1) to i8*)

declare void @llvm.memcpy.p0i8.p0i8.i64(i8*, i8*, i64, i1)
declare void @llvm.lifetime.start.p0i8(i64, i8*)
declare void @llvm.dbg.value(metadata, metadata, metadata)

define internal i32 @peek(%list* nocapture %node) readonly argmemonly {
  %field = getelementptr %list, %list* %node, i32 0, i32 1
  %value = load i32, i32* %field
  ret i32 %value
}

define void @fill(i8* %from) uwtable {
  %slot = alloca %list
  %bytes = bitcast %list* %slot to i8*
  call void @llvm.lifetime.start.p0i8(i64 16, i8* %bytes)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %bytes, i8* %from, i64 16, i1 false)
  ret void
}

define i64 @main(i1 %early, i32* %counter) !dbg !4 {
entry:
  %old = atomicrmw add i32* %counter, i32 1 seq_cst
  call void @llvm.dbg.value(metadata i32 %old, metadata !5, metadata !DIExpression()), !dbg !6
  call void @llvm.dbg.value(metadata i128 zext (i64 ptrtoint (%list* @head to i64) to i128), metadata !5, metadata !DIExpression()), !dbg !6
  %seen = call i32 @peek(%list* @head), !dbg !6
  br i1 %early, label %done, label %late
late:
  %sum = add i64 mul (i64 ptrtoint (%list* @head to i64), i64 3), 1
  br label %done
done:
  %result = phi i64 [ and (i64 ptrtoint (i8** @second to i64), i64 4095), %entry ], [ %sum, %late ]
  ret i64 %result
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}

!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug, imports: !{!7})
!1 = !DIFile(filename: "list.c", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "int", size: 32)
!4 = distinct !DISubprogram(name: "main", scope: !1, file: !1, line: 3, type: !DISubroutineType(types: !{!3}), spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocalVariable(name: "old", scope: !4, type: !3)
!6 = !DILocation(line: 4, column: 2, scope: !4)
!7 = !DIImportedEntity(tag: DW_TAG_imported_declaration, scope: !4, entity: !3)
