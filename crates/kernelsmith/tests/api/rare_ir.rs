//! The intrinsics that the kernel form writes out, against the meaning that LLVM's manual gives.

use kernelsmith::{Device, Kernel, args};

/// Runs `body`, which makes the `<4 x i32>` `%r` of `%x`, `%mask` and the buffer `%p`.
fn gives(body: &str, expected: [i32; 4]) {
    let text = format!(
        "define spir_kernel void @k(ptr addrspace(1) %p) {{
            %x = load <4 x i32>, ptr addrspace(1) %p, align 4
            %mask = icmp slt <4 x i32> %x, zeroinitializer
            {body}
            store <4 x i32> %r, ptr addrspace(1) %p, align 4
            ret void
        }}"
    );
    let kernel = Kernel::parse("k.ll", text.replace("$V", "<4 x i32>")).unwrap();
    for device in ["cpu", "sim"].map(|name| Device::open(name).unwrap()) {
        let buffer = device.buffer(&[1, -2, 1 << 30, -(1 << 30) - 1]).unwrap();
        device.compile(&kernel).unwrap().launch(1, args![&buffer]).unwrap().wait().unwrap();
        assert_eq!(buffer.to_vec().unwrap(), expected, "{body}");
    }
}

const BIG: i32 = 1 << 30;

#[test]
fn shifts_saturate() {
    gives("%r = call $V @llvm.sshl.sat($V %x, $V splat (i32 1))", [2, -4, i32::MAX, i32::MIN]);
    gives("%r = call $V @llvm.ushl.sat($V %x, $V splat (i32 1))", [2, -1, i32::MIN, -1]);
}

/// 129 is 33 modulo 96, and 159 is 96 less 33.
#[test]
fn funnels_of_odd_widths_take_their_count_modulo_the_width() {
    for (name, by) in [("fshl", 129), ("fshr", 159)] {
        let body = format!(
            "%all = bitcast $V %x to i128
             %high = trunc i128 %all to i96
             %moved = call i96 @llvm.{name}(i96 %high, i96 -1, i96 {by})
             %wide = zext i96 %moved to i128
             %r = bitcast i128 %wide to $V"
        );
        gives(&body, [-1, 3, -4, 0]);
    }
}

#[test]
fn lanes_move() {
    gives("%r = call $V @llvm.vector.reverse($V %x)", [!BIG, BIG, -2, 1]);
    gives(
        "%half = call <2 x i32> @llvm.vector.extract($V %x, i64 0)
         %r = call $V @llvm.vector.insert($V %x, <2 x i32> %half, i64 2)",
        [1, -2, 1, -2],
    );
    gives(
        "%r = call $V @llvm.experimental.vector.compress($V %x, <4 x i1> %mask, $V splat (i32 9))",
        [-2, !BIG, 9, 9],
    );
}

#[test]
fn masked_and_atomic_accesses_reach_the_right_lanes() {
    let arguments = "ptr addrspace(1) align 4 %p, <4 x i1> %mask, $V splat (i32 9)";
    gives(&format!("%r = call $V @llvm.masked.load({arguments})"), [9, -2, 9, !BIG]);
    gives(
        "%each = getelementptr i32, ptr addrspace(1) %p, $V <i32 9, i32 2, i32 9, i32 0>
         %r = call $V @llvm.masked.gather(<4 x ptr addrspace(1)> align 4 %each, <4 x i1> %mask, $V %x)",
        [1, BIG, BIG, 1],
    );
    gives(
        "store atomic <2 x i32> <i32 5, i32 6>, ptr addrspace(1) %p monotonic, align 8
         %two = load atomic <2 x i32>, ptr addrspace(1) %p monotonic, align 8
         %r = shufflevector <2 x i32> %two, <2 x i32> %two, $V <i32 1, i32 0, i32 1, i32 0>",
        [6, 5, 6, 5],
    );
}
