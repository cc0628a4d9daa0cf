//! The table of BLAS and LAPACK routines, and the four ways of calling them.

use ir_core::analysis::Address;
use ir_core::{Inst, InstKind, Type, Value};

use super::{Library, Operand};
use crate::analysis::Kind;
use crate::known::Callee;

/// An argument that chooses between two things. Each is named after what it means if it holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flag {
    RowMajor,
    Left,
    Lower,
    /// Like [`Lower`](Self::Lower), or else any other letter for the whole matrix.
    Part,
    Transposed,
    TransposedB,
    Unit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Size {
    M,
    N,
    K,
}

/// The length of a vector, or of one side of a matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extent {
    Is(Size),
    /// The first size if the flag holds, and the second if not.
    If(Flag, Size, Size),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Shape {
    Vector(Extent),
    Matrix(Extent, Extent),
    /// The half of a square matrix that the routine's flags select.
    Triangle(Extent),
    /// Such a half without gaps.
    Packed(Extent),
}

/// An array's part in `Out = alpha × f(P, Q) + beta × Out`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    P,
    Q,
    Out,
    /// The last input, which the result replaces.
    InPlace,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Param {
    Handle,
    Flag(Flag),
    Size(Size),
    Alpha,
    Beta,
    Array(Role, Shape),
    /// The increment or the leading dimension of the array before it.
    Stride,
    /// Where cuBLAS puts a reduction's result.
    Result,
    /// Where LAPACK puts its status.
    Info,
}

/// The function `f` that a routine computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operation {
    Dot,
    Norm,
    AbsoluteSum,
    /// `P`, which replaces the output.
    Copy,
    /// `P`, which is added to the output.
    Add,
    Scale,
    General,
    Outer,
    Symmetric,
    Square,
    /// `P Qᵀ + Q Pᵀ`
    RankTwo,
    Triangular,
    Solve,
    Cholesky,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Routine {
    pub(crate) name: &'static str,
    pub(crate) operation: Operation,
    /// As in Fortran, without strides.
    params: &'static [Param],
}

#[rustfmt::skip]
const ROUTINES: &[Routine] = {
    use Extent::{If, Is};
    use Operation::*;
    use Param::{Alpha, Array, Beta, Info};
    use Role::*;
    use Shape::*;
    const M: Param = Param::Size(Size::M);
    const N: Param = Param::Size(Size::N);
    const K: Param = Param::Size(Size::K);
    const SIDE: Param = Param::Flag(Flag::Left);
    const UPLO: Param = Param::Flag(Flag::Lower);
    const TRANS: Param = Param::Flag(Flag::Transposed);
    const DIAG: Param = Param::Flag(Flag::Unit);
    /// A matrix that is `rows` by `columns` once the flag has transposed it.
    const fn op(flag: Flag, rows: Size, columns: Size) -> Shape {
        Matrix(If(flag, columns, rows), If(flag, rows, columns))
    }
    const fn routine(name: &'static str, operation: Operation, params: &'static [Param]) -> Routine {
        Routine { name, operation, params }
    }
    const X: Shape = Vector(Is(Size::N));
    const M_BY_N: Shape = Matrix(Is(Size::M), Is(Size::N));
    const N_BY_K: Shape = op(Flag::Transposed, Size::N, Size::K);
    const HALF: Shape = Triangle(Is(Size::N));
    const SIDED: Shape = Triangle(If(Flag::Left, Size::M, Size::N));
    const WITH_VECTOR: &[Param] = &[UPLO, TRANS, DIAG, N, Array(P, HALF), Array(InPlace, X)];
    const WITH_MATRIX: &[Param] = &[SIDE, UPLO, TRANS, DIAG, M, N, Alpha, Array(P, SIDED), Array(InPlace, M_BY_N)];
    &[
        routine("dot", Dot, &[N, Array(P, X), Array(Q, X)]),
        routine("nrm2", Norm, &[N, Array(P, X)]),
        routine("asum", AbsoluteSum, &[N, Array(P, X)]),
        routine("axpy", Add, &[N, Alpha, Array(P, X), Array(Out, X)]),
        routine("scal", Scale, &[N, Beta, Array(Out, X)]),
        routine("copy", Copy, &[N, Array(P, X), Array(Out, X)]),
        routine("gemv", General, &[
            TRANS, M, N, Alpha, Array(P, M_BY_N), Array(Q, Vector(If(Flag::Transposed, Size::M, Size::N))),
            Beta, Array(Out, Vector(If(Flag::Transposed, Size::N, Size::M))),
        ]),
        routine("ger", Outer, &[M, N, Alpha, Array(P, Vector(Is(Size::M))), Array(Q, X), Array(Out, M_BY_N)]),
        routine("symv", Symmetric, &[UPLO, N, Alpha, Array(P, HALF), Array(Q, X), Beta, Array(Out, X)]),
        routine("spmv", Symmetric, &[UPLO, N, Alpha, Array(P, Packed(Is(Size::N))), Array(Q, X), Beta, Array(Out, X)]),
        routine("syr2", RankTwo, &[UPLO, N, Alpha, Array(P, X), Array(Q, X), Array(Out, HALF)]),
        routine("spr2", RankTwo, &[UPLO, N, Alpha, Array(P, X), Array(Q, X), Array(Out, Packed(Is(Size::N)))]),
        routine("trmv", Triangular, WITH_VECTOR),
        routine("trsv", Solve, WITH_VECTOR),
        routine("gemm", General, &[
            TRANS, Param::Flag(Flag::TransposedB), M, N, K, Alpha, Array(P, op(Flag::Transposed, Size::M, Size::K)),
            Array(Q, op(Flag::TransposedB, Size::K, Size::N)), Beta, Array(Out, M_BY_N),
        ]),
        routine("symm", Symmetric, &[SIDE, UPLO, M, N, Alpha, Array(P, SIDED), Array(Q, M_BY_N), Beta, Array(Out, M_BY_N)]),
        routine("syrk", Square, &[UPLO, TRANS, N, K, Alpha, Array(P, N_BY_K), Beta, Array(Out, HALF)]),
        routine("syr2k", RankTwo, &[UPLO, TRANS, N, K, Alpha, Array(P, N_BY_K), Array(Q, N_BY_K), Beta, Array(Out, HALF)]),
        routine("trmm", Triangular, WITH_MATRIX),
        routine("trsm", Solve, WITH_MATRIX),
        routine("lacpy", Copy, &[Param::Flag(Flag::Part), M, N, Array(P, M_BY_N), Array(Out, M_BY_N)]),
        routine("potrf", Cholesky, &[UPLO, N, Array(InPlace, HALF), Info]),
    ]
};

/// How a routine's name is formed and its arguments are passed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Convention {
    /// Everything by reference, with letters for flags and their lengths at the end.
    Fortran,
    /// A layout first, everything by value, and enumerators for flags.
    Cblas,
    /// Like CBLAS, with letters for flags. It returns the status.
    Lapacke,
    /// A handle first, floats by reference, and arrays in device memory.
    Cublas,
}

/// A call of one of the routines.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "BlasInfo")]
pub(crate) struct Call {
    pub(crate) routine: &'static Routine,
    pub(crate) convention: Convention,
    /// The size of a float.
    pub(crate) bytes: u8,
    pub(crate) suffix: &'static str,
}

pub(super) fn recognise<'m>(call: Inst<'m>, name: &str) -> Option<Callee<'m>> {
    // The place of the largest element is a step function.
    let search = name.trim_start_matches("cblas_").trim_end_matches(['_', '6', '4']);
    if ["isamax", "idamax", "isamin", "idamin"].contains(&search) {
        return Some(Callee::Observes);
    }
    let known = Call::named(name).filter(|known| known.fits(call))?;
    Some(Callee::Library(Library::Blas(known)))
}

impl Call {
    /// The routine, precision and convention that a symbol's name stands for.
    #[doc(alias = "extractBLAS")]
    pub(crate) fn named(name: &str) -> Option<Self> {
        use Convention::*;
        let forms: [(_, _, _, &[&'static str]); 4] = [
            (Cblas, "cblas_", ["s", "d"], &["", "64_", "_64"]),
            (Lapacke, "LAPACKE_", ["s", "d"], &["", "64_", "_64"]),
            (Cublas, "cublas", ["S", "D"], &["_v2", "_v2_64", "", "_64"]),
            (Fortran, "", ["s", "d"], &["_", "_64_", "64_", "_64", "__", ""]),
        ];
        let (convention, prefix, letters, suffixes) =
            forms.into_iter().find(|form| name.starts_with(form.1))?;
        let (letter, rest) = name[prefix.len()..].split_at_checked(1)?;
        let bytes = 4 << letters.iter().position(|own| *own == letter)?;
        let routine = ROUTINES
            .iter()
            .filter(|routine| rest.starts_with(routine.name))
            .max_by_key(|routine| routine.name.len())?;
        let rest = &rest[routine.name.len()..];
        let rest = rest.strip_prefix("_work").filter(|_| convention == Lapacke).unwrap_or(rest);
        let suffix = suffixes.iter().find(|suffix| **suffix == rest)?;
        let is_lapack = matches!(routine.name, "lacpy" | "potrf");
        (convention == Fortran || is_lapack == (convention == Lapacke)).then_some(Self {
            routine,
            convention,
            bytes,
            suffix,
        })
    }

    /// The name of another routine of the same library and precision.
    pub(crate) fn sibling(self, routine: &str) -> String {
        let (prefix, letters) = match self.convention {
            Convention::Fortran => ("", ["s", "d"]),
            Convention::Cblas | Convention::Lapacke => ("cblas_", ["s", "d"]),
            Convention::Cublas => ("cublas", ["S", "D"]),
        };
        format!("{prefix}{}{routine}{}", letters[usize::from(self.bytes == 8)], self.suffix)
    }

    pub(crate) fn is_reduction(self) -> bool {
        matches!(self.routine.operation, Operation::Dot | Operation::Norm | Operation::AbsoluteSum)
    }

    /// The meaning of each argument.
    pub(crate) fn params(self) -> Vec<Param> {
        let (own, on_device) = (self.routine.params, self.convention == Convention::Cublas);
        let mut params = Vec::from_iter(match self.convention {
            Convention::Cublas => Some(Param::Handle),
            Convention::Fortran => None,
            _ => matches!(own[0], Param::Flag(_) | Param::Size(Size::M))
                .then_some(Param::Flag(Flag::RowMajor)),
        });
        for &param in own {
            match param {
                Param::Array(_, Shape::Packed(_)) => params.push(param),
                // cuBLAS's `trmm` alone has a separate output.
                Param::Array(Role::InPlace, shape) if on_device && self.routine.name == "trmm" => {
                    let [input, output] =
                        [Role::Q, Role::Out].map(|role| Param::Array(role, shape));
                    params.extend([input, Param::Stride, output, Param::Stride]);
                }
                Param::Array(..) => params.extend([param, Param::Stride]),
                Param::Info if self.convention != Convention::Fortran => {}
                _ => params.push(param),
            }
        }
        params.extend((on_device && self.is_reduction()).then_some(Param::Result));
        params
    }

    /// Whether an argument is the address of its value.
    pub(crate) fn is_reference(self, param: Param) -> bool {
        match param {
            Param::Handle | Param::Array(..) | Param::Result | Param::Info => false,
            Param::Alpha | Param::Beta if self.convention == Convention::Cublas => true,
            _ => self.convention == Convention::Fortran,
        }
    }

    /// The type of the value of an argument that is [a reference](Self::is_reference).
    ///
    /// Libraries with 64-bit integers may have the usual names. The low half of such an integer is
    /// its value too, short of 2³¹, so that is read unless its variable shows that there is more.
    pub(crate) fn referent<'m>(self, param: Param, pointer: Value<'m>) -> Type<'m> {
        let module = pointer.module();
        let declared = match pointer.operation() {
            Some(InstKind::Alloca { ty, .. }) => Some(ty),
            _ => pointer.as_global().map(|global| global.value_type()),
        };
        match param {
            Param::Alpha | Param::Beta => module.float(8 * u32::from(self.bytes)),
            Param::Flag(_) => module.i8(),
            _ if self.suffix.contains("64") || declared == Some(module.i64()) => module.i64(),
            _ => module.i32(),
        }
    }

    /// Whether the call has the shape that the name promises.
    fn fits(self, call: Inst<'_>) -> bool {
        let (params, args) = (self.params(), call.args());
        let float = call.module().float(8 * u32::from(self.bytes));
        let is_int = |ty: Type<'_>| ty.is_int() && !ty.is_vector();
        let fits = |(&param, arg): (&Param, &Value<'_>)| match param {
            Param::Alpha | Param::Beta if !self.is_reference(param) => arg.ty() == float,
            Param::Flag(_) | Param::Size(_) | Param::Stride if !self.is_reference(param) => {
                is_int(arg.ty())
            }
            _ => arg.ty() == call.module().ptr(),
        };
        let result_fits = match self.convention {
            Convention::Cublas | Convention::Lapacke => is_int(call.ty()),
            _ if self.is_reduction() => call.ty() == float,
            _ => call.ty().is_void() || is_int(call.ty()),
        };
        let is_length =
            |arg: &Value<'_>| self.convention == Convention::Fortran && is_int(arg.ty());
        args.get(params.len()..).is_some_and(|rest| rest.iter().all(is_length))
            && params.iter().zip(&args).all(fits)
            && result_fits
    }

    /// Whether the result is added to what the output held, perhaps times `beta`.
    pub(crate) fn keeps_output(self) -> bool {
        matches!(self.routine.operation, Operation::Add | Operation::Outer | Operation::RankTwo)
            || self.routine.params.contains(&Param::Beta)
    }

    pub(super) fn operands(self, call: Inst<'_>) -> Vec<Operand<'_>> {
        let float = Kind::Float(self.bytes);
        let mut operands = Vec::new();
        for (position, (param, pointer)) in self.params().into_iter().zip(call.args()).enumerate() {
            let size = || Some(self.referent(param, pointer).size());
            let (kind, size, reads, writes) = match param {
                Param::Array(Role::P | Role::Q, _) => (float, None, true, false),
                Param::Array(Role::Out, _) => (float, None, self.keeps_output(), true),
                Param::Array(Role::InPlace, _) => (float, None, true, true),
                Param::Result => (float, Some(self.bytes.into()), false, true),
                Param::Info => (Kind::Integer, Some(4), false, true),
                _ if !self.is_reference(param) => continue,
                Param::Alpha | Param::Beta => (float, size(), true, false),
                _ if Address::of(pointer).base.is_constant() => continue,
                _ => (Kind::Integer, size(), true, false),
            };
            operands.push(Operand { position, pointer, kind, size, reads, writes });
        }
        operands
    }
}
