//! The other files of a model's folder: the tokenizer and the like are copied, and stale weights are not.

use crate::config::read_json;
use crate::input_file::InputFile;
use crate::output::Output;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Well above the largest tokenizers.
const MAX_COPIED_BYTES: u64 = 256 << 20;
const WEIGHT_EXTENSIONS: [&str; 24] = [
    "safetensors",
    "bin",
    "pt",
    "pth",
    "ckpt",
    "h5",
    "keras",
    "msgpack",
    "onnx",
    "onnx_data",
    "ort",
    "gguf",
    "ggml",
    "ot",
    "tflite",
    "pb",
    "npz",
    "mlmodel",
    "mlpackage",
    "mlmodelc",
    "nemo",
    "pdparams",
    "engine",
    "llamafile",
];
const CHECKSUM_ENDINGS: [&str; 8] = [".sha1", ".sha256", ".sha512", ".md5", ".chk", ".sig", "sums", "sums.txt"];

/// Each path is relative to the model's folder.
#[derive(Default)]
pub struct SideFiles {
    folders: Vec<PathBuf>,
    files: Vec<(PathBuf, InputFile)>,
    pub not_copied: Vec<PathBuf>,
}

/// A part of a sentence-transformers model. Weights in its folder are not stale.
#[derive(Deserialize)]
struct Module {
    path: PathBuf,
}

/// The names in a folder, in order.
pub fn list(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let names = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name().into())).collect());
    names.with_context(|| format!("cannot list {folder:?}"))
}

impl SideFiles {
    /// Opens all that will be copied. The files in `rewritten` are not side files.
    pub fn open(root: &Path, rewritten: &BTreeSet<&Path>) -> Result<Self> {
        let modules = InputFile::open(&root.join("modules.json")).and_then(|file| read_json::<Vec<Module>>(&file));
        let modules: BTreeSet<_> = modules.into_iter().flatten().map(|module| module.path).collect();
        let (mut found, mut pending) = (Self::default(), vec![PathBuf::new()]);
        while let Some(folder) = pending.pop() {
            let names = list(&root.join(&folder))?;
            let is_root = folder.as_os_str().is_empty();
            let is_module = !is_root && modules.contains(&folder);
            if !is_root && !is_module && names.iter().any(|name| is_weights(name)) {
                found.not_copied.push(folder);
                continue;
            }
            for name in names {
                let (relative, is_hidden) = (folder.join(&name), name.to_string_lossy().starts_with('.'));
                let path = root.join(&relative);
                if rewritten.contains(relative.as_path()) {
                    continue;
                }
                if (is_weights(&name) && !is_module) || is_checksums(&name) {
                    found.not_copied.push(relative);
                    continue;
                }
                let entry = fs::metadata(&path).with_context(|| format!("cannot open {path:?}"))?;
                if entry.is_file() && (is_module || entry.len() <= MAX_COPIED_BYTES) {
                    found.files.push((relative, InputFile::open(&path)?));
                } else if entry.is_dir() && !is_hidden && !path.is_symlink() {
                    pending.push(relative);
                } else {
                    found.not_copied.push(relative);
                }
            }
            found.folders.push(folder);
        }
        found.not_copied.sort();
        Ok(found)
    }

    pub fn copy_to(&self, output: &Output) -> Result<()> {
        const PIECE: u64 = 1 << 18;
        self.folders.iter().try_for_each(|folder| output.create_folder(folder))?;
        let mut buffer = Vec::new();
        for (name, file) in &self.files {
            let copy = output.create_file(name)?;
            for offset in (0..file.size()).step_by(PIECE as usize) {
                file.read(offset, PIECE.min(file.size() - offset) as usize, &mut buffer)?;
                copy.write(offset, &buffer)?;
            }
            file.check_unchanged()?;
            copy.finish()?;
        }
        Ok(())
    }
}

/// Any extension counts, for names such as `pytorch_model.bin.index.json` and `model.ckpt.data-00000-of-00001`.
fn is_weights(name: &Path) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    name.split('.').skip(1).any(|extension| WEIGHT_EXTENSIONS.contains(&extension))
}

fn is_checksums(name: &Path) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    CHECKSUM_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
