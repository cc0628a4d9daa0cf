//! Turns a direction into a place on a cube map's face.
//!
//! The hardware picks the face of the major axis `m`, and gives the two other coordinates `sc` and
//! `tc`, and `2m`. The sampler wants `s = sc / |2m| + 1.5`, which lies between 1 and 2, and likewise
//! `t`. A derivative of the direction is projected onto the same face, and the quotient rule gives
//! `ds = (dsc - 2 (s - 1.5) d|m|) / |2m|`.

use ir_core::Value;

use super::{AmdBuilder, Gradients};

/// What sampling a cube map takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CubeCoords<'m> {
    /// `s` and `t`, each from 1 to 2, and the face plus eight times the layer.
    pub coords: [Value<'m>; 3],
    /// The derivatives of `s` and `t`, if the direction came with its own.
    pub gradients: Option<Gradients<'m>>,
}

impl<'m> AmdBuilder<'m> {
    /// The coordinates of a `direction` on a cube map, or on a `layer` of an array of them, which
    /// is rounded to the nearest one that is not negative. All values are floats.
    #[doc(alias = "ac_prepare_cube_coords")]
    #[track_caller]
    pub fn cube_coords(
        &self,
        direction: [Value<'m>; 3],
        layer: Option<Value<'m>>,
        gradients: Option<&Gradients<'m>>,
    ) -> CubeCoords<'m> {
        let float = self.module().f32();
        let slopes = gradients.map_or(Vec::new(), |it| [&it.along_x[..], &it.along_y].concat());
        let is_whole = gradients.is_none_or(|it| it.along_x.len() == 3 && it.along_y.len() == 3);
        let given = [&direction[..], layer.as_slice(), &slopes].concat();
        if !self.require(is_whole, "a direction has three derivatives along each axis")
            || !self.require_type(&given, float, "a cube's coordinates")
        {
            return CubeCoords { coords: [float.poison(); 3], gradients: None };
        }

        let [face, sc, tc, twice_major] = ["cubeid", "cubesc", "cubetc", "cubema"]
            .map(|name| self.amdgcn(name, &[], float, &direction));
        let scale = self.fast_div(1.0, self.abs(twice_major));
        let centred = [sc, tc].map(|coordinate| self.mul(coordinate, scale));
        let project = |slope: &[Value<'m>]| {
            let (on_face, of_major) = self.onto_face(face, twice_major, slope);
            let shrink = self.mul(of_major, -2.0);
            let one = |(slope, at)| self.mul(self.mad(at, shrink, slope), scale);
            on_face.into_iter().zip(centred).map(one).collect()
        };
        let gradients = gradients
            .map(|it| Gradients { along_x: project(&it.along_x), along_y: project(&it.along_y) });
        let slice = layer.map_or(face, |layer| {
            self.mad(self.max(self.elementwise("llvm.roundeven", &[layer]), 0.0), 8.0, face)
        });
        let [s, t] = centred.map(|coordinate| self.add(coordinate, 1.5));
        CubeCoords { coords: [s, t, slice], gradients }
    }

    /// A vector's `sc` and `tc` on a face that another vector chose, and its part along the face's
    /// outward normal.
    fn onto_face(
        &self,
        face: Value<'m>,
        twice_major: Value<'m>,
        vector: &[Value<'m>],
    ) -> ([Value<'m>; 2], Value<'m>) {
        let [x, y, z] = [vector[0], vector[1], vector[2]];
        let (is_x, is_z) = (self.lt(face, 2.0), self.ge(face, 4.0));
        let pick = |on_x, on_y, on_z| self.select(is_x, on_x, self.select(is_z, on_z, on_y));
        let is_negative = self.lt(twice_major, 0.0);
        let signed = |value| self.select(is_negative, self.neg(value), value);
        let sc = pick(self.neg(signed(z)), x, signed(x));
        let tc = pick(self.neg(y), signed(z), self.neg(y));
        ([sc, tc], signed(pick(x, y, z)))
    }
}
