//! The one table of operations, in groups that share their classes and properties.
//!
//! The GenISA names are those of IGC 1.0.12504, with a few of later releases. The properties are
//! those of IGC's `opCode.h` and `helper.cpp`.

use super::{Class, Properties};

macro_rules! groups {
    ($([$($class:ident)*] [$($property:ident)*] $($name:literal)*;)*) => {
        &[$((
            Class::empty()$(.union(Class::$class))*,
            Properties::empty()$(.union(Properties::$property))*,
            &[$($name),*],
        )),*]
    };
}

pub(super) const GROUPS: &[(Class, Properties, &[&str])] = groups! {
    [] [MODIFIERS SATURATION PREDICATION MATH EXTENDED_MATH] "llvm.sqrt" "llvm.cos" "llvm.sin"
        "llvm.log2" "llvm.exp2" "llvm.pow";
    [] [MODIFIERS SATURATION PREDICATION MATH] "llvm.powi" "GenISA.rsq";
    [] [MODIFIERS SATURATION PREDICATION CONDITION] "fmul" "fadd" "fsub" "sitofp"
        "llvm.canonicalize" "GenISA.mul.rtz" "GenISA.add.rtz";
    [] [MODIFIERS SATURATION PREDICATION EXTENDED_MATH] "fdiv";
    [] [MODIFIERS SATURATION PREDICATION] "llvm.fma";
    [] [MODIFIERS SATURATION PREDICATION CONDITION MATH] "llvm.floor" "llvm.ceil" "llvm.trunc"
        "GenISA.ROUNDNE";
    [] [PREDICATION MATH] "llvm.ctlz" "llvm.fabs" "llvm.abs" "llvm.smin" "llvm.smax" "llvm.umin"
        "llvm.umax";
    [] [MODIFIERS PREDICATION CONDITION] "sub" "fptosi" "fptoui" "mul" "ashr" "lshr" "GenISA.frc";
    [] [MODIFIERS SATURATION PREDICATION CONDITION REGIONING] "add";
    [] [MODIFIERS PREDICATION CONDITION REGIONING] "shl";
    [] [SATURATION PREDICATION CONDITION] "uitofp" "GenISA.dp4a.ss" "GenISA.dp4a.su"
        "GenISA.dp4a.us" "GenISA.dp4a.uu";
    [] [PREDICATION CONDITION] "and" "or" "xor";
    [] [PREDICATION CONDITION MATH] "GenISA.imulH" "GenISA.umulH" "GenISA.uaddc" "GenISA.usubb";
    [] [MODIFIERS SATURATION MATH] "llvm.minnum" "llvm.maxnum";
    [] [MODIFIERS SATURATION] "select" "sext" "trunc";
    [] [SATURATION] "zext";
    [] [MODIFIERS] "insertelement" "fcmp" "icmp" "srem" "urem" "fptrunc" "fpext" "GenISA.ftof.rte"
        "GenISA.ftof.rtz" "GenISA.ftof.rtp" "GenISA.ftof.rtn";
    [] [MODIFIERS EXTENDED_MATH] "sdiv" "udiv";
    [] [MODIFIERS MATH] "GenISA.f32tof16.rtz";
    [] [MODIFIERS PREDICATION CONDITION MATH] "GenISA.fsat";
    [] [MATH] "llvm.ctpop" "GenISA.inv" "GenISA.bfi" "GenISA.ibfe" "GenISA.ubfe" "GenISA.bfrev"
        "GenISA.firstbitHi" "GenISA.firstbitLo" "GenISA.firstbitShi" "GenISA.IEEE.Sqrt"
        "GenISA.IEEE.Divide";
    [] [MODIFIERS SATURATION PREDICATION CONDITION GRADIENT USES_NEIGHBOURS] "GenISA.GradientX"
        "GenISA.GradientY" "GenISA.GradientXfine" "GenISA.GradientYfine";
    [SAMPLE] [USES_NEIGHBOURS] "GenISA.sampleptr" "GenISA.sampleBptr" "GenISA.sampleCptr"
        "GenISA.sampleBCptr" "GenISA.sampleKillPix" "GenISA.lodptr";
    [SAMPLE] [] "GenISA.sampleDptr" "GenISA.sampleDCptr" "GenISA.sampleLptr" "GenISA.sampleLCptr";
    [LOAD] [] "GenISA.ldptr" "GenISA.ldmsptr" "GenISA.ldmsptr16bit" "GenISA.ldmcsptr";
    [GATHER] [] "GenISA.gather4ptr" "GenISA.gather4Cptr" "GenISA.gather4POptr"
        "GenISA.gather4POCptr";
    [INFO] [] "GenISA.resinfoptr" "GenISA.sampleinfoptr";
    [MEDIA SUB_GROUP] [] "GenISA.MediaBlockRead" "GenISA.MediaBlockWrite";
    [BLOCK SUB_GROUP STATELESS_LOAD] [WHOLE_AT_SIMD32] "GenISA.simdBlockRead";
    [BLOCK SUB_GROUP STATELESS_STORE] [] "GenISA.simdBlockWrite";
    [SUB_GROUP] [WHOLE_AT_SIMD32] "GenISA.WaveShuffleIndex" "GenISA.simdShuffleDown";
    [SUB_GROUP] [] "GenISA.simdMediaBlockRead" "GenISA.simdMediaBlockWrite";
    [STATELESS_LOAD] [] "GenISA.LSC2DBlockRead" "GenISA.LSCLoad" "GenISA.LSCLoadBlock"
        "GenISA.LSCPrefetch";
    [STATELESS_STORE] [] "GenISA.HDCuncompressedwrite" "GenISA.LSCStore" "GenISA.LSCStoreBlock";
    [STATELESS_ATOMIC] [ATOMIC] "GenISA.intatomicraw" "GenISA.floatatomicraw"
        "GenISA.icmpxchgatomicraw" "GenISA.fcmpxchgatomicraw" "GenISA.intatomicrawA64"
        "GenISA.floatatomicrawA64" "GenISA.icmpxchgatomicrawA64" "GenISA.fcmpxchgatomicrawA64"
        "GenISA.dwordatomicstructured" "GenISA.floatatomicstructured"
        "GenISA.cmpxchgatomicstructured" "GenISA.fcmpxchgatomicstructured" "GenISA.intatomictyped"
        "GenISA.floatatomictyped" "GenISA.icmpxchgatomictyped" "GenISA.fcmpxchgatomictyped"
        "GenISA.atomiccounterinc" "GenISA.atomiccounterpredec";
    [STATELESS_ATOMIC] [] "GenISA.LSCAtomicFP32" "GenISA.LSCAtomicFP64" "GenISA.LSCAtomicInts";
    [URB_WRITE] [] "GenISA.URBWrite";
    [URB_READ] [] "GenISA.URBRead" "GenISA.URBReadOutput" "GenISA.HSURBPatchHeaderRead";
    [RENDER_TARGET] [] "GenISA.RTWrite" "GenISA.RTDualBlendSource" "GenISA.RenderTargetRead"
        "GenISA.RenderTargetReadSampleFreq";
    [VECTOR_INPUT] [] "GenISA.DCL.ShaderInputVec" "GenISA.DCL.GSinputVec" "GenISA.DCL.HSinputVec"
        "GenISA.DCL.HSPatchConstInputVec" "GenISA.DCL.HSOutputCntrlPtInputVec"
        "GenISA.DCL.DSPatchConstInputVec" "GenISA.DCL.DSCntrlPtInputVec";
    [TYPED] [] "GenISA.typedread" "GenISA.typedwrite";
    [RAW] [WHOLE_AT_SIMD32] "GenISA.simdBlockReadBindless";
    [RAW] [] "GenISA.ldraw.indexed" "GenISA.ldrawvector.indexed" "GenISA.storeraw.indexed"
        "GenISA.storerawvector.indexed" "GenISA.ldstructured" "GenISA.storestructured1"
        "GenISA.storestructured2" "GenISA.storestructured3" "GenISA.storestructured4"
        "GenISA.simdBlockWriteBindless";
    [WAVE] [WHOLE_AT_SIMD32] "GenISA.WaveAll" "GenISA.WaveClustered" "GenISA.WavePrefix";
    [WAVE] [] "GenISA.WaveBallot" "GenISA.WaveInverseBallot" "GenISA.QuadPrefix"
        "GenISA.simdShuffleXor" "GenISA.WaveBroadcast" "GenISA.WaveClusteredBallot"
        "GenISA.WaveClusteredBroadcast" "GenISA.WaveClusteredPrefix" "GenISA.WaveInterleave"
        "GenISA.WaveClusteredInterleave";
    [BARRIER] [] "GenISA.threadgroupbarrier" "GenISA.threadgroupbarrier.signal"
        "GenISA.threadgroupbarrier.wait" "GenISA.threadgroupnamedbarriers.signal"
        "GenISA.threadgroupnamedbarriers.wait" "GenISA.wavebarrier";
    [FENCE] [] "GenISA.memoryfence" "GenISA.typedmemoryfence" "GenISA.systemmemoryfence"
        "GenISA.LSCFence" "GenISA.urbfence";
    [] [] "addrspacecast" "alloca" "atomicrmw" "bitcast" "br" "call" "cmpxchg" "extractelement"
        "extractvalue" "fence" "fneg" "freeze" "frem" "getelementptr" "insertvalue" "inttoptr"
        "load" "phi" "ptrtoaddr" "ptrtoint" "ret" "shufflevector" "store" "switch" "unreachable";
    [] [] "GenISA.2fto2bf" "GenISA.AcceptHitAndEndSearchHL" "GenISA.AllocaNumber"
        "GenISA.AllocateRayQuery" "GenISA.AsyncStackID" "GenISA.AsyncStackPtr"
        "GenISA.BindlessThreadDispatch" "GenISA.CallShaderHL" "GenISA.CatchAllDebugLine"
        "GenISA.ContinuationSignpost" "GenISA.DCL.DSInputTessFactor" "GenISA.DCL.GSsystemValue"
        "GenISA.DCL.HSControlPointID" "GenISA.DCL.SystemValue" "GenISA.DCL.input"
        "GenISA.DCL.inputVec" "GenISA.DispatchDimensions" "GenISA.DispatchRayIndex"
        "GenISA.EndPrimitive" "GenISA.FPBinaryOperator" "GenISA.FillValue" "GenISA.GetBufferPtr"
        "GenISA.GetImplicitBufferPtr" "GenISA.GetLocalIdBufferPtr" "GenISA.GetPixelMask"
        "GenISA.GetShaderRecordPtr" "GenISA.GlobalBufferPointer" "GenISA.GlobalRootSignatureValue"
        "GenISA.GsCutControlHeader" "GenISA.GsStreamHeader" "GenISA.HDCCCSFastClear"
        "GenISA.HitKind" "GenISA.IgnoreHitHL" "GenISA.InitDiscardMask" "GenISA.InlinedData"
        "GenISA.InnerScalarTessFactors" "GenISA.Interpolant" "GenISA.Interpolate"
        "GenISA.Interpolate2" "GenISA.IsHelperInvocation" "GenISA.LSCLoadStatus"
        "GenISA.LocalBufferPointer" "GenISA.LocalRootSignatureValue"
        "GenISA.MediaBlockRectangleRead" "GenISA.OUTPUT" "GenISA.OUTPUTGS" "GenISA.OUTPUTGS2"
        "GenISA.OuterScalarTessFactors" "GenISA.OutputMeshPrimitiveData"
        "GenISA.OutputMeshPrimitiveDataInput" "GenISA.OutputMeshSivDataInput"
        "GenISA.OutputMeshVertexData" "GenISA.OutputMeshVertexDataInput" "GenISA.OutputTaskData"
        "GenISA.OutputTaskDataInput" "GenISA.OutputTessControlPoint" "GenISA.OutputTessFactors"
        "GenISA.PHASE.INPUT" "GenISA.PHASE.INPUTVEC" "GenISA.PHASE.OUTPUT" "GenISA.PHASE.OUTPUTVEC"
        "GenISA.PatchConstantOutput" "GenISA.PayloadPtr" "GenISA.PixelPositionX"
        "GenISA.PixelPositionY" "GenISA.PullCentroidBarys" "GenISA.PullSampleIndexBarys"
        "GenISA.PullSnappedBarys" "GenISA.RTStatefulBTIAndOffset" "GenISA.RayInfo"
        "GenISA.RayTCurrent" "GenISA.ReadTraceRaySync" "GenISA.ReportHitHL" "GenISA.RuntimeValue"
        "GenISA.SWHotZonePtr" "GenISA.SWStackPtr" "GenISA.SampleOffsetX" "GenISA.SampleOffsetY"
        "GenISA.SetDebugReg" "GenISA.SetImplicitBufferPtr" "GenISA.SetLocalIdBufferPtr"
        "GenISA.SetStream" "GenISA.ShadowMemoryToSyncStack" "GenISA.SpillValue" "GenISA.StackAlloca"
        "GenISA.StackIDRelease" "GenISA.StackSize" "GenISA.SyncStackID" "GenISA.SyncStackPtr"
        "GenISA.SyncStackToShadowMemory" "GenISA.TileXOffset" "GenISA.TileYOffset"
        "GenISA.TraceRayAsync" "GenISA.TraceRayAsyncHL" "GenISA.TraceRayInlineAbort"
        "GenISA.TraceRayInlineCandidateType" "GenISA.TraceRayInlineCommitNonOpaqueTriangleHit"
        "GenISA.TraceRayInlineCommitProceduralPrimitiveHit" "GenISA.TraceRayInlineCommittedStatus"
        "GenISA.TraceRayInlineHL" "GenISA.TraceRayInlineRayInfo" "GenISA.TraceRaySync"
        "GenISA.TraceRaySyncProceed" "GenISA.TraceRaySyncProceedHL" "GenISA.UnmaskedRegionBegin"
        "GenISA.UnmaskedRegionEnd" "GenISA.UpdateDiscardMask" "GenISA.VLAStackAlloca"
        "GenISA.WorkGroupAny" "GenISA.add.pair" "GenISA.assume.uniform" "GenISA.bf8tohf"
        "GenISA.bftof" "GenISA.broadcastMessagePhase" "GenISA.broadcastMessagePhaseV"
        "GenISA.cmpSADs" "GenISA.createMessagePhases" "GenISA.createMessagePhasesNoInit"
        "GenISA.createMessagePhasesNoInitV" "GenISA.createMessagePhasesV" "GenISA.cycleCounter"
        "GenISA.discard" "GenISA.dpas" "GenISA.dual.subslice.id" "GenISA.dummyInst"
        "GenISA.dummyInstID" "GenISA.eu.id" "GenISA.eu.thread.id" "GenISA.eu.thread.pause"
        "GenISA.evaluateSampler" "GenISA.extractMVAndSAD" "GenISA.flushsampler" "GenISA.fma.rtn"
        "GenISA.fma.rtp" "GenISA.fma.rtz" "GenISA.ftobf" "GenISA.ftoi.rte" "GenISA.ftoi.rtn"
        "GenISA.ftoi.rtp" "GenISA.ftotf32" "GenISA.ftoui.rte" "GenISA.ftoui.rtn" "GenISA.ftoui.rtp"
        "GenISA.getEnqueuedLocalSize" "GenISA.getGlobalSize" "GenISA.getLocalID.X"
        "GenISA.getLocalID.Y" "GenISA.getLocalID.Z" "GenISA.getLocalSize" "GenISA.getMessagePhase"
        "GenISA.getMessagePhaseV" "GenISA.getMessagePhaseX" "GenISA.getMessagePhaseXV"
        "GenISA.getNumWorkGroups" "GenISA.getPayloadHeader" "GenISA.getPrintfBuffer"
        "GenISA.getPrivateBase" "GenISA.getR0" "GenISA.getSR0" "GenISA.getSR0.0"
        "GenISA.getStageInGridOrigin" "GenISA.getStageInGridSize" "GenISA.getSyncBuffer"
        "GenISA.getWorkDim" "GenISA.globalSync" "GenISA.hftobf8" "GenISA.hw.thread.id"
        "GenISA.hw.thread.id.alloca" "GenISA.is.uniform" "GenISA.isat" "GenISA.itof.rtn"
        "GenISA.itof.rtp" "GenISA.itof.rtz" "GenISA.launder" "GenISA.mov.identity" "GenISA.movcr"
        "GenISA.movflag" "GenISA.mul.pair" "GenISA.pair.to.ptr" "GenISA.patchInstanceId"
        "GenISA.ptr.to.pair" "GenISA.readsurfaceinfoptr" "GenISA.rt.spill.anchor"
        "GenISA.setMessagePhase" "GenISA.setMessagePhase.legacy" "GenISA.setMessagePhaseV"
        "GenISA.setMessagePhaseX" "GenISA.setMessagePhaseX.legacy" "GenISA.setMessagePhaseXV"
        "GenISA.simdGetMessagePhase" "GenISA.simdGetMessagePhaseV" "GenISA.simdLaneId"
        "GenISA.simdMediaRegionCopy" "GenISA.simdSetMessagePhase" "GenISA.simdSetMessagePhaseV"
        "GenISA.simdSize" "GenISA.slice.id" "GenISA.source.value" "GenISA.srnd.ftohf"
        "GenISA.srnd.hftobf8" "GenISA.staticConstantPatchValue" "GenISA.sub.group.dpas"
        "GenISA.sub.pair" "GenISA.subslice.id" "GenISA.tf32tof" "GenISA.uavSerializeAll"
        "GenISA.uavSerializeOnResID" "GenISA.uitof.rtn" "GenISA.uitof.rtp" "GenISA.uitof.rtz"
        "GenISA.usat" "GenISA.vaBoolCentroid" "GenISA.vaBoolSum" "GenISA.vaCentroid"
        "GenISA.vaConvolve" "GenISA.vaConvolveGRF.16x1" "GenISA.vaConvolveGRF.16x4"
        "GenISA.vaDilate" "GenISA.vaErode" "GenISA.vaMinMax" "GenISA.vaMinMaxFilter"
        "GenISA.vectorUniform" "GenISA.vmeSendFBR" "GenISA.vmeSendFBR2" "GenISA.vmeSendIME"
        "GenISA.vmeSendIME2" "GenISA.vmeSendSIC" "GenISA.vmeSendSIC2" "GenISA.bfn";
};
