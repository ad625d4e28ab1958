//! What a model holds, and what each format would weigh and lose.

use crate::arguments::Options;
use crate::format::{Float, Format, Quantization};
use crate::harm::counted;
use crate::input::Input;
use crate::model::Model;
use crate::plan::Plan;
use crate::printable;
use crate::report::{Figures, print};
use crate::shards::Run;
use crate::weights::find_weights;
use anyhow::Result;
use dtypebuf::{DType, Loss};
use indicatif::HumanBytes;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// The fields are the keys of `--json`, which stay for good.
#[derive(Serialize)]
struct Survey {
    input_bytes: u64,
    types: Vec<TypeRow>,
    formats: Vec<FormatRow>,
}

#[derive(Serialize)]
struct TypeRow {
    dtype: String,
    tensors: u64,
    bytes: u64,
}

#[derive(Serialize)]
struct FormatRow {
    format: String,
    /// `None`, like `total`, if the model cannot be put in this format at all.
    output_bytes: Option<u64>,
    total: Option<Figures>,
    /// Why the conversion would fail.
    refusal: Option<String>,
}

pub fn survey(input: &Input, options: &Options) -> Result<()> {
    // An input that cannot be read fails once, and not for each format.
    input.models.iter().try_for_each(|model| find_weights(model).map(drop))?;
    let casts = [Float::F32, Float::BF16, Float::F16].map(Format::Cast);
    let formats = casts.into_iter().chain(Quantization::all().iter().map(Format::Quantized));
    let formats = formats.map(|format| try_format(input, format, options)).collect::<Result<_>>()?;
    input.check_unchanged()?;
    let survey = Survey { input_bytes: input.bytes(), types: types(input), formats };
    print(&survey, options.json, |out| survey.write_text(out))
}

/// The heaviest comes first.
fn types(input: &Input) -> Vec<TypeRow> {
    let mut by_type = BTreeMap::new();
    for tensor in input.models.iter().flat_map(Model::tensors) {
        let row = by_type.entry(tensor.dtype).or_insert_with(|| {
            let stored = tensor.dtype.to_string().to_ascii_lowercase();
            let dtype = Float::stored_as(tensor.dtype).map(|float| float.dtype).or(stored.parse::<DType>().ok());
            TypeRow { dtype: dtype.map_or(stored, |dtype| dtype.name().into()), tensors: 0, bytes: 0 }
        });
        row.tensors += 1;
        row.bytes += tensor.byte_count as u64;
    }
    let mut rows: Vec<_> = by_type.into_values().collect();
    rows.sort_by_key(|row| Reverse(row.bytes));
    rows
}

fn try_format(input: &Input, format: Format, options: &Options) -> Result<FormatRow> {
    let mut row = FormatRow { format: format.to_string(), output_bytes: None, total: None, refusal: None };
    let plans = Plan::for_each_model(input, format, options).or_else(|refusal| {
        row.refusal = Some(printable::text(&format!("{refusal:#}")));
        let mut options = options.clone();
        options.unverified = true;
        Plan::for_each_model(input, format, &options)
    });
    let Ok(plans) = plans else { return Ok(row) };
    let (run, mut total, mut bytes) = (Run::new(&plans, options, None, true)?, Loss::default(), 0);
    for plan in &plans {
        let written = run.write(plan)?;
        written.losses.iter().for_each(|&loss| total += loss);
        bytes += written.file_bytes;
        row.refusal = row.refusal.or(written.harm.map(|harm| printable::text(&harm)));
    }
    Ok(FormatRow { output_bytes: Some(bytes), total: Some((&total).into()), ..row })
}

impl Survey {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let size = |bytes: u64| HumanBytes(bytes).to_string();
        for TypeRow { dtype, tensors, bytes } in &self.types {
            writeln!(out, "{dtype:14}  {:>11}  {}", size(*bytes), counted(*tensors, "tensor"))?;
        }
        writeln!(out, "\nformat                 size  share  rel error  max error")?;
        let mut refusals = Vec::<(&str, Vec<&str>)>::new();
        for FormatRow { format, output_bytes, total, refusal } in &self.formats {
            write!(out, "{format:14}")?;
            if let Some((bytes, total)) = output_bytes.zip(total.as_ref()) {
                let share = 100.0 * bytes as f64 / self.input_bytes as f64;
                write!(
                    out,
                    "  {:>11}  {share:4.0}%  {:9.2e}  {:9.2e}",
                    size(bytes),
                    total.relative_error,
                    total.max_error
                )?;
            }
            writeln!(out, "{}", if refusal.is_some() { "  refused" } else { "" })?;
            let Some(refusal) = refusal else { continue };
            match refusals.iter_mut().find(|(cause, _)| cause == refusal) {
                Some((_, formats)) => formats.push(format),
                None => refusals.push((refusal, vec![format])),
            }
        }
        refusals.iter().try_for_each(|(cause, formats)| writeln!(out, "\n{}: {cause}", formats.join(", ")))
    }
}
