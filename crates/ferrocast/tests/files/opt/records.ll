; RUN: opt -S -O3 --verify-each %s -o - | FileCheck %s

; A value need not dominate its record, which has to go with it.
; CHECK-LABEL: @described(
; CHECK-NOT: #dbg_value(i64
; CHECK: #dbg_value(i32 %kept
define i32 @described(i32 %kept, ptr %source) !dbg !3 {
entry:
  br i1 false, label %never, label %done
never:
  %lost = load volatile i64, ptr %source
  br label %done
done:
    #dbg_value(i64 %lost, !4, !DIExpression(), !6)
    #dbg_value(i32 %kept, !5, !DIExpression(), !6)
  ret i32 %kept
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "records.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "described", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DILocalVariable(name: "lost", scope: !3)
!5 = !DILocalVariable(name: "kept", scope: !3)
!6 = !DILocation(line: 1, scope: !3)
