//! Opening one model: a safetensors file, or the shards, index and config in a folder.

use crate::config::{CONFIG_NAMES, Config};
use crate::header::{Header, Metadata};
use crate::input_file::{Access, InputFile, list};
use crate::json::{Document, Json, MAX_JSON_BYTES};
use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// The files that transformers and diffusers look for.
const USUAL_NAMES: [&str; 4] = [
    "model.safetensors",
    "model.safetensors.index.json",
    "diffusion_pytorch_model.safetensors.index.json",
    "diffusion_pytorch_model.safetensors",
];

/// Paths are relative to the input's folder.
pub struct Model {
    /// Empty but for a part of a pipeline. `None` for a lone file.
    pub folder: Option<PathBuf>,
    pub shards: Vec<Shard>,
    pub index: Option<Index>,
    /// That of a lone file lies beside it, and is read but not written.
    pub config: Option<Config>,
}

pub struct Shard {
    /// As the index has it.
    pub name: PathBuf,
    pub file: Arc<InputFile>,
    pub metadata: Metadata,
    pub tensors: Vec<Tensor>,
}

pub struct Tensor {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub byte_count: usize,
    file: Arc<InputFile>,
    offset: u64,
}

pub struct Index {
    pub name: PathBuf,
    pub access: Access,
    pub metadata: Document,
}

impl Tensor {
    pub fn read(&self, bytes: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        assert!(bytes.end <= self.byte_count);
        self.file.read(self.offset + bytes.start as u64, bytes.len(), buffer)
    }

    pub fn is_all_zeros(&self) -> Result<bool> {
        const PIECE: usize = 1 << 20;
        let mut bytes = Vec::new();
        for start in (0..self.byte_count).step_by(PIECE) {
            self.read(start..self.byte_count.min(start + PIECE), &mut bytes)?;
            if bytes.iter().any(|&byte| byte != 0) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }
}

/// Whether a tensor has the type and rank of a quantised layer's codes.
pub fn could_be_codes(dtype: Dtype, rank: usize) -> bool {
    let is_narrow = dtype.bitsize() <= 8 && dtype != Dtype::BOOL;
    rank >= 2 && (is_narrow || matches!(dtype, Dtype::I32 | Dtype::U32))
}

impl Shard {
    fn open(path: &Path, name: &Path) -> Result<Self> {
        let file = Arc::new(InputFile::open(path)?);
        let (header, data_start) = Header::read(&file)?;
        let mut names = HashSet::new();
        if let Some((repeated, _)) = header.tensors.iter().find(|(name, _)| !names.insert(name)) {
            bail!("{path:?} has two tensors named {repeated:?}");
        }
        let tensors = header.tensors.into_iter().map(|(name, info)| {
            let (start, end) = info.data_offsets;
            let (file, offset) = (Arc::clone(&file), data_start + start as u64);
            Tensor { name, dtype: info.dtype, shape: info.shape, byte_count: end - start, file, offset }
        });
        Ok(Self { name: name.to_owned(), metadata: header.metadata, tensors: tensors.collect(), file })
    }
}

/// The config beside a file, if there is one.
pub fn config_beside(path: &Path) -> Option<PathBuf> {
    let mut names = CONFIG_NAMES;
    // Mistral's own layout has its own config, whatever else is in the folder.
    if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"consolidated")) {
        names.reverse();
    }
    names.map(|name| path.with_file_name(name)).into_iter().find(|config| config.symlink_metadata().is_ok())
}

impl Model {
    pub fn open_file(path: &Path) -> Result<Self> {
        ensure!(!is_index(path), "{path:?} is the index of a model: give its folder");
        let mut model =
            Self { folder: None, shards: vec![Shard::open(path, Path::new(""))?], index: None, config: None };
        model.config = match config_beside(path).map(|config| Config::read(&config)).transpose() {
            // Plain values can be read without it, and it may be another program's.
            Err(_) if !model.may_be_quantized() => None,
            config => config?,
        };
        Ok(model)
    }

    pub fn open_folder(root: &Path, folder: &Path) -> Result<Self> {
        let path = root.join(folder);
        let mut config = config_beside(&path.join(USUAL_NAMES[0])).map(|config| Config::read(&config)).transpose()?;
        let weights = match config.as_ref().and_then(|config| config.string("transformers_weights")) {
            Some(name) => inside_folder(&name).context("the config's transformers_weights points outside the folder"),
            None => find_weights_file(&list(&path)?),
        };
        let weights = weights.with_context(|| format!("cannot convert the folder {path:?}"))?;
        if let Some(own) = weights.file_name().and_then(|name| config_beside(&path.join(name)))
            && config.as_ref().is_some_and(|config| config.path != own)
        {
            config = Some(Config::read(&own)?);
        }
        let mut model = Self { folder: Some(folder.to_owned()), shards: Vec::new(), index: None, config };
        if is_index(&weights) {
            model.open_shards(&path, weights)?;
        } else {
            model.shards.push(Shard::open(&path.join(&weights), &weights)?);
        }
        Ok(model)
    }

    fn open_shards(&mut self, folder: &Path, index_name: PathBuf) -> Result<()> {
        let index_path = folder.join(&index_name);
        let (index, access) = Document::read(&index_path, MAX_JSON_BYTES)?;
        let weight_map = index.root().get("weight_map").filter(|map| map.is_object());
        let weight_map = weight_map.with_context(|| format!("the index {index_path:?} lists no tensors"))?;
        let mut contents = BTreeMap::<PathBuf, Vec<String>>::new();
        for (tensor, shard) in weight_map.members() {
            let name = shard.string().with_context(|| format!("the index {index_path:?} gives {shard} as a shard"))?;
            let name = inside_folder(&name);
            let name =
                name.with_context(|| format!("the index {index_path:?} points outside the folder, to {shard}"))?;
            contents.entry(name).or_default().push(tensor);
        }
        for (name, listed) in contents {
            let path = folder.join(&name);
            ensure!(path.exists(), "the shard {path:?}, which the index lists, is missing");
            let shard = Shard::open(&path, &name)?;
            let held: HashSet<_> = shard.tensors.iter().map(|tensor| &tensor.name).collect();
            if let Some(missing) = listed.iter().find(|tensor| !held.contains(tensor)) {
                bail!("tensor {missing:?} is missing from {path:?}, where the index puts it");
            }
            self.shards.push(shard);
        }
        self.drop_repeated_tensors();
        let metadata = index.root().get("metadata").filter(|metadata| metadata.is_object());
        let metadata = Document::new(metadata.map_or("{}", Json::text).into())?;
        self.index = Some(Index { name: index_name, access, metadata });
        Ok(())
    }

    /// transformers reads the shards in the order of their names, so of two tensors with one name it keeps the later.
    fn drop_repeated_tensors(&mut self) {
        let mut names = HashSet::new();
        let tensors = self.shards.iter().rev().flat_map(|shard| &shard.tensors);
        let is_last: Vec<_> = tensors.map(|tensor| names.insert(&tensor.name)).collect();
        let mut is_last = is_last.into_iter();
        self.shards.iter_mut().rev().for_each(|shard| shard.tensors.retain(|_| is_last.next() == Some(true)));
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.shards.iter().flat_map(|shard| &shard.tensors)
    }

    pub fn may_be_quantized(&self) -> bool {
        let is_part = |tensor: &Tensor| tensor.name.contains("weight_scale");
        self.tensors().any(|tensor| could_be_codes(tensor.dtype, tensor.shape.len()) || is_part(tensor))
    }

    /// The name of the part of a pipeline that it is.
    pub fn part(&self) -> Option<&str> {
        self.folder.as_ref()?.to_str().filter(|folder| !folder.is_empty())
    }

    /// A tensor's name, after that of the part of a pipeline that it is in, as in `vae/conv.weight`.
    pub fn full_name(&self, tensor: &str) -> String {
        self.part().map_or(tensor.into(), |part| format!("{part}/{tensor}"))
    }

    /// The config that goes into the output.
    pub fn own_config(&self) -> Option<&Config> {
        self.config.as_ref().filter(|_| self.folder.is_some())
    }

    /// The name of the index, or else of the only file.
    pub fn weights_name(&self) -> &Path {
        self.index.as_ref().map_or(&self.shards[0].name, |index| &index.name)
    }

    /// Where one of its files is in the input's folder, and so in the output's.
    pub fn place_of(&self, name: &Path) -> PathBuf {
        self.folder.as_deref().unwrap_or(Path::new("")).join(name)
    }

    pub fn config_place(&self) -> Option<PathBuf> {
        Some(self.place_of(self.own_config()?.path.file_name()?.as_ref()))
    }
}

/// `None` if the path could lead out of the folder that it starts from.
pub fn inside_folder(path: &str) -> Option<PathBuf> {
    let parts = Path::new(path).components().filter(|&part| part != Component::CurDir);
    parts.clone().all(|part| matches!(part, Component::Normal(_))).then(|| parts.collect())
}

fn lowercase(name: &Path) -> String {
    name.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// That of a variant is `model.safetensors.index.fp16.json`.
fn is_index(name: &Path) -> bool {
    let name = lowercase(name);
    name.contains(".safetensors.index.") && name.ends_with(".json")
}

pub fn is_safetensors(name: &Path) -> bool {
    let name = lowercase(name);
    name.ends_with(".safetensors") && !name.starts_with('.')
}

/// The file that a loader would take, or else the only one there is.
fn find_weights_file(names: &BTreeSet<PathBuf>) -> Result<PathBuf> {
    if let Some(name) = USUAL_NAMES.iter().find_map(|name| names.get(Path::new(name))) {
        return Ok(name.clone());
    }
    let indexes: Vec<_> = names.iter().filter(|name| is_index(name) && !lowercase(name).starts_with('.')).collect();
    let mut candidates =
        if indexes.is_empty() { names.iter().filter(|name| is_safetensors(name)).collect() } else { indexes };
    let is_variant =
        |name: &&PathBuf| ["model.", "diffusion_pytorch_model."].iter().any(|stem| lowercase(name).starts_with(stem));
    if candidates.iter().any(is_variant) {
        candidates.retain(is_variant);
    } else if let Some(pickled) = names.iter().find(|name| lowercase(name).starts_with("pytorch_model.bin")) {
        bail!("its model is {pickled:?}, which is not safetensors");
    }
    match candidates[..] {
        [] => bail!("it has no safetensors file"),
        [first, ..] if lowercase(first).contains("-of-") => {
            bail!("it has the shard {first:?}, but the index {} is missing", USUAL_NAMES[1])
        }
        [only] => Ok(only.clone()),
        [first, second, ..] => {
            bail!("both {first:?} and {second:?} could be the model, which is usually {}", USUAL_NAMES[0])
        }
    }
}
