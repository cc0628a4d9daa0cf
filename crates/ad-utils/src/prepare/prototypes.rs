//! The types of the C functions that are rewritten by name. A program may declare a function of
//! its own under such a name, which is then as unknown as any other.

use ir_core::{Inst, Type};

/// Whether `call` has other types than the library's function `name`.
pub(super) fn is_mistyped<'m>(call: Inst<'m>, name: &str) -> bool {
    // The result and then the parameters: a pointer, an integer, a float, two floats or nothing.
    let letters = match name {
        "realloc" => "ppi",
        "posix_memalign" => "ipii",
        "modf" | "modff" | "frexp" | "frexpf" | "lgamma_r" | "lgammaf_r" => "ffp",
        "remquo" | "remquof" => "fffp",
        "sincos" | "sincosf" | "sincosl" => "-fpp",
        "cabs" | "carg" => "fff",
        "cabsf" | "cargf" => "f2",
        _ if name.ends_with("__rust_realloc") => "ppiii",
        _ => return false,
    };
    let types: Vec<_> = [*call].into_iter().chain(call.args()).map(|value| value.ty()).collect();
    let float = types.iter().copied().find(|ty| ty.is_float());
    let fits = |(letter, ty): (char, &Type<'m>)| match letter {
        'p' => ty.is_pointer() && !ty.is_vector(),
        'i' => ty.is_int() && !ty.is_vector(),
        'f' => Some(*ty) == float && !ty.is_vector(),
        '2' => Some(ty.scalar()) == float && ty.lanes() == 2,
        _ => ty.is_void(),
    };
    types.len() != letters.len() || !letters.chars().zip(&types).all(fits)
}
