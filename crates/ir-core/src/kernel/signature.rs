//! A kernel's [`Signature`], as the kernel form records it.
//!
//! Each parameter has string attributes: `"ks.name"`, `"ks.type"` (the OpenCL C name of the value
//! or of the buffer's element), and where they apply `"ks.size"` (a struct element's bytes) and
//! `"ks.const"`. Unlike metadata, attributes follow a parameter through passes that add others.

use kernel_abi::{DataType, Param, ParamKind, ScalarType, Signature};

use crate::{AddressSpace, CallConv, Error, Function, Metadata, Module, Result, Type, TypeKind};

const REQUIRED_SIZE: &str = "reqd_work_group_size";
const UNIFORM_GROUPS: &str = "uniform-work-group-size";

impl Module {
    /// Adds a kernel with this name and these parameters, as yet without a body, to a module from
    /// [`for_kernels`](Self::for_kernels). A struct that is passed by value is a private pointer.
    ///
    /// ```
    /// use ir_core::abi::{Param, Signature};
    /// use ir_core::kernel::WorkItem;
    /// use ir_core::{Axis, Builder, Kernel, Module, Op};
    ///
    /// let module = Module::for_kernels("count");
    /// let count = module.add_kernel(&Signature::new("count", vec![Param::buffer_mut::<u64>("out")]));
    /// let b = Builder::at_end(count.append_block("entry"));
    /// let id = b.op(Op::WorkItem(WorkItem::GlobalId, Axis::X), &[]);
    /// b.store(b.element_ptr(module.i64(), count.param(0), id), id);
    /// b.ret_void();
    /// assert_eq!(Kernel::new(module)?.signature().to_string(), "count(global ulong* out)");
    /// # Ok::<(), ir_core::Error>(())
    /// ```
    #[track_caller]
    pub fn add_kernel(&self, signature: &Signature) -> Function<'_> {
        let mut types = Vec::new();
        for param in &signature.params {
            let ty = self.param_type(&param.kind);
            if ty.is_none() {
                self.report_mistake(format!("`{}` cannot be a `{}`", param.name, param.kind));
            }
            types.push(ty.unwrap_or(self.ptr()));
        }
        let name = &signature.name;
        let function = self.add_function(name, self.void().function(&types));
        if name.is_empty() || name.starts_with("ks.") || name.starts_with("llvm.") {
            self.report_mistake(format!("{name:?} cannot be a kernel's name"));
        } else if function.name() != *name {
            self.report_mistake(format!("the name {name:?} is taken, or cannot be a symbol"));
        }
        for (index, (value, param)) in function.params().iter().zip(&signature.params).enumerate() {
            value.set_name(&param.name);
            if let ParamKind::Value(DataType::Opaque { size: Some(size), .. }) = param.kind {
                // A struct's size is a multiple of its alignment, so these words are aligned enough.
                let word = 1_u32 << size.trailing_zeros().min(3);
                let words = self.int(8 * word).array(size / u64::from(word));
                function.attributes().of_param(index).add_type("byval", self.struct_type(&[words]));
            }
        }
        describe_kernel(function, signature);
        function
    }

    fn param_type(&self, kind: &ParamKind) -> Option<Type<'_>> {
        let number = |scalar: ScalarType| {
            let bits = 8 * scalar.size() as u32;
            if scalar.is_float() { self.float(bits) } else { self.int(bits) }
        };
        Some(match *kind {
            ParamKind::Value(DataType::Scalar(scalar)) => number(scalar),
            ParamKind::Value(DataType::Vector(scalar, lanes @ (2 | 3 | 4 | 8 | 16))) => {
                number(scalar).vector(lanes.into())
            }
            ParamKind::Value(DataType::Opaque { size: Some(1..), .. }) => self.ptr(),
            ParamKind::Buffer {
                space: space @ (AddressSpace::Global | AddressSpace::Constant),
                ..
            } => self.ptr_in(space),
            ParamKind::Local(_) => self.ptr_in(AddressSpace::Local),
            ParamKind::Image(image) => self.image_type(image),
            ParamKind::Sampler => self.sampler_type(),
            _ => return None,
        })
    }
}

/// Marks `function` as a kernel, and records its parameters' names and types.
pub fn describe_kernel(function: Function<'_>, signature: &Signature) {
    function.set_call_conv(CallConv::SPIR_KERNEL);
    for (index, param) in signature.params.iter().enumerate().take(function.params().len()) {
        let attributes = function.attributes().of_param(index);
        attributes.set_string("ks.name", &param.name);
        if let ParamKind::Value(ty) | ParamKind::Local(ty) | ParamKind::Buffer { element: ty, .. } =
            &param.kind
        {
            attributes.set_string("ks.type", &ty.to_string());
            if let DataType::Opaque { size: Some(size), .. } = ty {
                attributes.set_string("ks.size", &size.to_string());
            }
        }
        if matches!(param.kind, ParamKind::Buffer { read_only: true, .. }) {
            attributes.set_string("ks.const", "");
        }
    }
    if let Some(size) = signature.required_group_size {
        let int = function.module().i32();
        function.set_metadata(REQUIRED_SIZE, &size.map(|n| Metadata::Constant(int.const_int(n))));
    }
    function.attributes().set_string(UNIFORM_GROUPS, &signature.uniform_groups.to_string());
}

/// Reads a kernel's signature. What is not recorded is inferred from the parameters' LLVM types.
pub fn signature_of(function: Function<'_>) -> Result<Signature> {
    let params = (0..function.params().len()).map(|index| param_of(function, index));
    let mut signature = Signature::new(function.name(), params.collect::<Result<_>>()?);
    signature.uniform_groups =
        function.attributes().string(UNIFORM_GROUPS).as_deref() == Some("true");
    if let Some(sizes) = function.metadata(REQUIRED_SIZE) {
        let size = |item: &Metadata<'_>| {
            u32::try_from(item.as_constant()?.const_u64()?).ok().filter(|&n| n > 0)
        };
        let sizes: Option<Vec<_>> = sizes.iter().map(size).collect();
        let sizes = sizes.and_then(|sizes| sizes.try_into().ok());
        let malformed =
            || Error::Invalid(format!("`{}` has a malformed {REQUIRED_SIZE}", function.name()));
        signature.required_group_size = Some(sizes.ok_or_else(malformed)?);
    }
    Ok(signature)
}

fn param_of(function: Function<'_>, index: usize) -> Result<Param> {
    let (param, attributes) = (function.param(index), function.attributes().of_param(index));
    let name = attributes.string("ks.name").or(Some(param.name())).filter(|name| !name.is_empty());
    let name = name.unwrap_or_else(|| format!("arg{index}"));
    let spelled = attributes.string("ks.type");
    let named = spelled.as_deref().and_then(DataType::from_name);
    let opaque = |fallback: String, size| DataType::Opaque {
        name: spelled.clone().unwrap_or(fallback),
        size,
    };
    let element = || {
        let size = attributes.string("ks.size").and_then(|size| size.parse().ok());
        named.clone().unwrap_or_else(|| opaque("void".to_owned(), size))
    };
    let ty = param.ty();
    let space = ty.address_space().filter(|_| !ty.is_vector()).and_then(AddressSpace::from_number);
    let kind = match (attributes.ty("byval"), space) {
        (Some(whole), Some(AddressSpace::Private)) => {
            Some(ParamKind::Value(opaque(whole.to_string(), Some(whole.size()))))
        }
        (None, Some(space @ (AddressSpace::Global | AddressSpace::Constant))) => {
            let read_only = space == AddressSpace::Constant || attributes.has("ks.const");
            Some(ParamKind::Buffer { element: element(), space, read_only })
        }
        (None, Some(AddressSpace::Local)) => Some(ParamKind::Local(element())),
        _ if ty.is_sampler() => Some(ParamKind::Sampler),
        // The recorded name adds only the sign: the size always comes from the LLVM type.
        _ => ty.as_image().map(ParamKind::Image).or_else(|| {
            let inferred = number_type(ty)?;
            let agrees = |named: &DataType| named.size() == inferred.size();
            Some(ParamKind::Value(named.clone().filter(agrees).unwrap_or(inferred)))
        }),
    };
    let refusal = || {
        Error::unsupported(format!("kernel parameter `{name}` of type {ty}"), function.source_loc())
    };
    let mut described = Param::new(&name, kind.ok_or_else(refusal)?);
    if ty.as_image().is_some() {
        described.texel_types = super::image_uses::texel_types(param);
    }
    Ok(described)
}

fn number_type(ty: Type<'_>) -> Option<DataType> {
    let scalar = match ty.scalar().kind() {
        TypeKind::Int(8) => ScalarType::I8,
        TypeKind::Int(16) => ScalarType::I16,
        TypeKind::Int(32) => ScalarType::I32,
        TypeKind::Int(64) => ScalarType::I64,
        TypeKind::Float(16) => ScalarType::F16,
        TypeKind::Float(32) => ScalarType::F32,
        TypeKind::Float(64) => ScalarType::F64,
        _ => return None,
    };
    Some(if ty.is_vector() {
        DataType::Vector(scalar, ty.lanes().try_into().ok()?)
    } else {
        DataType::Scalar(scalar)
    })
}
