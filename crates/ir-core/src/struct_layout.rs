//! Compares a struct type with the Rust struct that host code uses for it.

use std::fmt;

use crate::{Error, Result, Type, TypeKind};

/// Where a struct's fields lie. It prints as a table.
///
/// ```
/// #[repr(C)]
/// struct Hit {
///     inside: u8,
///     distance: f32,
/// }
///
/// let module = ir_core::Module::new("demo");
/// let hit = module.struct_type(&[module.i8(), module.f32()]);
/// hit.validate_layout(&ir_core::layout_of!(Hit { inside, distance }))?;
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StructLayout {
    /// The struct's name.
    pub name: String,
    /// Its size in bytes, with trailing padding.
    pub size: u64,
    /// Its alignment in bytes.
    pub align: u64,
    /// Its fields, in the order that they are declared in.
    pub fields: Vec<FieldLayout>,
}

/// One field of a [`StructLayout`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldLayout {
    /// A Rust field's name, or an IR field's type.
    pub name: String,
    /// The bytes before it.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
}

impl FieldLayout {
    /// The field at `offset` that `access` picks out of an `S`. [`layout_of`](crate::layout_of)
    /// uses it to find the field's type.
    #[doc(hidden)]
    pub fn of<S, F>(name: &str, offset: usize, _access: fn(&S) -> *const F) -> Self {
        Self { name: name.to_owned(), offset: offset as u64, size: size_of::<F>() as u64 }
    }
}

/// The [`StructLayout`] of a Rust struct, given the names of all its fields in order.
#[macro_export]
macro_rules! layout_of {
    ($ty:path { $($field:ident),* $(,)? }) => {
        $crate::StructLayout {
            name: stringify!($ty).to_owned(),
            size: ::core::mem::size_of::<$ty>() as u64,
            align: ::core::mem::align_of::<$ty>() as u64,
            fields: vec![$($crate::FieldLayout::of(
                stringify!($field),
                ::core::mem::offset_of!($ty, $field),
                |whole: &$ty| &raw const whole.$field,
            )),*],
        }
    };
}

impl Type<'_> {
    /// A struct type's layout. It follows the module's data layout, so set the target first.
    #[doc(alias = "dump_struct_data_layout")]
    pub fn struct_layout(self) -> Option<StructLayout> {
        let TypeKind::Struct { fields, .. } = self.kind() else { return None };
        let describe = |(index, field): (u64, Type<'_>)| {
            let offset = self.member_offset(index)?;
            Some(FieldLayout { name: field.to_string(), offset, size: field.size() })
        };
        let fields = (0..).zip(fields).map(describe).collect::<Option<_>>()?;
        let (size, align) = (self.size(), self.align().into());
        Some(StructLayout { name: self.to_string(), size, align, fields })
    }

    /// Checks that compiled code may use a `host` as this struct type: the fields have the same
    /// offsets and sizes, the whole has the same size, and `host` is at least as aligned.
    #[doc(alias = "validate_struct_data_layout")]
    pub fn validate_layout(self, host: &StructLayout) -> Result<()> {
        let Some(ours) = self.struct_layout() else {
            return Err(Error::Invalid(format!("{self} is not a struct with a size")));
        };
        let differs =
            |(a, b): &(&FieldLayout, &FieldLayout)| (a.offset, a.size) != (b.offset, b.size);
        let fault = if let Some((_, field)) = ours.fields.iter().zip(&host.fields).find(differs) {
            format!("the field `{}`", field.name)
        } else if ours.fields.len() != host.fields.len() {
            "the number of fields".to_owned()
        } else if ours.size != host.size {
            "the size".to_owned()
        } else if ours.align > host.align {
            "the alignment".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!("{self} and {} differ in {fault}\n{ours}{host}", host.name)))
    }
}

impl fmt::Display for StructLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {} bytes, aligned to {}", self.name, self.size, self.align)?;
        let mut row = |start: u64, end: u64, name: &str| writeln!(f, "{start:>6}..{end:<6}{name}");
        let mut end = 0;
        for field in &self.fields {
            if field.offset > end {
                row(end, field.offset, "(padding)")?;
            }
            end = field.offset.saturating_add(field.size);
            row(field.offset, end, &field.name)?;
        }
        if self.size > end { row(end, self.size, "(padding)") } else { Ok(()) }
    }
}
