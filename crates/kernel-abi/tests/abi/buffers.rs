use kernel_abi::internal::HostMemory;
use kernel_abi::{Buffer, RawBuffer};

fn numbers() -> Buffer<u16> {
    let buffer = RawBuffer::new(HostMemory::zeroed(13).unwrap()).typed();
    buffer.write(&[0, 1, 2, 3, 4, 5]).unwrap();
    buffer
}

#[test]
fn sub_ranges_nest_and_share_memory() {
    let whole = numbers();
    let inner = whole.slice(1..).unwrap().slice(1..=2).unwrap();
    inner.write(&[20, 30]).unwrap();
    assert_eq!(whole.to_vec().unwrap(), [0, 1, 20, 30, 4, 5]);
    assert!(whole.slice(6..).unwrap().is_empty());
}

#[test]
fn nothing_reaches_past_a_sub_range() {
    let whole = numbers();
    let part = whole.slice(2..4).unwrap();
    let error = part.write(&[9; 3]).unwrap_err();
    assert_eq!(error.to_string(), "0..3 does not fit a buffer of length 2");
    assert!(part.read(&mut [0; 3]).is_err());
    assert!(part.slice(3..).is_err() && part.slice(..=usize::MAX).is_err());
    assert!(part.as_raw().slice(1, u64::MAX).is_err());
    assert_eq!(whole.to_vec().unwrap(), [0, 1, 2, 3, 4, 5]);
}
