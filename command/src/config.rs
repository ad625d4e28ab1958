//! A model's `config.json`, and the reading of JSON files.

use crate::format::Float;
use crate::header::MAX_JSON_BYTES;
use crate::input_file::InputFile;
use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const QUANTIZATION_KEY: &str = "quantization_config";
/// The second is compressed-tensors' former name for the first.
const QUANTIZATION_KEYS: [&str; 2] = [QUANTIZATION_KEY, "compression_config"];
const DTYPE_KEYS: [&str; 2] = ["dtype", "torch_dtype"];

type Object = Map<String, Value>;

pub fn read_json<T: DeserializeOwned>(file: &InputFile) -> Result<T> {
    let (path, size, mut bytes) = (&file.path, file.size(), Vec::new());
    ensure!(size <= MAX_JSON_BYTES, "{path:?} has {size} bytes, and the limit is {MAX_JSON_BYTES}");
    file.read(0, size as usize, &mut bytes)?;
    file.check_unchanged()?;
    let text = str::from_utf8(&bytes).with_context(|| format!("{path:?} is not UTF-8 text"))?;
    let json = with_infinities_as_numbers(text.trim_start_matches('\u{feff}'));
    serde_json::from_str(&json).with_context(|| format!("{path:?} is not the JSON that it should be"))
}

/// Python saves a bare `Infinity`, as in the configs of Mamba models. `1e999` is JSON, and is read as the same.
fn with_infinities_as_numbers(json: &str) -> String {
    let (mut result, mut is_in_string) = (String::with_capacity(json.len()), false);
    for piece in json.split_inclusive('"') {
        if is_in_string {
            result += piece
        } else {
            result += &piece.replace("Infinity", "1e999")
        }
        let backslashes = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
        is_in_string ^= backslashes % 2 == 0;
    }
    result
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config(Object);

impl Config {
    /// The config itself, and then those of the model's parts, such as `text_config`.
    fn sections(&self) -> Vec<&Object> {
        let (mut sections, mut next) = (vec![&self.0], 0);
        while let Some(&section) = sections.get(next) {
            let parts = section.iter().filter(|(key, value)| is_section(key, value));
            sections.extend(parts.filter_map(|(_, value)| value.as_object()));
            next += 1;
        }
        sections
    }

    fn values(&self, keys: &[&str]) -> impl Iterator<Item = &Value> {
        self.sections().into_iter().flat_map(move |section| keys.iter().filter_map(|&key| section.get(key)))
    }

    /// The names of the architectures of the model and its parts.
    pub fn architectures(&self) -> impl Iterator<Item = &str> {
        self.values(&["model_type"]).filter_map(Value::as_str)
    }

    pub fn is_encoder_decoder(&self) -> bool {
        self.values(&["is_encoder_decoder"]).any(|value| value == true)
    }

    /// The type that the model is loaded in.
    pub fn dtype(&self) -> Option<Float> {
        self.values(&DTYPE_KEYS).filter_map(torch_float).find(|float| !float.is_narrow())
    }

    pub fn quantization(&self) -> Option<&Value> {
        self.values(&QUANTIZATION_KEYS).find(|value| !is_blank(value))
    }

    /// The config of the converted model.
    pub fn converted(&self, dtype: Float, quantization: Option<&Value>) -> Self {
        let mut config = self.0.clone();
        convert_section(&mut config, dtype);
        let mut has_dtype = false;
        for (_, value) in config.iter_mut().filter(|(key, _)| DTYPE_KEYS.contains(&key.as_str())) {
            (*value, has_dtype) = (dtype.dtype.name().into(), true);
        }
        if !has_dtype {
            config.insert(DTYPE_KEYS[0].into(), dtype.dtype.name().into());
        }
        config.extend(quantization.map(|quantization| (QUANTIZATION_KEY.into(), quantization.clone())));
        Self(config)
    }
}

/// Whether a setting is `null` or `{}`, as writers leave those that are not in use.
pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(Object::is_empty)
}

fn is_section(key: &str, value: &Value) -> bool {
    (key.ends_with("_config") || value.get("model_type").is_some()) && !QUANTIZATION_KEYS.contains(&key)
}

/// Only PyTorch's names count: `transformers.js_config` has a `dtype` too, such as `fp16`, which is about other files.
fn torch_float(name: &Value) -> Option<Float> {
    name.as_str().filter(|name| name.contains("float")).and_then(Float::named)
}

fn convert_section(section: &mut Object, dtype: Float) {
    section.retain(|key, _| !QUANTIZATION_KEYS.contains(&key.as_str()));
    for (key, value) in section {
        if DTYPE_KEYS.contains(&key.as_str()) && torch_float(value).is_some() {
            *value = dtype.dtype.name().into();
        } else if is_section(key, value)
            && let Value::Object(part) = value
        {
            convert_section(part, dtype);
        }
    }
}
