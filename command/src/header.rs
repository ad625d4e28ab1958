//! The header of a safetensors file. The safetensors crate gives its types, but reads only files that are in memory.

use crate::input_file::InputFile;
use crate::json::MAX_JSON_BYTES;
use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserializer, Serializer};
use std::collections::BTreeMap;
use std::fmt;

const LENGTH_BYTES: usize = size_of::<u64>();
const METADATA_KEY: &str = "__metadata__";

pub type Metadata = BTreeMap<String, String>;

#[derive(Default)]
pub struct Header {
    pub metadata: Metadata,
    /// In the order of their data.
    pub tensors: Vec<(String, TensorInfo)>,
}

/// `None` if the size overflows or is no whole number of bytes.
pub fn byte_count(dtype: Dtype, shape: &[usize]) -> Option<usize> {
    let count = shape.iter().try_fold(1usize, |count, &length| count.checked_mul(length))?;
    count.checked_mul(dtype.bitsize()).filter(|bits| bits % 8 == 0).map(|bits| bits / 8)
}

/// Tells a file of another kind from a damaged one. The format has no magic number, but its header is a JSON object.
fn check_kind(file: &InputFile) -> Result<()> {
    let mut start = Vec::new();
    file.read(0, file.size().min(LENGTH_BYTES as u64 + 1) as usize, &mut start)?;
    let cause = match start[..] {
        [b'G', b'G', b'U', b'F', ..] => "it is a GGUF file",
        [b'P', b'K', 3, 4, _, _, _, _, next] if next != b'{' => "it is a zip archive, as PyTorch's checkpoints are",
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "it is a NumPy array",
        _ if start.starts_with(b"version ") => "it is a Git LFS pointer, so run `git lfs pull`",
        [_, _, _, _, 0, 0, 0, 0, first] if first == b'{' || first.is_ascii_whitespace() => return Ok(()),
        [_, _, _, _, _, _, _, _, _] => "it does not start with a length and a JSON object",
        _ => &format!("it has only {} bytes", start.len()),
    };
    bail!("{:?} is not a safetensors file: {cause}", file.path)
}

impl Header {
    /// Also gives the offset at which the data starts.
    pub fn read(file: &InputFile) -> Result<(Self, u64)> {
        check_kind(file)?;
        Self::parse(file).with_context(|| format!("{:?} is not a valid safetensors file", file.path))
    }

    fn parse(file: &InputFile) -> Result<(Self, u64)> {
        let (size, mut bytes) = (file.size(), Vec::new());
        file.read(0, LENGTH_BYTES, &mut bytes)?;
        let length = u64::from_le_bytes(bytes[..].try_into()?);
        ensure!(length <= MAX_JSON_BYTES, "its header has {length} bytes, and the limit is {MAX_JSON_BYTES}");
        let data_start = LENGTH_BYTES as u64 + length;
        ensure!(data_start <= size, "it is cut short: its header takes {data_start} bytes, but it has {size}");
        file.read(LENGTH_BYTES as u64, length as usize, &mut bytes)?;
        let mut json = serde_json::Deserializer::from_slice(&bytes);
        let parsed = json.deserialize_map(Self::default()).and_then(|header| json.end().map(|()| header));
        let mut header = parsed.context("its header's JSON is invalid")?;
        header.tensors.sort_by_key(|(_, info)| info.data_offsets);
        header.check_layout(size - data_start)?;
        Ok((header, data_start))
    }

    fn check_layout(&self, data_bytes: u64) -> Result<()> {
        let mut covered = 0;
        for (name, TensorInfo { dtype, shape, data_offsets: (start, end) }) in &self.tensors {
            let bytes = byte_count(*dtype, shape).with_context(|| {
                format!("the shape {shape:?} of tensor {name:?} is too large, or ends inside a byte")
            })?;
            ensure!(
                end.checked_sub(*start) == Some(bytes),
                "tensor {name:?} has the offsets {start} to {end}, but {dtype} of shape {shape:?} takes {bytes} bytes"
            );
            ensure!(*start >= covered, "the offsets of tensor {name:?} overlap those of another");
            ensure!(*start == covered, "the offsets leave a gap before tensor {name:?}");
            let missing = (*end as u64).saturating_sub(data_bytes);
            ensure!(missing == 0, "it is cut short: tensor {name:?} ends {missing} bytes beyond the end of the file");
            covered = *end;
        }
        let extra = data_bytes - covered as u64;
        ensure!(extra == 0, "it has {extra} bytes after its last tensor");
        Ok(())
    }
}

/// All that comes before a file's data, padded so that the data is aligned. The tensors come one at a time, since a
/// list of them would take several times the memory of the result.
pub fn header_bytes(
    metadata: &Metadata,
    tensors: impl Iterator<Item = Result<(String, TensorInfo)>>,
) -> Result<Vec<u8>> {
    let mut bytes = vec![0; LENGTH_BYTES];
    let mut json = serde_json::Serializer::new(&mut bytes);
    let mut map = json.serialize_map(None)?;
    if !metadata.is_empty() {
        map.serialize_entry(METADATA_KEY, metadata)?;
    }
    for tensor in tensors {
        let (name, info) = tensor?;
        map.serialize_entry(&name, &info)?;
    }
    map.end()?;
    bytes.resize(bytes.len().next_multiple_of(8), b' ');
    let length = (bytes.len() - LENGTH_BYTES) as u64;
    ensure!(length <= MAX_JSON_BYTES, "the header would take {length} bytes, and the limit is {MAX_JSON_BYTES}");
    bytes[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
    Ok(bytes)
}

/// Reads entry by entry, so that an error names its tensor and a repeated name is not lost.
impl<'de> Visitor<'de> for Header {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object with an entry for each tensor")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<Self, Map::Error> {
        while let Some(name) = map.next_key::<String>()? {
            let named = |error| de::Error::custom(format_args!("entry {name:?}: {error}"));
            if name == METADATA_KEY {
                self.metadata.extend(map.next_value::<Option<Metadata>>().map_err(named)?.unwrap_or_default());
            } else {
                let info = map.next_value().map_err(named)?;
                self.tensors.push((name, info));
            }
        }
        Ok(self)
    }
}

/// Whether a key of the metadata is for a hash of the model itself, and not of what it was made from.
pub fn is_own_hash(key: &str) -> bool {
    const HASHES: [&str; 10] =
        ["hash", "checksum", "digest", "sha1", "sha256", "sha512", "md5", "crc32", "blake2", "blake3"];
    // `ss` starts the training settings that kohya's scripts record.
    const OTHERS: [&str; 12] = [
        "ss",
        "base",
        "source",
        "original",
        "parent",
        "dataset",
        "git",
        "commit",
        "vae",
        "config",
        "tokenizer",
        "vocab",
    ];
    let key = key.to_ascii_lowercase().replace("sha-", "sha");
    let mut words = key.split(|character: char| !character.is_ascii_alphanumeric());
    HASHES.iter().any(|hash| key.contains(hash)) && !words.any(|word| OTHERS.contains(&word))
}
