//! Address spaces, tracing and constant addresses, also in the graphics IR that ocloc never makes.

use gen_isa::{
    AccessType, Binding, BufferType, ConstantAddress, DirectLoad, Origin, ResourceSpace,
    buffer_operand, constant_offset, trace_pointer, trace_sources,
};

use crate::{inst, named, parse};

#[test]
fn address_spaces_have_igcs_bits() {
    let known = [
        (BufferType::ConstantBuffer, 3, 0x1_0003),
        (BufferType::Uav, 2, 131_074),
        (BufferType::Resource, 0, 196_608),
        (BufferType::Sampler, 0, 589_824),
        (BufferType::SshBindlessTexture, 0xffff, 0x11_ffff),
        (BufferType::Stateless, 0, 1),
        (BufferType::StatelessReadOnly, 0, 2),
        (BufferType::Slm, 0, 3),
        (BufferType::StatelessA32, 0, 5),
    ];
    for (buffer_type, id, number) in known {
        let space = ResourceSpace::direct(buffer_type, id);
        assert_eq!((space.encode(), ResourceSpace::decode(number)), (number, Some(space)));
        assert_eq!(ResourceSpace::is_stateful(number), number > 5);
    }
    for (number, buffer_type) in (0..).zip(BufferType::ALL) {
        assert_eq!(buffer_type as u32, number);
        assert_eq!(
            BufferType::of_space(ResourceSpace::direct(buffer_type, 9).encode()),
            Some(buffer_type)
        );
    }
    assert!([0, 4, 20, 0x12_0000, 0x1f_0001].iter().all(|&it| ResourceSpace::decode(it).is_none()));
}

#[test]
fn indirect_and_bindless_resources() {
    let module = parse("define void @f(i32 %index) { ret void }");
    let indirect = ResourceSpace::indexed(BufferType::Uav, named(&module, "index"), 7);
    assert_eq!((indirect.direct, indirect.encode()), (false, 0x22_0007));
    assert_eq!(
        ResourceSpace::indexed(BufferType::Uav, module.i32().const_int(4), 7).encode(),
        0x2_0004
    );
    let bindless = indirect.to_bindless().unwrap();
    assert_eq!((bindless.encode(), bindless.to_bindless()), (0x26_0007, None));
    assert!(bindless.buffer_type.is_bindless() && !bindless.buffer_type.is_ssh_bindless());
    assert!(
        BufferType::SshBindless.is_ssh_bindless() && !BufferType::BindlessSampler.is_bindless()
    );
    assert_eq!(BufferType::RenderTarget.default_access(), AccessType::Write);
}

#[test]
fn pointers_are_traced_through_casts_selects_and_loops() {
    let module = parse(
        "define void @f(ptr addrspace(1) %p, ptr addrspace(1) %q, i64 %n, i1 %c) {
        entry:
            %number = ptrtoint ptr addrspace(1) %p to i64
            %sum = add i64 %n, %number
            %back = inttoptr i64 %sum to ptr addrspace(1)
            br label %loop
        loop:
            %at = phi ptr addrspace(1) [ %back, %entry ], [ %same, %loop ]
            %next = getelementptr i8, ptr addrspace(1) %at, i64 4
            %same = select i1 %c, ptr addrspace(1) %next, ptr addrspace(1) %p
            %either = select i1 %c, ptr addrspace(1) %at, ptr addrspace(1) %q
            %loaded = load ptr addrspace(1), ptr addrspace(1) %p
            %maybe = select i1 %c, ptr addrspace(1) %at, ptr addrspace(1) %loaded
            %first = call ptr addrspace(131073) @llvm.genx.GenISA.GetBufferPtr.p131073(i32 1, i32 1)
            %again = call ptr addrspace(131073) @llvm.genx.GenISA.GetBufferPtr.p131073(i32 1, i32 1)
            %bound = select i1 %c, ptr addrspace(131073) %first, ptr addrspace(131073) %again
            br label %loop
        }
        declare ptr addrspace(131073) @llvm.genx.GenISA.GetBufferPtr.p131073(i32, i32)",
    );
    let value = |name| named(&module, name);
    assert_eq!(trace_pointer(value("same")), Some(value("p")));
    assert_eq!(trace_sources(value("either")), Some(vec![value("p"), value("q")]));
    assert_eq!((trace_pointer(value("either")), trace_sources(value("maybe"))), (None, None));
    let binding = Binding::of(trace_pointer(value("bound")).unwrap()).unwrap();
    assert_eq!(
        (binding.buffer_type, binding.id, binding.access),
        (BufferType::Uav, 1, AccessType::ReadWrite)
    );
    assert_eq!(buffer_operand(inst(&module, "loaded")), Some(value("p")));
}

#[test]
fn constant_buffers_and_their_addresses() {
    let module = parse(
        "define void @f(i32 %n) {
            %direct = load <2 x float>, ptr addrspace(65539) inttoptr (i32 48 to ptr addrspace(65539))
            %at = inttoptr i32 %n to ptr addrspace(65539)
            %varying = load float, ptr addrspace(65539) %at
            %writable = load float, ptr addrspace(131072) null
            %invariant = load float, ptr addrspace(131072) null, !invariant.load !{}

            %address = call i64 @llvm.genx.GenISA.RuntimeValue.i64(i32 6)
            %start = inttoptr i64 %address to ptr addrspace(2)
            %field = getelementptr { i32, [4 x i16] }, ptr addrspace(2) %start, i64 1, i32 1, i64 2
            %pushed = load i16, ptr addrspace(2) %field

            %handle = call i64 @llvm.genx.GenISA.RuntimeValue.i64(i32 2)
                [ \"resID\"(i32 5), \"resTy\"(i32 0), \"needBufferOffset\"(i1 true) ]
            %buffer = inttoptr i64 %handle to ptr addrspace(2555904)
            %raw = call i32 @llvm.genx.GenISA.ldraw.indexed.i32.p2555904(
                ptr addrspace(2555904) %buffer, i32 12, i32 4, i1 false)
            ret void
        }
        declare i64 @llvm.genx.GenISA.RuntimeValue.i64(i32)
        declare i32 @llvm.genx.GenISA.ldraw.indexed.i32.p2555904(ptr addrspace(2555904), i32, i32, i1)",
    );
    let address = |name, fixed: &[u32]| {
        ConstantAddress::of(inst(&module, name), fixed).map(|it| (it.buffer, it.offset, it.bytes))
    };
    assert_eq!(address("direct", &[]), Some((3, 48, 8)));
    assert_eq!((address("varying", &[]), address("writable", &[])), (None, None));
    assert_eq!((address("pushed", &[]), address("pushed", &[24])), (None, Some((6, 20, 2))));
    assert_eq!(address("raw", &[]), Some((5, 12, 4)));
    assert_eq!(
        Origin::of(named(&module, "field")),
        Some((Origin::Register(6), named(&module, "address")))
    );
    assert!(
        Binding::of(named(&module, "handle"))
            .is_some_and(|it| it.needs_offset && it.access == AccessType::Read)
    );
    assert_eq!(constant_offset(named(&module, "field"), None), None);

    let loads = ["varying", "writable", "invariant"].map(|name| inst(&module, name));
    assert_eq!(loads.map(|it| DirectLoad::read_only(it).is_some()), [true, false, true]);
    assert_eq!(
        loads.map(|it| DirectLoad::of_constant_buffer(it).map(|it| it.space.id)),
        [Some(3), None, None]
    );
}
