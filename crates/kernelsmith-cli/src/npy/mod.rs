//! NumPy's `.npy` files: versions 1 to 3, either byte order, C or Fortran order, and records.

mod dtype;
mod literal;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub(crate) use self::dtype::Dtype;
use self::literal::Literal;
use crate::array::{Array, byte_count};

const MAGIC: &[u8] = b"\x93NUMPY";
/// Data starts at a multiple of this.
const HEADER_ALIGN: usize = 64;

/// Reads an array, and puts it in little-endian C order.
pub(crate) fn read(path: &Path) -> Result<Array> {
    let array = File::open(path).map_err(Into::into).and_then(read_from);
    array.with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_from(mut file: impl Read) -> Result<Array> {
    let header = Literal::parse(&read_header(&mut file)?).context("its header is malformed")?;
    let field = |key| header.get(key).with_context(|| format!("its header has no '{key}'"));
    let mut dtype = Dtype::from_descr(field("descr")?)?;
    let shape = field("shape")?.as_shape().context("its shape is malformed")?;
    let Literal::Bool(fortran_order) = *field("fortran_order")? else {
        bail!("its 'fortran_order' is neither True nor False");
    };

    let expected = byte_count(&dtype, &shape).context("its shape is too large")?;
    let mut data = read_up_to(&mut file, expected)?;
    let found = data.len();
    ensure!(found == expected, "it is truncated: expected {expected} bytes of data, found {found}");
    dtype.make_little_endian(&mut data);
    if fortran_order {
        data = to_c_order(&data, &shape, dtype.size());
    }
    Ok(Array { dtype, shape, data })
}

fn read_header(file: &mut impl Read) -> Result<String> {
    let magic = read_up_to(file, MAGIC.len())?;
    ensure!(!magic.is_empty(), "it is empty");
    ensure!(!magic.starts_with(b"PK"), "it is a .npz archive; save one array with numpy.save");
    ensure!(MAGIC.starts_with(&magic), "it is not a .npy file; bytes:FILE passes raw bytes");
    let mut exactly = |count| {
        let bytes = read_up_to(file, count)?;
        ensure!(bytes.len() == count, "it is truncated: it ends inside its header");
        Ok(bytes)
    };
    let version = exactly(2)?[0];
    ensure!((1..=3).contains(&version), "it has format version {version}, not 1, 2 or 3");
    let length = exactly(if version == 1 { 2 } else { 4 })?;
    let text = exactly(length.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte)))?;
    Ok(match version {
        3 => String::from_utf8_lossy(&text).into_owned(),
        _ => text.into_iter().map(char::from).collect(),
    })
}

/// A header may claim any size, so memory grows only as bytes arrive.
fn read_up_to(file: &mut impl Read, count: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let _ = bytes.try_reserve_exact(count);
    file.take(count as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reorders items whose first index varies fastest.
fn to_c_order(data: &[u8], shape: &[usize], item: usize) -> Vec<u8> {
    let mut reordered = Vec::with_capacity(data.len());
    let mut index = vec![0; shape.len()];
    while reordered.len() < data.len() {
        let at = index.iter().zip(shape).rfold(0, |at, (index, len)| at * len + index);
        reordered.extend_from_slice(&data[at * item..][..item]);
        for (index, &len) in index.iter_mut().zip(shape).rev() {
            *index = (*index + 1) % len;
            if *index != 0 {
                break;
            }
        }
    }
    reordered
}

/// Writes an array in the oldest version of the format that can hold its header.
pub(crate) fn write(file: &mut dyn Write, array: &Array) -> Result<()> {
    let (descr, shape) = (array.dtype.to_descr(), Literal::from_shape(&array.shape));
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}");
    let is_small = text.is_ascii() && text.len() + HEADER_ALIGN < usize::from(u16::MAX);
    let (version, length_bytes) = if is_small { (1, 2) } else { (3, 4) };
    let start = MAGIC.len() + 2 + length_bytes;
    let length = (start + text.len() + 1).next_multiple_of(HEADER_ALIGN) - start;
    let padding = " ".repeat(length - text.len() - 1);
    let header = [MAGIC, &[version, 0], &length.to_le_bytes()[..length_bytes]].concat();
    file.write_all(&header)?;
    writeln!(file, "{text}{padding}")?;
    Ok(file.write_all(&array.data)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
        let length = &header.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
        [MAGIC, &[version, 0], length, header.as_bytes(), data].concat()
    }

    fn plain(descr: &str, order: &str, shape: &str, data: &[u8]) -> Result<Array> {
        let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}}}");
        read_from(&file(1, &header, data)[..])
    }

    #[test]
    fn fortran_order_becomes_c_order() {
        let data: Vec<u8> = (0..12).collect();
        let array = plain("'|u1'", "True", "(2, 3, 2)", &data).unwrap();
        assert_eq!(array.data, [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]);
    }

    #[test]
    fn each_field_of_a_record_is_swapped_by_itself() {
        let descr =
            "[('a', '>i2', (2,)), ('', '|V1'), (('title', 'b'), [('c', '>c8'), ('d', '<u2')])]";
        let data: Vec<u8> = (0..15).collect();
        let array = plain(descr, "False", "()", &data).unwrap();
        assert_eq!(array.data, [1, 0, 3, 2, 4, 8, 7, 6, 5, 12, 11, 10, 9, 13, 14]);

        let mut written = Vec::new();
        write(&mut written, &array).unwrap();
        assert_eq!((written.len() - 15) % HEADER_ALIGN, 0);
        assert_eq!(read_from(&written[..]).unwrap(), array);
    }

    #[test]
    fn all_versions_and_spellings_agree() {
        let expected = plain("'<i2'", "False", "(2,)", &[1, 0, 2, 0]).unwrap();
        let header = "{\"shape\": (2L,), u'fortran_order': True, 'descr': '=i2', }  \n";
        for version in 1..=3 {
            assert_eq!(read_from(&file(version, header, &[1, 0, 2, 0])[..]).unwrap(), expected);
        }
    }

    #[test]
    fn damaged_files_are_refused() {
        let header = "{'descr': [('a', '>f4', (2,))], 'fortran_order': True, 'shape': (2, 1)}";
        let good = file(2, header, &[0; 16]);
        assert!(read_from(&good[..]).is_ok());
        for end in 0..good.len() {
            assert!(read_from(&good[..end]).is_err(), "{end} bytes were accepted");
        }
        for (at, byte) in (0..good.len()).flat_map(|at| b"09(,'[\\\xff".map(|byte| (at, byte))) {
            let mut changed = good.clone();
            changed[at] = byte;
            if let Ok(array) = read_from(&changed[..]) {
                assert_eq!(byte_count(&array.dtype, &array.shape), Some(array.data.len()));
            }
        }
        let message = |result: Result<Array>| format!("{:#}", result.unwrap_err());
        assert!(message(plain("'|O'", "False", "(1,)", &[])).contains("Python objects"));
        assert!(message(plain("'<f8'", "False", "(4611686018427387904,)", &[])).contains("large"));
        assert!(message(plain("'<f8'", "False", "(1000000000000,)", &[])).contains("truncated"));
        assert!(message(plain(&"[".repeat(9999), "False", "()", &[])).contains("malformed"));
    }
}
