source_filename = "<stdin>"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

%list = type { ptr, i32 }

@head = global %list { ptr @head, i32 1 }
@second = global ptr getelementptr inbounds (%list, ptr @head, i32 0, i32 1)

define internal i32 @peek(ptr captures(none) %node) #0 {
  %field = getelementptr %list, ptr %node, i32 0, i32 1
  %value = load i32, ptr %field, align 4
  ret i32 %value
}

define void @fill(ptr %from) #1 {
  %slot = alloca %list, align 8
  %bytes = bitcast ptr %slot to ptr
  call void @llvm.lifetime.start.p0(ptr %slot)
  call void @llvm.memcpy.p0.p0.i64(ptr %bytes, ptr %from, i64 16, i1 false)
  ret void
}

define i64 @main(i1 %early, ptr %counter) !dbg !4 {
entry:
  %old = atomicrmw add ptr %counter, i32 1 seq_cst, align 4
    #dbg_value(i32 %old, !10, !DIExpression(), !11)
    #dbg_value(i128 poison, !10, !DIExpression(), !11)
  %seen = call i32 @peek(ptr @head), !dbg !11
  br i1 %early, label %phi.constexpr, label %late

late:
  %constexpr = mul i64 ptrtoint (ptr @head to i64), 3
  %sum = add i64 %constexpr, 1
  br label %done

phi.constexpr:
  %constexpr1 = and i64 ptrtoint (ptr @second to i64), 4095
  br label %done

done:
  %result = phi i64 [ %constexpr1, %phi.constexpr ], [ %sum, %late ]
  ret i64 %result
}

declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #2

declare void @llvm.lifetime.start.i64(i64)

declare void @llvm.lifetime.start.p0(ptr) #3

attributes #0 = { memory(argmem: read) }
attributes #1 = { uwtable }
attributes #2 = { nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { nofree nosync nounwind willreturn memory(argmem: readwrite) }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!3}

!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: false, runtimeVersion: 0, emissionKind: FullDebug, imports: !2, splitDebugInlining: true)
!1 = !DIFile(filename: "list.c", directory: "/src")
!2 = !{}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "main", scope: !1, file: !1, line: 3, type: !5, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !8)
!5 = !DISubroutineType(types: !6)
!6 = !{!7}
!7 = !DIBasicType(name: "int", size: 32)
!8 = !{!9}
!9 = !DIImportedEntity(tag: DW_TAG_imported_declaration, scope: !4, entity: !7)
!10 = !DILocalVariable(name: "old", scope: !4, type: !7)
!11 = !DILocation(line: 4, column: 2, scope: !4)
