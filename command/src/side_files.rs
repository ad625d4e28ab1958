//! The other files of a model's folder. All are copied, but for known copies of the weights and what is private.

use crate::input_file::{Access, InputFile, list};
use crate::model::Model;
use crate::names::is_number;
use crate::output::Output;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

/// What exporters name the weights that transformers has as `model`.
const MODEL_STEMS: &str = "model pytorch_model tf_model flax_model rust_model openvino_model consolidated";
const WEIGHT_EXTENSIONS: &str = "safetensors bin pt pth ckpt h5 keras msgpack ot onnx onnx_data tflite npz xml";
/// The other words in the name of a copy, as in `pytorch_model.fp16-00001-of-00002.bin`.
const COPY_WORDS: &str = "of index json data meta fp8 fp16 bf16 fp32";
/// Folders that hold the same model for another runtime.
const EXPORTS: [&str; 4] = ["onnx", "openvino", "coreml", "metal"];
const CHECKSUM_ENDINGS: [&str; 8] = [".sha1", ".sha256", ".sha512", ".md5", ".chk", ".sig", "sums", "sums.txt"];

/// Each path is relative to the root.
pub struct SideFiles {
    root: PathBuf,
    /// Parents come first.
    folders: Vec<(PathBuf, Access)>,
    files: Vec<PathBuf>,
    pub not_copied: Vec<PathBuf>,
}

impl SideFiles {
    pub fn find(root: &Path, models: &[Model]) -> Result<Self> {
        let (mut rewritten, mut stems) = (HashSet::new(), BTreeMap::new());
        for model in models {
            let names = model.shards.iter().map(|shard| shard.name.as_path()).chain([model.weights_name()]);
            rewritten.extend(names.map(|name| model.place_of(name)).chain(model.config_place()));
            let name = lowercase(model.weights_name());
            let stem = name.split('.').next().unwrap_or_default().to_owned();
            stems.insert(model.place_of(Path::new("")), stem.clone());
            if stem == "model" {
                stems.insert(model.place_of(Path::new("original")), stem);
            }
        }
        // A model's own folder is followed wherever it is, as its weights are.
        let own_folders: Vec<_> = models.iter().map(|model| model.place_of(Path::new(""))).collect();
        let homes = own_folders.iter().map(|folder| root.join(folder)).chain([root.to_owned()]);
        let homes = homes.map(fs::canonicalize).collect::<Result<Vec<_>, _>>()?;

        let mut found = Self { root: root.to_owned(), folders: Vec::new(), files: Vec::new(), not_copied: Vec::new() };
        let mut pending = vec![(PathBuf::new(), false)];
        while let Some((folder, is_behind_link)) = pending.pop() {
            let (names, stem) = (list(&root.join(&folder))?, stems.get(&folder));
            let is_converted = |name: &Path| {
                rewritten.contains(&folder.join(name)) || stem.is_some_and(|stem| is_copy(&lowercase(name), stem))
            };
            for name in names.iter().filter(|name| !rewritten.contains(&folder.join(name))) {
                let (relative, text) = (folder.join(name), lowercase(name));
                let path = root.join(&relative);
                // A checksum stays only with a file that stays.
                let summed = Path::new(name.file_stem().unwrap_or_default());
                let is_stale_checksum = (stem.is_some() || folder.as_os_str().is_empty())
                    && CHECKSUM_ENDINGS.iter().any(|ending| text.ends_with(ending))
                    && (summed == name || !names.contains(summed) || is_converted(summed));
                let (is_own, is_link) = (own_folders.contains(&relative), path.is_symlink());
                let is_private = text.starts_with('.') || (is_link && !is_own && !leads_home(&path, &homes));
                if is_private || is_stale_checksum || is_converted(name) {
                    found.not_copied.push(relative);
                } else if path.is_file() {
                    found.files.push(relative);
                } else if path.is_dir() && !(is_link && (is_behind_link || is_loop(&path))) {
                    pending.push((relative, is_behind_link || is_link));
                } else {
                    path.symlink_metadata().with_context(|| format!("cannot open {path:?}"))?;
                    found.not_copied.push(relative);
                }
            }
            let access = Access::from(&fs::metadata(root.join(&folder))?);
            found.folders.push((folder, access));
        }
        found.not_copied.sort();
        Ok(found)
    }

    pub fn create_folders(&self, output: &Output) -> Result<()> {
        self.folders.iter().try_for_each(|(folder, access)| output.create_folder(folder, *access))
    }

    pub fn copy_to(&self, output: &Output) -> Result<()> {
        const PIECE: u64 = 1 << 18;
        let mut buffer = Vec::new();
        for name in &self.files {
            let file = InputFile::open(&self.root.join(name))?;
            let copy = output.create_file(name, file.access())?;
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

fn lowercase(name: &Path) -> String {
    name.to_string_lossy().to_ascii_lowercase()
}

/// GGUF also holds importance matrices, adapters and vocoders, which are no copies of the model.
fn is_gguf_model(name: &str) -> bool {
    name.ends_with(".gguf") && !["imatrix", "lora", "adapter", "vocoder"].iter().any(|word| name.contains(word))
}

/// Whether an entry is known to hold the weights whose files start with `stem`, in another format, type or sharding.
fn is_copy(name: &str, stem: &str) -> bool {
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let stems = match stem {
        "model" if is_gguf_model(name) || EXPORTS.contains(&name) => return true,
        "model" => MODEL_STEMS,
        "diffusion_pytorch_model" => "diffusion_pytorch_model diffusion_flax_model openvino_model",
        _ => stem,
    };
    stems.split(' ').filter_map(|stem| name.strip_prefix(stem)?.strip_prefix(['.', '-'])).any(|rest| {
        let words = || rest.split(['.', '-']);
        let is_extension = |word: &str| is_in(WEIGHT_EXTENSIONS, word);
        words().any(is_extension)
            && words().all(|word| is_extension(word) || is_number(word) || is_in(COPY_WORDS, word))
    })
}

/// Whether a link leads to something that is not hidden in one of the folders, or to a blob in the hub's cache.
fn leads_home(link: &Path, homes: &[PathBuf]) -> bool {
    let Ok(target) = link.canonicalize() else { return false };
    let is_visible = |inside: &Path| inside.iter().all(|part| !part.as_encoded_bytes().starts_with(b"."));
    // Blobs lie beside a repository's snapshots, or beside the repositories that share them.
    let is_of_hub = |name: &PathBuf| name == Path::new("snapshots") || lowercase(name).starts_with("models--");
    let holds_blobs = |folder: &Path| {
        folder.ends_with("blobs") && list(&folder.join("..")).is_ok_and(|names| names.iter().any(is_of_hub))
    };
    homes.iter().any(|home| target.strip_prefix(home).is_ok_and(is_visible))
        || (target.is_file() && target.ancestors().any(holds_blobs))
}

/// Whether a link leads to a folder that holds it.
fn is_loop(link: &Path) -> bool {
    let resolved = link.canonicalize().ok().zip(link.with_file_name(".").canonicalize().ok());
    resolved.is_none_or(|(target, parent)| parent.starts_with(target))
}
