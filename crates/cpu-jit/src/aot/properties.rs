//! What the launch description of an object records for its launcher.

use ir_core::abi::LaunchDescription;
use serde_json::{Value, json};
use spmd_vectorize::{Assumptions, Vectorized};

use super::header::identifier;
use crate::Isa;

/// What was compiled.
pub(super) struct Properties {
    /// The most capable first.
    pub(super) variants: Vec<Variant>,
    pub(super) assume: Assumptions,
    pub(super) observes_groups: bool,
}

impl Properties {
    pub(super) fn record(&self, description: &mut LaunchDescription) {
        let variants = self.variants.iter().map(|variant| {
            let Variant { isa, entry, lanes, fixed_bytes, chunk_bytes } = variant;
            json!({
                "isa": isa.name(), "entry": entry, "lanes": lanes,
                "fixed_bytes": fixed_bytes, "chunk_bytes": chunk_bytes,
            })
        });
        let Assumptions { local_size, row_multiple, small_ids, axes, .. } = self.assume;
        let assumptions = json!({
            "local_size": local_size, "row_multiple": row_multiple, "small_ids": small_ids,
            "axes": axes,
        });
        description.properties.extend([
            ("variants".to_owned(), variants.collect()),
            ("assumptions".to_owned(), assumptions),
            ("observes_groups".to_owned(), self.observes_groups.into()),
        ]);
    }

    pub(super) fn read(description: &LaunchDescription) -> Option<Self> {
        let get = |name: &str| description.properties.get(name);
        let variants = get("variants")?.as_array().filter(|list| !list.is_empty())?;
        let (assumed, mut assume) = (get("assumptions")?, Assumptions::default());
        assume.local_size = serde_json::from_value(assumed["local_size"].clone()).ok()?;
        assume.row_multiple = positive(&assumed["row_multiple"])?;
        assume.small_ids = assumed["small_ids"].as_bool()?;
        assume.axes = assumed["axes"].as_u64()?.try_into().ok()?;
        Some(Self {
            variants: variants.iter().map(Variant::read).collect::<Option<_>>()?,
            assume,
            observes_groups: get("observes_groups")?.as_bool()?,
        })
    }
}

/// The code for one instruction set.
pub(super) struct Variant {
    pub(super) isa: Isa,
    pub(super) entry: String,
    pub(super) lanes: u32,
    /// A worker needs this much memory, and `chunk_bytes` more for each vector's worth of a row.
    pub(super) fixed_bytes: u64,
    pub(super) chunk_bytes: u64,
}

impl Variant {
    pub(super) fn new(isa: Isa, entry: String, vectorized: &Vectorized) -> Self {
        let (lanes, needed) = (vectorized.lanes, |size| vectorized.memory.bytes(size));
        let chunk_bytes = needed([1, 2, 1]) - needed([1, 1, 1]);
        let fixed_bytes = needed([1, 1, 1]) - chunk_bytes;
        Self { isa, entry, lanes, fixed_bytes, chunk_bytes }
    }

    fn read(variant: &Value) -> Option<Self> {
        Some(Self {
            isa: variant["isa"].as_str()?.parse().ok()?,
            entry: variant["entry"].as_str().filter(|&name| identifier(name) == name)?.to_owned(),
            lanes: positive(&variant["lanes"])?,
            fixed_bytes: variant["fixed_bytes"].as_u64()?,
            chunk_bytes: variant["chunk_bytes"].as_u64()?,
        })
    }
}

fn positive(number: &Value) -> Option<u32> {
    number.as_u64().filter(|&number| number > 0)?.try_into().ok()
}
