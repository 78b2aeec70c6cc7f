@kind = external constant ptr

declare i32 @personality(...)

declare i32 @risky(i32)

define i32 @landing() personality ptr @personality {
entry:
  %result = invoke coldcc i32 @risky(i32 1)
          to label %done unwind label %pad

done:
  ret i32 %result

pad:
  %caught = landingpad { ptr, i32 }
          cleanup
          catch ptr @kind
          filter [1 x ptr] [ptr @kind]
  resume { ptr, i32 } %caught
}

define void @funclets() personality ptr @personality {
entry:
  %first = invoke i32 @risky(i32 2)
          to label %done unwind label %dispatch

dispatch:
  %switch = catchswitch within none [label %handler] unwind label %clean

handler:
  %catch = catchpad within %switch [ptr @kind, i32 64]
  %second = call i32 @risky(i32 3) [ "funclet"(token %catch) ]
  catchret from %catch to label %done

clean:
  %cleanup = cleanuppad within none []
  cleanupret from %cleanup unwind to caller

done:
  ret void
}
