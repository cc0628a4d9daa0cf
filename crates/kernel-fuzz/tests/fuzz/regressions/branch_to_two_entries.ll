; kernelsmith run FILE --global 1,4 --local 1,4 --offset 0,0 --sub-group-size 8 --arg 0=bytes:noise.bin --arg 1=bytes:noise.bin --arg 2=bytes:noise.bin --arg 3=bytes:noise.bin --arg 4=33 --arg 5=-10 --arg 6=-2147483646 --arg 7=-84 --arg 8=local:4096
; LLVM's fix-irreducible lost a phi value where one block branches to two entries of its cycle.
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown"

define spir_kernel void @fuzz(ptr addrspace(1) "ks.name"="a" "ks.type"="uint" %a, ptr addrspace(1) "ks.name"="b" "ks.type"="uint" %b, ptr addrspace(1) "ks.const" "ks.name"="input" "ks.type"="uint" %input, ptr addrspace(2) "ks.const" "ks.name"="table" "ks.type"="uint" %table, i32 "ks.name"="small" "ks.type"="int" %small, i32 "ks.name"="edge" "ks.type"="int" %edge, i64 "ks.name"="long" "ks.type"="long" %long, i8 "ks.name"="byte" "ks.type"="char" %byte, ptr addrspace(3) "ks.name"="shared" "ks.type"="uint" %shared) #0 {
entry:
  %0 = trunc i8 %byte to i5
  %1 = icmp eq i5 %0, 0
  br i1 %1, label %node, label %node1

node:                                             ; preds = %onward4, %entry
  %.0 = phi i32 [ 3, %entry ], [ %7, %onward4 ]
  %2 = add i32 %.0, -1
  %3 = icmp sgt i32 %2, 0
  br i1 %3, label %node2, label %summary

node1:                                            ; preds = %onward4, %entry
  %.1 = phi i32 [ 3, %entry ], [ %7, %onward4 ]
  %4 = add i32 %.1, -1
  %5 = icmp sgt i32 %4, 0
  br i1 %5, label %node2, label %summary

node2:                                            ; preds = %node1, %node
  %.2 = phi i32 [ %2, %node ], [ %4, %node1 ]
  %6 = icmp samesign ugt i32 %.2, 1
  br i1 %6, label %onward4, label %summary

onward4:                                          ; preds = %node2
  %7 = add nsw i32 %.2, -1
  %8 = call i64 @ks.global_id.x()
  %9 = and i64 %8, 15
  %10 = icmp samesign ult i64 %9, 5
  br i1 %10, label %node, label %node1

summary:                                          ; preds = %node2, %node1, %node
  %11 = getelementptr i8, ptr addrspace(1) %a, i64 24576
  %12 = call i64 @ks.global_id.y()
  %13 = call i64 @ks.global_id.x()
  %14 = call i64 @ks.global_size.x()
  %15 = mul nsw i64 %12, %14
  %16 = getelementptr i32, ptr addrspace(1) %11, i64 %15
  %17 = getelementptr i32, ptr addrspace(1) %16, i64 %13
  store i32 0, ptr addrspace(1) %17, align 4
  ret void
}

declare i64 @ks.global_id.x() #1

declare i64 @ks.global_id.y() #1

declare i64 @ks.global_size.x() #1

attributes #0 = { convergent "uniform-work-group-size"="false" }
attributes #1 = { nofree nosync nounwind speculatable willreturn memory(none) }
