//! What the command is given: a file, a model's folder, or the folder of a diffusers pipeline.

use crate::config::MAX_CONFIG_BYTES;
use crate::input_file::list;
use crate::json::Document;
use crate::model::{Model, is_safetensors};
use crate::side_files::SideFiles;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

const PIPELINE_INDEXES: [&str; 2] = ["model_index.json", "modular_model_index.json"];

pub struct Input {
    /// One, or each part of a pipeline.
    pub models: Vec<Model>,
    /// `None` for a lone file.
    pub side_files: Option<SideFiles>,
    /// The parts of a pipeline that have weights, but not as safetensors.
    pub unconverted_parts: Vec<PathBuf>,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let mut input = Self { models: Vec::new(), side_files: None, unconverted_parts: Vec::new() };
        if !path.is_dir() {
            input.models.push(Model::open_file(path)?);
            return Ok(input);
        }
        match PIPELINE_INDEXES.map(|name| path.join(name)).iter().find(|index| index.exists()) {
            Some(index) => input.open_parts(path, &Document::read(index, MAX_CONFIG_BYTES)?.0)?,
            None => input.models.push(Model::open_folder(path, Path::new(""))?),
        }
        input.side_files = Some(SideFiles::find(path, &input.models)?);
        Ok(input)
    }

    /// A pipeline's index has an array for each part, under the name of its folder.
    fn open_parts(&mut self, root: &Path, index: &Document) -> Result<()> {
        let mut folders = list(root)?;
        for (name, _) in index.root().members().filter(|(_, class)| class.is_array()) {
            let Some(part) = folders.take(Path::new(&name)).filter(|part| root.join(part).is_dir()) else { continue };
            let names = list(&root.join(&part))?;
            if names.iter().any(|name| is_safetensors(name)) {
                self.models.push(Model::open_folder(root, &part)?);
            } else if names.contains(Path::new("config.json")) {
                self.unconverted_parts.push(part);
            }
        }
        ensure!(!self.models.is_empty(), "no part of the pipeline {root:?} has a safetensors file");
        Ok(())
    }

    pub fn check_unchanged(&self) -> Result<()> {
        self.models.iter().flat_map(|model| &model.shards).try_for_each(|shard| shard.file.check_unchanged())
    }

    /// The size of its safetensors files.
    pub fn bytes(&self) -> u64 {
        self.models.iter().flat_map(|model| &model.shards).map(|shard| shard.file.size()).sum()
    }
}
