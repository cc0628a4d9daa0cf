; kernelsmith run FILE --global 6,6 --local 3,8 --offset 43,2147483677 --sub-group-size 16 --arg 0=bytes:noise.bin --arg 1=bytes:noise.bin --arg 2=bytes:noise.bin --arg 3=bytes:noise.bin --arg 4=18 --arg 5=65481 --arg 6=-2147483654 --arg 7=-64 --lanes 64
; Without masked loads of i16, LLVM took minutes to compile a window of 506 elements.
target datalayout = "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1"
target triple = "spir64-unknown-unknown"

define spir_kernel void @fuzz(ptr addrspace(1) writeonly captures(none) "ks.name"="a" "ks.type"="uint" %a, ptr addrspace(1) readonly captures(none) "ks.name"="b" "ks.type"="uint" %b, ptr addrspace(1) readonly captures(none) "ks.const" "ks.name"="input" "ks.type"="uint" %input, ptr addrspace(2) readnone captures(none) "ks.const" "ks.name"="table" "ks.type"="uint" %table, i32 "ks.name"="small" "ks.type"="int" %small, i32 "ks.name"="edge" "ks.type"="int" %edge, i64 "ks.name"="long" "ks.type"="long" %long, i8 "ks.name"="byte" "ks.type"="char" %byte) local_unnamed_addr #0 {
entry:
  %0 = tail call i64 @ks.global_id.y()
  %1 = tail call i64 @ks.global_offset.y()
  %2 = sub i64 %0, %1
  %3 = tail call i64 @ks.global_id.x()
  %4 = freeze i64 %3
  %5 = tail call i64 @ks.global_offset.x()
  %6 = sub i64 %4, %5
  %7 = tail call i64 @ks.global_size.x()
  %8 = mul nsw i64 %2, %7
  %9 = add nsw i64 %8, %6
  %10 = getelementptr i8, ptr addrspace(1) %input, i64 8192
  %11 = getelementptr i8, ptr addrspace(1) %10, i64 %9
  %12 = load i8, ptr addrspace(1) %11, align 1
  %13 = insertelement <2 x i8> poison, i8 %12, i64 0
  %14 = shufflevector <2 x i8> %13, <2 x i8> poison, <2 x i32> zeroinitializer
  %15 = uitofp <2 x i8> %14 to <2 x float>
  %16 = bitcast <2 x float> %15 to i64
  %17 = sub i64 %16, %4
  %18 = trunc i64 %16 to i16
  %19 = insertelement <2 x i16> poison, i16 %18, i64 0
  %20 = shufflevector <2 x i16> %19, <2 x i16> poison, <2 x i32> zeroinitializer
  %21 = ashr <2 x i16> %20, <i16 12, i16 7>
  %22 = trunc i64 %17 to i32
  %23 = getelementptr [16 x i8], ptr addrspace(1) %b, i64 %9
  %24 = getelementptr inbounds nuw i8, ptr addrspace(1) %23, i64 12
  %25 = load <2 x i16>, ptr addrspace(1) %24, align 4
  %26 = and <2 x i16> %21, %25
  %27 = and i32 %small, 4
  %28 = icmp eq i32 %27, 0
  %29 = trunc i64 %4 to i32
  %30 = select i1 %28, i32 %29, i32 %22
  %31 = and i32 %30, 7
  switch i32 %31, label %switch.end [
    i32 0, label %case1
    i32 7, label %case1
    i32 3, label %case1
    i32 4, label %case2
  ]

case1:                                            ; preds = %entry, %entry, %entry
  %32 = trunc i64 %17 to i16
  %33 = insertelement <2 x i16> poison, i16 %32, i64 0
  %34 = shufflevector <2 x i16> %33, <2 x i16> poison, <2 x i32> zeroinitializer
  %35 = add <2 x i16> %26, %34
  br label %switch.end

case2:                                            ; preds = %entry
  %36 = trunc i64 %9 to i32
  %37 = and i32 %36, 31
  %38 = lshr i32 %small, %37
  %39 = tail call i32 @llvm.sadd.sat.i32(i32 %38, i32 %29)
  %40 = mul i32 %39, 31
  br label %switch.end

switch.end:                                       ; preds = %case2, %case1, %entry
  %.021 = phi <2 x i16> [ %26, %entry ], [ %35, %case1 ], [ %26, %case2 ]
  %.0 = phi i32 [ 0, %entry ], [ 0, %case1 ], [ %40, %case2 ]
  %41 = uitofp i64 %9 to double
  %42 = and i32 %small, 15
  %43 = icmp samesign ult i32 %42, 13
  %44 = shl i64 %17, 1
  %45 = select i1 %43, i64 %4, i64 %44
  %46 = bitcast double %41 to i64
  %47 = lshr i64 %46, 35
  %48 = xor i64 %47, %46
  %49 = trunc i64 %48 to i32
  %50 = add i32 %.0, %49
  %51 = lshr i64 %16, 35
  %52 = xor i64 %51, %16
  %53 = trunc i64 %52 to i32
  %54 = mul i32 %50, 31
  %55 = add i32 %54, %53
  %56 = lshr i64 %45, 35
  %57 = xor i64 %56, %45
  %58 = trunc i64 %57 to i32
  %59 = mul i32 %55, 31
  %60 = add i32 %59, %58
  %61 = mul i32 %60, 31
  %62 = add i32 %61, %small
  %63 = freeze <2 x i16> %.021
  %64 = bitcast <2 x i16> %63 to i32
  %65 = lshr i32 %64, 16
  %66 = and i32 %64, 65535
  %67 = mul i32 %62, 31
  %68 = add i32 %67, %66
  %69 = mul i32 %68, 31
  %70 = add i32 %69, %65
  %71 = getelementptr i8, ptr addrspace(1) %a, i64 24576
  %72 = getelementptr i32, ptr addrspace(1) %71, i64 %9
  store i32 %70, ptr addrspace(1) %72, align 4
  ret void
}

declare i64 @ks.global_id.y() local_unnamed_addr #1

declare i64 @ks.global_offset.y() local_unnamed_addr #1

declare i64 @ks.global_id.x() local_unnamed_addr #1

declare i64 @ks.global_offset.x() local_unnamed_addr #1

declare i64 @ks.global_size.x() local_unnamed_addr #1

declare i32 @llvm.sadd.sat.i32(i32, i32) #2

attributes #0 = { mustprogress nofree nosync nounwind willreturn memory(argmem: readwrite) "uniform-work-group-size"="false" }
attributes #1 = { mustprogress nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
