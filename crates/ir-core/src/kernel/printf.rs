//! What `ks.printf` may be given.

use kernel_abi::printf::{self, ArgKind, ArgType};

use crate::{AddressSpace, Global, Inst, Type, TypeKind};

/// Checks a call's arguments, against its format too if that is a literal. On failure, names the
/// construct.
pub(super) fn check_call(call: Inst<'_>) -> Result<(), String> {
    let args = call.args();
    let describe = |ty: Type<'_>| ty.as_printf_arg().ok_or_else(|| format!("printing a {ty}"));
    let types = args[1..].iter().map(|arg| describe(arg.ty())).collect::<Result<Vec<_>, _>>()?;
    let Some(literal) = args[0].as_global().and_then(Global::string_literal) else { return Ok(()) };
    let format = literal.split(|&byte| byte == 0).next().unwrap_or_default();
    printf::check(format, &types).map_err(|error| format!("a printf format in which {error}"))
}

impl Type<'_> {
    /// What `printf` takes a value of this type for, if it can print one.
    pub fn as_printf_arg(self) -> Option<ArgType> {
        let kind = match self.scalar().kind() {
            TypeKind::Int(bits @ ..=64) => ArgKind::Int(bits),
            TypeKind::Float(64) => ArgKind::Double,
            TypeKind::Float(_) => ArgKind::Float,
            TypeKind::Pointer(_) if self.is_vector() => return None,
            TypeKind::Pointer(space) if space == AddressSpace::Constant as u32 => ArgKind::Constant,
            TypeKind::Pointer(_) => ArgKind::Pointer,
            _ => return None,
        };
        Some(ArgType { kind, lanes: self.lanes() })
    }
}

impl Global<'_> {
    /// The bytes of an array of them in constant memory, which `printf` can take for a string.
    pub fn string_literal(self) -> Option<Vec<u8>> {
        let constant = self.ty().address_space() == Some(AddressSpace::Constant.into());
        self.initializer().filter(|_| constant)?.const_bytes()
    }
}
