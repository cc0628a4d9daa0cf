; kernelsmith run FILE --global 8,3 --local 8,3 --offset 0,0 --sub-group-size 8 --arg 0=bytes:noise.bin --arg 1=bytes:noise.bin --arg 2=bytes:noise.bin --arg 3=bytes:noise.bin --arg 4=7 --arg 5=94 --arg 6=4294967253 --arg 7=39 --arg 8=local:4096
; For SSE2, LLVM miscompiled the select and `sub nuw` that this remainder becomes.
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown"

define spir_kernel void @fuzz(ptr addrspace(1) "ks.name"="a" "ks.type"="uint" %a, ptr addrspace(1) "ks.name"="b" "ks.type"="uint" %b, ptr addrspace(1) "ks.const" "ks.name"="input" "ks.type"="uint" %input, ptr addrspace(2) "ks.const" "ks.name"="table" "ks.type"="uint" %table, i32 "ks.name"="small" "ks.type"="int" %small, i32 "ks.name"="edge" "ks.type"="int" %edge, i64 "ks.name"="long" "ks.type"="long" %long, i8 "ks.name"="byte" "ks.type"="char" %byte, ptr addrspace(3) "ks.name"="shared" "ks.type"="uint" %shared) #0 {
entry:
  %0 = alloca i32, align 4
  %1 = alloca i64, align 8
  %2 = alloca i24, align 4
  %3 = alloca i16, align 2
  %4 = alloca i32, align 4
  store i32 0, ptr %4, align 4
  store i16 0, ptr %3, align 2
  store i24 1, ptr %2, align 4
  %5 = call i64 @ks.global_size.y()
  %6 = and i64 %5, 7
  %7 = add i64 %6, 5
  %8 = call i64 @ks.local_id.x()
  %9 = srem i64 %8, %7
  store i64 %9, ptr %1, align 8
  %10 = call i32 @ks.sub_group.id()
  %11 = sext i32 %10 to i64
  %12 = and i64 %11, 255
  %13 = getelementptr inbounds i16, ptr addrspace(1) %input, i64 %12
  %14 = load i16, ptr addrspace(1) %13, align 2
  store i16 %14, ptr %3, align 2
  store i32 0, ptr %0, align 4
  br label %loop

loop:                                             ; preds = %latch, %entry
  %15 = load i32, ptr %0, align 4
  %16 = icmp slt i32 %15, 1
  br i1 %16, label %body, label %summary

body:                                             ; preds = %loop
  %17 = icmp ugt i32 1, %15
  br i1 %17, label %leave, label %latch

leave:                                            ; preds = %body
  %18 = load i64, ptr %1, align 8
  %19 = call i64 @ks.group_id.y()
  %20 = add i64 %18, %19
  store i64 %20, ptr %1, align 8
  br label %summary

latch:                                            ; preds = %body
  %21 = add i32 %15, 1
  store i32 %21, ptr %0, align 4
  br label %loop

summary:                                          ; preds = %loop, %leave
  %22 = load i64, ptr %1, align 8
  %23 = lshr i64 %22, 35
  %24 = xor i64 %22, %23
  %25 = trunc i64 %24 to i32
  %26 = load i32, ptr %4, align 4
  %27 = mul i32 %26, 31
  %28 = add i32 %27, %25
  store i32 %28, ptr %4, align 4
  %29 = getelementptr i8, ptr addrspace(1) %a, i64 24576
  %30 = call i64 @ks.global_id.y()
  %31 = call i64 @ks.global_id.x()
  %32 = call i64 @ks.global_size.x()
  %33 = mul nsw i64 %30, %32
  %34 = add nsw i64 %33, %31
  %35 = getelementptr i32, ptr addrspace(1) %29, i64 %34
  store i32 %28, ptr addrspace(1) %35, align 4
  ret void
}

declare i64 @ks.global_size.y() #1

declare i64 @ks.local_id.x() #1

declare i32 @ks.sub_group.id() #1

declare i64 @ks.group_id.y() #1

declare i64 @ks.global_id.y() #1

declare i64 @ks.global_id.x() #1

declare i64 @ks.global_size.x() #1

attributes #0 = { convergent "uniform-work-group-size"="false" }
attributes #1 = { nofree nosync nounwind speculatable willreturn memory(none) }
