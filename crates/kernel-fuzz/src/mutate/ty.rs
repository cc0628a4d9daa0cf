//! Types as text. Unlike `ir_core`'s, they include those that no kernel may have.

use std::fmt;

use ir_core::{Type, TypeKind};

use crate::dice::Dice;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ty {
    Int(u32),
    /// A name, and a number of bits.
    Float(&'static str, u32),
    Pointer(u32),
    Vector(u32, Box<Ty>),
    Array(u32, Box<Ty>),
    Struct {
        fields: Vec<Ty>,
        packed: bool,
    },
}

const FLOATS: [(&str, u32); 3] = [("half", 16), ("float", 32), ("double", 64)];
const RARE_FLOATS: [(&str, u32); 4] =
    [("bfloat", 16), ("x86_fp80", 80), ("fp128", 128), ("ppc_fp128", 128)];

impl Ty {
    pub(super) fn of(ty: Type<'_>) -> Option<Self> {
        let known = match ty.kind() {
            TypeKind::Int(bits) => Self::Int(bits),
            TypeKind::Float(bits) => Self::Float(FLOATS.iter().find(|it| it.1 == bits)?.0, bits),
            TypeKind::Pointer(space) => Self::Pointer(space),
            TypeKind::Vector { element, lanes } => Self::Vector(lanes, Self::of(element)?.into()),
            TypeKind::Array { element, len } => {
                Self::Array(len.try_into().ok()?, Self::of(element)?.into())
            }
            TypeKind::Struct { fields, packed } => Self::Struct {
                fields: fields.into_iter().map(Self::of).collect::<Option<_>>()?,
                packed,
            },
            _ => return None,
        };
        // A struct with a name is another type than its fields spell.
        Some(known).filter(|known| known.to_string() == ty.to_string())
    }

    /// Any type, though more often one whose lanes are of the same family as `like`'s, so that
    /// derivatives and pointers flow through it. Kernels have fewer types than other code.
    pub(super) fn random(dice: &Dice, like: &Self, is_kernel: bool, depth: u32) -> Self {
        let member = || Self::random(dice, like, is_kernel, depth + 1);
        match dice.below(if depth < 2 { 12 } else { 10 }) {
            0..6 => Self::random_scalar(dice, like.lane(), is_kernel),
            6..10 => Self::Vector(
                dice.weighted(&[(4, 1), (8, 2), (6, 3), (6, 4), (3, 5), (2, 8), (1, 17), (1, 32)]),
                Self::random_scalar(dice, like.lane(), is_kernel).into(),
            ),
            10 => Self::Array(dice.pick(&[0, 1, 2, 3, 9]), member().into()),
            _ => Self::Struct {
                fields: (0..dice.below(4)).map(|_| member()).collect(),
                packed: dice.one_in(3),
            },
        }
    }

    fn random_scalar(dice: &Dice, like: &Self, is_kernel: bool) -> Self {
        let any = [(5, &Self::Int(0)), (3, &Self::Float("", 0)), (1, &Self::Pointer(0))];
        let is_rare = dice.one_in(if is_kernel { 100 } else { 6 });
        match if dice.one_in(3) { dice.weighted(&any) } else { like } {
            Self::Float(..) => {
                let (name, bits) = dice.pick(if is_rare { &RARE_FLOATS } else { &FLOATS });
                Self::Float(name, bits)
            }
            Self::Pointer(_) if is_rare => Self::Pointer(dice.pick(&[1, 5, 270])),
            &Self::Pointer(space) if is_kernel => {
                Self::Pointer(dice.pick(&[space, space, 4, 4, 0, 1, 2, 3]))
            }
            Self::Pointer(_) => Self::Pointer(0),
            _ if is_rare => Self::Int(dice.pick(&[256, 1000, 1025])),
            _ if dice.one_in(2) => Self::Int(dice.pick(&[8, 16, 32, 64])),
            _ => Self::Int(dice.pick(&[1, 1, 2, 7, 24, 33, 48, 65, 96, 128, 129])),
        }
    }

    pub(super) fn lane(&self) -> &Self {
        if let Self::Vector(_, lane) = self { lane } else { self }
    }

    pub(super) fn lanes(&self) -> Option<u32> {
        if let Self::Vector(lanes, _) = self { Some(*lanes) } else { None }
    }

    /// This shape, with another type of lane.
    pub(super) fn with_lane(&self, lane: Self) -> Self {
        self.lanes().map_or(lane.clone(), |lanes| Self::Vector(lanes, lane.into()))
    }

    pub(super) fn members(&self) -> Option<Vec<Self>> {
        match self {
            Self::Array(len, element) => Some(vec![(**element).clone(); *len as usize]),
            Self::Struct { fields, .. } => Some(fields.clone()),
            _ => None,
        }
    }

    /// The size of a number, or of a vector of them.
    pub(super) fn bits(&self) -> Option<u32> {
        let (Self::Int(bits) | Self::Float(_, bits)) = self.lane() else { return None };
        Some(bits * self.lanes().unwrap_or(1))
    }

    pub(super) fn constant(&self, dice: &Dice) -> String {
        let list = |types: Vec<Self>| {
            Vec::from_iter(types.iter().map(|ty| format!("{ty} {}", ty.constant(dice)))).join(", ")
        };
        match self {
            _ if dice.one_in(8) => dice.pick(&["zeroinitializer", "undef", "poison"]).to_owned(),
            Self::Int(1) => dice.pick(&["true", "false"]).to_owned(),
            &Self::Int(bits) => {
                let least = -1i128 << (bits - 1).min(127);
                dice.pick(&[1, -1, least, !least, !least & 5, !least & 33]).to_string()
            }
            &Self::Float(name, bits) if dice.one_in(2) || bits > 64 => {
                let number: i64 = dice.pick(&[1, -1, 0x3c00, 0x3f80_0000, 0x7ff << 52]);
                format!(
                    "bitcast (i{bits} {} to {name})",
                    number << (64 - bits.min(64)) >> (64 - bits.min(64))
                )
            }
            Self::Float(..) => dice.pick(&["1.0", "-0.0", "2.5", "0x7FF0000000000000"]).to_owned(),
            Self::Pointer(_) => "null".to_owned(),
            Self::Vector(lanes, lane) => {
                format!("<{}>", list(vec![(**lane).clone(); *lanes as usize]))
            }
            Self::Array(..) => format!("[{}]", list(self.members().unwrap_or_default())),
            Self::Struct { fields, packed: false } => format!("{{ {} }}", list(fields.clone())),
            Self::Struct { fields, packed: true } => format!("<{{ {} }}>", list(fields.clone())),
        }
    }

    /// As in the name of an overloaded operation. It is empty for an aggregate.
    pub(super) fn mangled(&self) -> String {
        match self {
            Self::Int(bits) => format!("i{bits}"),
            Self::Float(_, bits) => format!("f{bits}"),
            Self::Pointer(space) => format!("p{space}"),
            Self::Vector(lanes, lane) => format!("v{lanes}{}", lane.mangled()),
            _ => String::new(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(name, _) => f.write_str(name),
            Self::Pointer(0) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Vector(lanes, lane) => write!(f, "<{lanes} x {lane}>"),
            Self::Array(len, element) => write!(f, "[{len} x {element}]"),
            Self::Struct { fields, packed } => {
                let fields =
                    Vec::from_iter(fields.iter().map(|field| format!(" {field}"))).join(",");
                let gap = if fields.is_empty() { "" } else { " " };
                let (open, close) = if *packed { ("<{", "}>") } else { ("{", "}") };
                write!(f, "{open}{fields}{gap}{close}")
            }
        }
    }
}
