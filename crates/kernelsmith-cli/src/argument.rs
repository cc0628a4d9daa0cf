//! From `--arg NAME=VALUE` to a launch's arguments.

use std::borrow::Cow;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kernelsmith::abi::{
    DataType, Device as _, Param, ParamKind, RawBuffer, Sampler, ScalarType, Signature,
};
use kernelsmith::{Arg, Device};

use crate::array::Array;
use crate::image::{self, Image};
use crate::{literal, npy, number};

/// Makes one argument for each parameter from the `(NAME, VALUE)` pairs, and checks them.
pub(crate) fn bind(
    signature: &Signature,
    given: &[(String, String)],
    device: &Device,
) -> Result<Vec<Argument>> {
    let mut values = vec![None; signature.params.len()];
    for (name, value) in given {
        let index = position(signature, name)?;
        let earlier = values[index].replace(value);
        ensure!(earlier.is_none(), "parameter `{}` is given twice", signature.params[index].name);
    }
    let missing = signature.params.iter().zip(&values).filter(|(_, value)| value.is_none());
    let (missing, forms): (Vec<_>, Vec<_>) = missing
        .map(|(Param { name, kind, .. }, _)| {
            (format!("`{kind} {name}`"), format!("--arg {name}={}", usual_form(kind)))
        })
        .unzip();
    ensure!(
        missing.is_empty(),
        "kernel `{}` needs an --arg NAME=VALUE for {}\nhelp: add {}",
        signature.name,
        missing.join(", "),
        forms.join(" ")
    );

    let pairs = signature.params.iter().zip(values.into_iter().flatten());
    let arguments = pairs.map(|(param, value)| Argument::parse(param, value, device));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    signature.check_args(&arguments.iter().map(Argument::as_arg).collect::<Vec<_>>())?;
    Ok(arguments)
}

fn usual_form(kind: &ParamKind) -> &'static str {
    match kind {
        ParamKind::Value(DataType::Scalar(_)) => "NUMBER",
        ParamKind::Value(DataType::Vector(..)) => "NUMBER,NUMBER,...",
        ParamKind::Value(_) => "struct:TYPE=NUMBER,...",
        ParamKind::Buffer { read_only: true, .. } => "FILE.npy",
        ParamKind::Buffer { .. } => "zeros:COUNT",
        ParamKind::Local(_) => "local:BYTES",
        ParamKind::Image(_) => "image:FILE",
        ParamKind::Sampler => "sampler:nearest,clamp",
        _ => "VALUE",
    }
}

/// Finds a parameter by its name, or else by its position.
pub(crate) fn position(signature: &Signature, name: &str) -> Result<usize> {
    let by_position = || name.parse().ok().filter(|&index| index < signature.params.len());
    let found = signature.params.iter().position(|param| param.name == name).or_else(by_position);
    found.ok_or_else(|| anyhow!("there is no parameter `{name}` in `{signature}`"))
}

/// What one parameter is given.
pub(crate) enum Argument {
    Value(Vec<u8>),
    /// A buffer on the device, and what it holds at the start of each launch.
    Buffer(RawBuffer, Array),
    Null,
    Local(u64),
    /// An image's texels on the device, and on the host.
    Image(RawBuffer, Image),
    Sampler(Sampler),
}

impl Argument {
    fn parse(param: &Param, text: &str, device: &Device) -> Result<Self> {
        let context = || format!("parameter `{}`", param.name);
        let array = match (text.split_once(':'), &param.kind) {
            _ if text == "null" => return Ok(Self::Null),
            (Some(("image" | "zeros", _)), ParamKind::Image(ty)) => {
                let source = text.strip_prefix("image:").unwrap_or(text);
                let image = Image::parse(param, ty.dim, source).with_context(context)?;
                let buffer = device.allocate(image.layout.bytes()).with_context(context)?;
                return Ok(Self::Image(buffer, image));
            }
            (Some(("sampler", settings)), _) => {
                return image::sampler(settings).map(Self::Sampler).with_context(context);
            }
            (_, ParamKind::Image(_)) => bail!(param.mismatch(format!("`{text}`, not image:FILE"))),
            (Some(("image", _)), _) => bail!(param.mismatch("an image")),
            (Some(("local", bytes)), _) => {
                let invalid = || param.mismatch(format!("`{text}`, which lacks a count of bytes"));
                return bytes.parse().map(Self::Local).map_err(|_| invalid().into());
            }
            (_, ParamKind::Local(_)) => bail!(param.mismatch(format!("`{text}`, not local:BYTES"))),
            (Some((fill, rest)), kind) if literal::FILLS.contains(&fill) => match kind {
                ParamKind::Buffer { element, .. } => literal::filled(param, fill, rest, element)?,
                _ => bail!(param.mismatch(format!("`{text}`, a buffer"))),
            },
            (
                Some(("struct", fields)),
                ParamKind::Value(ty) | ParamKind::Buffer { element: ty, .. },
            ) if ty.scalar().is_none() => {
                let bytes = literal::structure(fields).map_err(|given| param.mismatch(given))?;
                if ty.size().is_some_and(|size| size != bytes.len() as u64) {
                    let (given, wanted) = (bytes.len(), ty.size().unwrap_or(0));
                    bail!(param.mismatch(format!("a struct of {given} bytes, not {wanted}")));
                }
                Array::of(ScalarType::U8, bytes)
            }
            (Some(("struct", _)), _) => bail!(param.mismatch("a struct")),
            (Some(("bytes", path)), _) => {
                let bytes = read_bytes(path).with_context(|| format!("cannot read {path}"));
                Array::of(ScalarType::U8, bytes.with_context(context)?)
            }
            (_, ParamKind::Value(ty)) if number::is_list(text) || !looks_like_file(text) => {
                let bytes = numbers(text, ty).map_err(|given| param.mismatch(given))?;
                return Ok(Self::Value(bytes));
            }
            (Some(_), ParamKind::Buffer { .. }) if !looks_like_file(text) => {
                let forms = literal::FILLS.map(|fill| format!("{fill}:")).join(", ");
                bail!(param.mismatch(format!("`{text}`, which is no file, and none of {forms}")))
            }
            (_, ParamKind::Value(ty) | ParamKind::Buffer { element: ty, .. })
                if !number::is_list(text) =>
            {
                let array = npy::read(Path::new(text)).with_context(context)?;
                check_array(param, ty, &array, text)?;
                array
            }
            (_, ParamKind::Buffer { .. }) => {
                let given = describe_numbers(text);
                bail!(param.mismatch(format!("{given}; for a buffer, write list:{text}")))
            }
            _ if number::is_list(text) => bail!(param.mismatch(describe_numbers(text))),
            _ => bail!(param.mismatch(format!("`{text}`"))),
        };
        if matches!(param.kind, ParamKind::Value(_)) {
            return Ok(Self::Value(array.data));
        }
        Ok(Self::Buffer(device.allocate(array.data.len() as u64).with_context(context)?, array))
    }

    pub(crate) fn as_arg(&self) -> Arg<'_> {
        match self {
            Self::Value(bytes) => Arg::Value { bytes: bytes.clone(), data_type: None },
            Self::Buffer(buffer, _) => buffer.into(),
            Self::Null => Arg::Null,
            Self::Local(bytes) => Arg::Local(*bytes),
            Self::Image(buffer, image) => image.layout.view(buffer),
            Self::Sampler(sampler) => Arg::Sampler(*sampler),
        }
    }

    /// Gives a buffer its starting contents.
    pub(crate) fn upload(&self) -> Result<()> {
        let (Self::Buffer(buffer, array) | Self::Image(buffer, Image { texels: array, .. })) = self
        else {
            return Ok(());
        };
        Ok(buffer.write(&array.data)?)
    }

    pub(crate) fn has_result(&self) -> bool {
        matches!(self, Self::Buffer(..) | Self::Image(..))
    }

    /// What the launch left in a buffer or an image, as it came in or else `as_picture`. This
    /// takes the place of its starting contents.
    pub(crate) fn download(&mut self, as_picture: bool) -> Result<Cow<'_, Array>> {
        match self {
            Self::Buffer(buffer, array) => {
                buffer.read(&mut array.data)?;
                Ok(Cow::Borrowed(array))
            }
            Self::Image(buffer, image) => {
                buffer.read(&mut image.texels.data)?;
                Ok(Cow::Owned(if as_picture { image.to_picture() } else { image.to_array() }))
            }
            _ => bail!("only a buffer or an image has a result"),
        }
    }
}

fn read_bytes(path: &str) -> Result<Vec<u8>> {
    let is_device = fs::metadata(path)?.file_type().is_char_device();
    ensure!(!is_device, "it is a device, and may have no end; try zeros:COUNT or random:COUNT");
    Ok(fs::read(path)?)
}

fn looks_like_file(text: &str) -> bool {
    text.ends_with(".npy") || Path::new(text).exists()
}

fn describe_numbers(text: &str) -> String {
    match text.split(',').count() {
        1 => format!("the number {text}"),
        count => format!("a vector of {count} numbers"),
    }
}

/// The bytes of a scalar or a vector, or a noun phrase for what `text` is instead.
fn numbers(text: &str, ty: &DataType) -> Result<Vec<u8>, String> {
    let (scalar, lanes) = match *ty {
        DataType::Scalar(scalar) => (scalar, 1),
        DataType::Vector(scalar, lanes) => (scalar, lanes.into()),
        _ => {
            return Err(format!("`{text}`, not struct:TYPE=NUMBER,..., a .npy file or bytes:FILE"));
        }
    };
    let items: Vec<_> = text.split(',').collect();
    // As in OpenCL's own API, a vector of three may come as one of four.
    if number::is_list(text) && items.len() != lanes && (lanes, items.len()) != (3, 4) {
        return Err(describe_numbers(text));
    }
    let bytes = items.into_iter().map(|item| number::parse(item, scalar));
    Ok(bytes.collect::<Result<Vec<_>, _>>()?.concat())
}

fn check_array(param: &Param, ty: &DataType, array: &Array, path: &str) -> Result<()> {
    let Some(scalar) = ty.scalar() else { return Ok(()) };
    let (dtype, wanted) = (&array.dtype, npy::Dtype::from(scalar));
    if dtype.scalar() != Some(scalar) && !(dtype.is_bool() && scalar.size() == 1) {
        bail!(param.mismatch(format!("{path}, an array of {dtype} rather than {wanted}")));
    }
    if matches!(param.kind, ParamKind::Buffer { .. })
        && matches!(ty, DataType::Vector(_, 3))
        && matches!(array.shape[..], [_, .., 3])
    {
        let given = format!("{path}, with rows of 3; a `{ty}` takes the room of 4, so pad them");
        bail!(param.mismatch(given));
    }
    Ok(())
}
