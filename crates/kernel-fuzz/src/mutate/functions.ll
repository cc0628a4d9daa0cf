; The functions that mutants start from.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

define double @scalar(double %x, double %y) {
entry:
  %product = fmul double %x, %y
  %is_small = fcmp olt double %product, 1.0
  br i1 %is_small, label %small, label %done
small:
  %sine = call double @sin(double %product)
  br label %done
done:
  %result = phi double [ %sine, %small ], [ %product, %entry ]
  ret double %result
}

define void @in_place(ptr %xs, i64 %n, float %scale) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %carried = phi float [ %scale, %entry ], [ %new, %loop ]
  %at = getelementptr float, ptr %xs, i64 %i
  %old = load float, ptr %at
  %new = fmul float %old, %carried
  store float %new, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

define double @heap(ptr %xs, i64 %n) {
entry:
  %bytes = shl i64 %n, 3
  %copy = call ptr @malloc(i64 %bytes)
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %xs, i64 %bytes, i1 false)
  %power = call double @raise(ptr %copy, i64 %n)
  call void @free(ptr %copy)
  ret double %power
}

define internal double @raise(ptr %x, i64 %n) {
entry:
  %value = load double, ptr %x
  %is_last = icmp eq i64 %n, 0
  br i1 %is_last, label %last, label %again
again:
  %square = fmul double %value, %value
  store double %square, ptr %x
  %fewer = sub i64 %n, 1
  %rest = call double @raise(ptr %x, i64 %fewer)
  %whole = fmul double %rest, %value
  ret double %whole
last:
  ret double %value
}

define { <2 x float>, i32 } @records(ptr %node, <2 x float> %weights) {
entry:
  %link = getelementptr { i32, ptr }, ptr %node, i64 0, i32 1
  %tag = load i32, ptr %node
  %values = load ptr, ptr %link
  %pair = load <2 x float>, ptr %values
  %scaled = fdiv <2 x float> %pair, %weights
  %first = insertvalue { <2 x float>, i32 } poison, <2 x float> %scaled, 0
  %both = insertvalue { <2 x float>, i32 } %first, i32 %tag, 1
  ret { <2 x float>, i32 } %both
}

declare double @sin(double)
declare ptr @malloc(i64)
declare void @free(ptr)
