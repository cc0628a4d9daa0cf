//! The names that Intel's vector function ABI gives the SIMD variants of a function.

use crate::Simd;

/// A variant as IGC calls it: unmasked, with a vector for each parameter, and 8 lanes at least.
///
/// ```
/// let variant = gen_isa::VectorVariant::parse("_ZGVxM4ul4a16v_blend").unwrap();
/// assert_eq!((&*variant.prefix, &*variant.function), ("_ZGVxN8vvv_", "blend"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VectorVariant {
    /// What goes before the function's name to make the variant's symbol.
    pub prefix: String,
    /// The scalar function.
    pub function: String,
    /// The variant's width.
    pub simd: Simd,
}

impl VectorVariant {
    /// Reads a `vector-variant` attribute: `_ZGV`, the ISA, the mask, the width, the parameters,
    /// `_` and the name.
    #[doc(alias = "ParseVectorVariantFunctionString")]
    pub fn parse(symbol: &str) -> Option<Self> {
        let (shape, function) = symbol.strip_prefix("_ZGV")?.split_once('_')?;
        let isa = shape.chars().next().filter(|isa| "xyYzZ".contains(*isa))?;
        let (lanes, mut params) = number(shape[1..].strip_prefix(['M', 'N'])?);
        let simd = Simd::from_lanes(lanes.filter(|lanes| lanes.is_power_of_two())?.max(8))?;
        let mut vectors = String::new();
        while !params.is_empty() {
            params = match params.strip_prefix(['l', 'R', 'U', 'L']) {
                // A linear parameter has a step, which may be negative or in another parameter.
                Some(step) => number(step.strip_prefix(['n', 's']).unwrap_or(step)).1,
                None => params.strip_prefix(['u', 'v'])?,
            };
            params = params.strip_prefix('a').map_or(params, |alignment| number(alignment).1);
            vectors.push('v');
        }
        let prefix = format!("_ZGV{isa}N{}{vectors}_", simd.lanes());
        (!function.is_empty()).then(|| Self { prefix, function: function.to_owned(), simd })
    }
}

/// The number that `text` starts with, and the rest.
fn number(text: &str) -> (Option<u32>, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    (text[..text.len() - rest.len()].parse().ok(), rest)
}
