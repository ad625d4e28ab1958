//! A model's `config.json`, or the `params.json` of Mistral's layout.

use crate::format::Float;
use crate::input_file::Access;
use crate::json::{Document, Json};
use anyhow::{Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub const CONFIG_NAMES: [&str; 2] = ["config.json", "params.json"];
pub const QUANTIZATION_KEY: &str = "quantization_config";
const DTYPE_KEYS: [&str; 2] = ["dtype", "torch_dtype"];
/// The largest configs, which list each layer or label, have a few million.
pub const MAX_CONFIG_BYTES: u64 = 20_000_000;
const MAX_PARTS: usize = 1000;

pub struct Config {
    pub path: PathBuf,
    pub access: Access,
    document: Document,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let (document, access) = Document::read(path, MAX_CONFIG_BYTES)?;
        let config = Self { path: path.to_owned(), access, document };
        ensure!(config.sections().len() <= MAX_PARTS, "{path:?} describes more than {MAX_PARTS} parts of a model");
        Ok(config)
    }

    /// The config itself, and then those of the model's parts, such as `text_config`.
    fn sections(&self) -> Vec<Json<'_>> {
        let (mut sections, mut next) = (vec![self.document.root()], 0);
        while let Some(&section) = sections.get(next).filter(|_| sections.len() <= MAX_PARTS) {
            sections.extend(section.members().filter_map(|(key, value)| is_section(&key, value).then_some(value)));
            next += 1;
        }
        sections
    }

    fn settings(&self) -> impl Iterator<Item = (String, Json<'_>)> {
        self.sections().into_iter().flat_map(Json::members)
    }

    fn values(&self, wanted: &str) -> impl Iterator<Item = Json<'_>> {
        self.sections().into_iter().filter_map(move |section| section.get(wanted))
    }

    pub fn string(&self, key: &str) -> Option<String> {
        self.document.root().get(key)?.string()
    }

    /// What transformers calls the architecture. Other libraries' configs have none.
    pub fn model_type(&self) -> Option<String> {
        self.string("model_type")
    }

    /// The `model_type` of the model and of each of its parts, or diffusers' name for its class.
    pub fn architectures(&self) -> Vec<String> {
        let names = self.string("_class_name").into_iter().chain(self.values("model_type").filter_map(Json::string));
        names.filter(|name| !name.is_empty()).collect()
    }

    /// A class of model that the model's own Python files define.
    pub fn remote_class(&self) -> Option<Json<'_>> {
        let mut classes = self.values("auto_map").flat_map(Json::members);
        classes.find_map(|(loader, class)| loader.starts_with("AutoModel").then_some(class))
    }

    /// The type that the model is loaded in.
    pub fn dtype(&self) -> Option<Float> {
        self.settings().find_map(|(key, value)| named_dtype(&key, value).filter(|float| !float.is_narrow()))
    }

    pub fn quantization(&self) -> Option<Json<'_>> {
        self.settings().find_map(|(key, value)| (is_quantization(&key, value) && !value.is_blank()).then_some(value))
    }

    /// The text of the converted model's config.
    pub fn converted(&self, dtype: Float, quantization: Option<&Value>) -> Result<String> {
        let mut text = String::new();
        // Other libraries pass each key to a constructor, so they get no new one.
        write_section(&mut text, self.document.root(), "\n", dtype, self.model_type().is_some(), quantization);
        text.push('\n');
        let size = text.len() as u64;
        ensure!(size <= MAX_CONFIG_BYTES, "the config would have {size} bytes, and the limit is {MAX_CONFIG_BYTES}");
        Ok(text)
    }
}

/// `compression_config` is compressed-tensors' former key, and `quantization` is Mistral's and MLX's.
fn is_quantization(key: &str, value: Json) -> bool {
    let has = |key| value.get(key).is_some();
    matches!(key, QUANTIZATION_KEY | "compression_config")
        || (key == "quantization" && (has("qformat_weight") || has("bits")))
}

fn is_section(key: &str, value: Json) -> bool {
    value.is_object() && !is_quantization(key, value) && (key.ends_with("_config") || value.get("model_type").is_some())
}

/// Only PyTorch's names count: `transformers.js_config` has a `dtype` too, such as `fp16`, which is about other files.
fn named_dtype(key: &str, value: Json) -> Option<Float> {
    let name = DTYPE_KEYS.contains(&key).then(|| value.string())??;
    Float::named(&name).filter(|_| name.contains("float"))
}

/// Appends a section with another type and `quantization_config`. `margin` is the start of its own lines.
fn write_section(
    text: &mut String,
    section: Json,
    margin: &str,
    dtype: Float,
    needs_dtype: bool,
    quantization: Option<&Value>,
) {
    let (inner, dtype_text, mut has_dtype) = (format!("{margin}  "), format!("\"{}\"", dtype.dtype), false);
    let add = |text: &mut String, key: &str, value: &str| {
        let comma = if text.ends_with('{') { "" } else { "," };
        text.extend([comma, &inner, &Value::from(key).to_string(), ": ", value]);
    };
    text.push('{');
    // A text that has passed the limit is refused, so it need not grow further.
    for (key, value) in section.members() {
        if text.len() as u64 > MAX_CONFIG_BYTES {
            break;
        } else if named_dtype(&key, value).is_some() || (needs_dtype && DTYPE_KEYS.contains(&key.as_str())) {
            has_dtype = true;
            add(text, &key, &dtype_text);
        } else if is_section(&key, value) {
            add(text, &key, "");
            write_section(text, value, &inner, dtype, false, None);
        } else if !is_quantization(&key, value) {
            add(text, &key, value.text());
        }
    }
    if needs_dtype && !has_dtype {
        add(text, DTYPE_KEYS[0], &dtype_text);
    }
    if let Some(quantization) = quantization {
        add(text, QUANTIZATION_KEY, &format!("{quantization:#}").replace('\n', &inner));
    }
    text.extend([margin, "}"]);
}
