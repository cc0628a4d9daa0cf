//! What `ks.printf` may be given.

use kernel_abi::internal::printf::{self, ArgKind, ArgType};

use crate::{AddressSpace, Global, Inst, Type, TypeKind, Value};

/// A larger constant is data, and not worth copying in case it is printed.
const MAX_LITERAL: u64 = 1 << 20;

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
    #[doc(hidden)]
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
    /// The bytes of a constant that has arrays of them, which `printf` can take for strings. Its
    /// other members count as zeros.
    #[doc(hidden)]
    pub fn string_literal(self) -> Option<Vec<u8>> {
        let constant = self.ty().address_space() == Some(AddressSpace::Constant.into());
        let value = self.initializer().filter(|value| constant && holds_text(value.ty()))?;
        let mut bytes = vec![0; Some(value.ty().size()).filter(|&n| n <= MAX_LITERAL)? as usize];
        copy_text(value, &mut bytes);
        Some(bytes)
    }
}

fn holds_text(ty: Type<'_>) -> bool {
    match ty.kind() {
        TypeKind::Array { element, .. } => holds_text(element),
        TypeKind::Struct { fields, .. } => fields.into_iter().any(holds_text),
        kind => kind == TypeKind::Int(8),
    }
}

fn copy_text(value: Value<'_>, bytes: &mut [u8]) {
    if let Some(byte) = value.const_u64() {
        bytes[0] = byte as u8;
    }
    for index in 0..value.ty().member_count() {
        let member = value.const_member(index).filter(|member| holds_text(member.ty()));
        if let Some((member, offset)) = member.zip(value.ty().member_offset(index)) {
            copy_text(member, &mut bytes[offset as usize..]);
        }
    }
}
