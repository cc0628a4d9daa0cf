use kernel_abi::{Axis, Geometry, Limits, NdRange, RangeValue, Signature};

fn resolve(range: NdRange, required: Option<[u32; 3]>, uniform: bool) -> Result<Geometry, String> {
    let mut signature = Signature::new("k", vec![]);
    (signature.required_group_size, signature.uniform_groups) = (required, uniform);
    range.resolve(&signature, &Limits::default()).map_err(|error| error.to_string())
}

#[test]
fn a_chosen_group_size_divides_the_range() {
    for (global, local) in [
        ([1 << 20, 1, 1], [256, 1, 1]),
        ([1000, 7, 1], [250, 1, 1]),
        ([8, 48, 3], [8, 24, 1]),
        ([10_007, 1, 1], [1, 1, 1]),
    ] {
        assert_eq!(resolve(global.into(), None, true).unwrap().local, local);
    }
    assert_eq!(resolve([32, 32].into(), Some([4, 2, 1]), true).unwrap().local, [4, 2, 1]);
}

#[test]
fn invalid_ranges_say_why() {
    let row = NdRange::from(64);
    for (range, required, why) in [
        (NdRange::from([0; 0]), None, "0 dimensions"),
        (NdRange::from([2; 4]), None, "4 dimensions"),
        (NdRange::from([4, 0]), None, "the global size 4,0 is empty"),
        (NdRange::from([1 << 32; 3]), None, "over the device's limit"),
        (row.with_offset([usize::MAX]), None, "overflow"),
        (row.with_local([8, 1]), None, "its work-group size has 2"),
        (row.with_local([0]), None, "the work-group size 0 is empty"),
        (row.with_local([1 << 32]), None, "over the device's limit of 8192"),
        (row.with_local([24]), None, "24 does not divide the global size 64"),
        (row.with_local([8]), Some([16, 1, 1]), "requires the work-group size 16,1,1, not 8,1,1"),
    ] {
        let error = resolve(range, required, true).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
    assert_eq!(resolve(row.with_local([24]), None, false).unwrap().group_counts(), [3, 1, 1]);
}

#[test]
fn pieces_cover_each_work_item_once() {
    let range = NdRange::from([23, 9, 2]).with_local([4, 2, 3]).with_offset([100, 0, 7]);
    let mut visits = [[[0; 23]; 9]; 2];
    for piece in resolve(range, None, false).unwrap().pieces([2, 3, 1]) {
        assert!(piece.groups <= [2, 3, 1] && piece.groups[1] <= 3);
        let [xs, ys, zs] = Axis::ALL.map(|axis| {
            let first =
                piece.value(RangeValue::FirstId(axis)) - piece.value(RangeValue::Offset(axis));
            let count = piece.groups[axis as usize] * piece.local[axis as usize];
            first as usize..first as usize + count as usize
        });
        let rows = visits[zs].iter_mut().flat_map(|plane| &mut plane[ys.clone()]);
        rows.flat_map(|row| &mut row[xs.clone()]).for_each(|count| *count += 1);
    }
    assert_eq!(visits, [[[1; 23]; 9]; 2]);
}

#[test]
fn a_bare_number_is_one_axis_wherever_a_range_takes_sizes() {
    let row = resolve(NdRange::new(512).with_local(256).with_offset(7), None, true).unwrap();
    assert_eq!((row.dims, row.global), (1, [512, 1, 1]));
    assert_eq!((row.local, row.offset), ([256, 1, 1], [7, 0, 0]));
}
