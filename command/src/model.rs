//! Opening the input: one safetensors file, or a folder with its shards, index and config.

use crate::config::{Config, read_json};
use crate::header::{Header, Metadata};
use crate::input_file::InputFile;
use crate::side_files::{self, SideFiles};
use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

pub const CONFIG_NAME: &str = "config.json";
const INDEX_ENDING: &str = ".safetensors.index.json";

pub struct Model {
    pub path: PathBuf,
    pub shards: Vec<Shard>,
    /// The index's file name and its metadata.
    pub index: Option<(PathBuf, Map<String, Value>)>,
    pub config: Option<Config>,
    /// `None` for a lone file.
    pub side_files: Option<SideFiles>,
}

pub struct Shard {
    /// Relative to the model's folder.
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

#[derive(Serialize, Deserialize)]
pub struct Index<ShardName> {
    pub metadata: Option<Map<String, Value>>,
    pub weight_map: BTreeMap<String, ShardName>,
}

impl Tensor {
    pub fn read(&self, bytes: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        assert!(bytes.end <= self.byte_count);
        self.file.read(self.offset + bytes.start as u64, bytes.len(), buffer)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }
}

impl Shard {
    fn open(path: &Path, name: &Path) -> Result<Self> {
        let file = Arc::new(InputFile::open(path)?);
        let (header, data_start) =
            Header::read(&file).with_context(|| format!("{path:?} is not a valid safetensors file"))?;
        let tensors = header.tensors.into_iter().map(|(name, info)| {
            let (start, end) = info.data_offsets;
            let (file, offset) = (Arc::clone(&file), data_start + start as u64);
            Tensor { name, dtype: info.dtype, shape: info.shape, byte_count: end - start, file, offset }
        });
        Ok(Self { name: name.to_owned(), metadata: header.metadata, tensors: tensors.collect(), file })
    }
}

impl Model {
    pub fn open(path: &Path) -> Result<Self> {
        let mut model = Self { path: path.to_owned(), shards: Vec::new(), index: None, config: None, side_files: None };
        if path.is_dir() {
            model.open_folder()?;
        } else {
            ensure!(!has_ending(path, INDEX_ENDING), "{path:?} is the index of a model: give its folder");
            model.shards.push(Shard::open(path, Path::new(""))?);
        }
        let mut names = BTreeSet::new();
        if let Some(repeated) = model.tensors().find(|tensor| !names.insert(&tensor.name)) {
            bail!("{path:?} has two tensors named {:?}", repeated.name);
        }
        Ok(model)
    }

    fn open_folder(&mut self) -> Result<()> {
        let names = side_files::list(&self.path)?;
        let weights =
            find_weights_file(&names).with_context(|| format!("cannot convert the folder {:?}", self.path))?;
        if has_ending(weights, INDEX_ENDING) {
            self.open_shards(weights)?;
        } else {
            self.shards.push(Shard::open(&self.path.join(weights), weights)?);
        }
        if names.contains(Path::new(CONFIG_NAME)) {
            self.config = Some(read_json(&InputFile::open(&self.path.join(CONFIG_NAME))?)?);
        }
        let shards = self.shards.iter().map(|shard| shard.name.as_path());
        let rewritten = shards.chain([weights, Path::new(CONFIG_NAME)]).collect();
        self.side_files = Some(SideFiles::open(&self.path, &rewritten)?);
        Ok(())
    }

    fn open_shards(&mut self, index_name: &Path) -> Result<()> {
        let index_path = self.path.join(index_name);
        let index: Index<PathBuf> = read_json(&InputFile::open(&index_path)?)?;
        ensure!(!index.weight_map.is_empty(), "the index {index_path:?} lists no tensors");
        let mut contents = BTreeMap::<PathBuf, Vec<String>>::new();
        for (tensor, shard) in index.weight_map {
            let parts = shard.components().filter(|&part| part != Component::CurDir);
            let is_inside = parts.clone().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_inside, "the index {index_path:?} points outside the folder, to {shard:?}");
            contents.entry(parts.collect()).or_default().push(tensor);
        }
        for (name, listed) in contents {
            let path = self.path.join(&name);
            ensure!(path.exists(), "the shard {path:?}, which the index lists, is missing");
            let shard = Shard::open(&path, &name)?;
            let held: BTreeSet<_> = shard.tensors.iter().map(|tensor| &tensor.name).collect();
            if let Some(missing) = listed.iter().find(|tensor| !held.contains(tensor)) {
                bail!("tensor {missing:?} is missing from {path:?}, where the index puts it");
            }
            self.shards.push(shard);
        }
        self.index = Some((index_name.to_owned(), index.metadata.unwrap_or_default()));
        Ok(())
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.shards.iter().flat_map(|shard| &shard.tensors)
    }

    pub fn is_folder(&self) -> bool {
        self.side_files.is_some()
    }
}

fn has_ending(name: &Path, ending: &str) -> bool {
    name.to_string_lossy().to_ascii_lowercase().ends_with(ending)
}

/// The file that transformers would load, or else the only one there is.
fn find_weights_file(names: &BTreeSet<PathBuf>) -> Result<&Path> {
    let usual = ["model.safetensors", "model.safetensors.index.json"];
    if let Some(name) = usual.iter().find_map(|name| names.get(Path::new(name))) {
        return Ok(name);
    }
    for ending in [INDEX_ENDING, ".safetensors"] {
        let is_candidate = |name: &&PathBuf| has_ending(name, ending) && !name.to_string_lossy().starts_with('.');
        match names.iter().filter(is_candidate).collect::<Vec<_>>()[..] {
            [] => {}
            [first, ..] if first.to_string_lossy().contains("-of-") => {
                bail!("it has the shard {first:?}, but the index {} is missing", usual[1])
            }
            [only] => return Ok(only),
            [first, second, ..] => {
                bail!("both {first:?} and {second:?} could be the model, which is usually {}", usual[0])
            }
        }
    }
    bail!("it has no safetensors file")
}
