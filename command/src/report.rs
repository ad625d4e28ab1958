//! What a conversion did and lost, for people and as JSON.

use crate::arguments::Arguments;
use crate::format::{Float, Format};
use crate::model::Model;
use crate::plan::{Action, Plan, Task};
use crate::printable;
use anyhow::{Context, Result};
use dtypebuf::{DType, Loss};
use indicatif::HumanBytes;
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{self, BufWriter, ErrorKind, Write};

const WORST_SHOWN: usize = 5;
const NAMES_SHOWN: usize = 5;

/// The fields are the keys of `--json`, which stay for good.
#[derive(Serialize)]
pub struct Report<'a> {
    format: String,
    dry_run: bool,
    input_bytes: u64,
    output_bytes: u64,
    total: Figures,
    warnings: Vec<String>,
    not_copied: Vec<String>,
    tensors: Vec<Row<'a>>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    shape: &'a [usize],
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Figures {
    inexact: u64,
    overflowed: u64,
    zeroed: u64,
    nans: u64,
    infinities: u64,
    max_error: f64,
    relative_error: f64,
}

impl From<&Loss> for Figures {
    fn from(loss: &Loss) -> Self {
        let Loss { inexact, overflowed, zeroed, nans, infinities, max_error, .. } = *loss;
        let squared = loss.sum_squared_error / loss.sum_squared_source;
        // Sums of zero, or too large for an f64, have no quotient.
        let relative_error = if squared.is_finite() { squared.sqrt() } else { 0.0 };
        Self { inexact, overflowed, zeroed, nans, infinities, max_error, relative_error }
    }
}

impl<'a> Row<'a> {
    fn new(task: &'a Task, loss: &Loss) -> Self {
        let action = match task.action {
            Action::Copy => "kept",
            Action::Cast(_) if task.weights.is_quantized() => "dequantized",
            Action::Cast(_) => "cast",
            Action::Quantize(_) => "quantized",
        };
        let reason = task.kept.map(|kept| kept.reason()).or((action == "kept").then_some("already of that type"));
        Self { name: task.weights.name, shape: task.weights.shape(), action, reason, figures: loss.into() }
    }
}

impl<'a> Report<'a> {
    pub fn new(model: &Model, plan: &'a Plan, arguments: &Arguments, losses: &[Loss], output_bytes: u64) -> Self {
        let mut total = Loss::default();
        losses.iter().for_each(|&loss| total += loss);
        let not_copied = model.side_files.iter().flat_map(|side_files| &side_files.not_copied);
        Self {
            format: arguments.format.to_string(),
            dry_run: arguments.dry_run,
            input_bytes: model.shards.iter().map(|shard| shard.file.size()).sum(),
            output_bytes,
            total: (&total).into(),
            warnings: warnings(plan, arguments, losses),
            not_copied: not_copied.map(|name| name.to_string_lossy().into_owned()).collect(),
            tensors: plan.tasks.iter().zip(losses).map(|(task, loss)| Row::new(task, loss)).collect(),
        }
    }

    pub fn print(&self, as_json: bool) -> Result<()> {
        let mut stdout = BufWriter::new(io::stdout().lock());
        let printed = if as_json { printable::write_json(&mut stdout, self) } else { self.write_text(&mut stdout) };
        let printed = printed.and_then(|()| stdout.flush());
        for warning in &self.warnings {
            let _ = writeln!(io::stderr(), "warning: {}", printable::text(warning));
        }
        match printed {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            other => other.context("the conversion is done, but its report cannot be printed"),
        }
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let (before, after) = (HumanBytes(self.input_bytes), HumanBytes(self.output_bytes));
        let share = 100.0 * self.output_bytes as f64 / self.input_bytes as f64;
        let note = if self.dry_run { "; a dry run, so nothing is written" } else { "" };
        writeln!(out, "{}: {before} to {after} ({share:.0}%){note}", self.format)?;

        let mut counts = BTreeMap::new();
        for row in &self.tensors {
            *counts.entry((row.reason, row.action)).or_insert(0) += 1;
        }
        for ((reason, action), count) in counts {
            let (tensors, action) = (counted(count, "tensor"), action.replace("ize", "ise"));
            writeln!(out, "  {tensors} {action}{}", reason.map_or(String::new(), |reason| format!(": {reason}")))?;
        }
        if !self.not_copied.is_empty() {
            writeln!(out, "  not copied: {}", printable::text(&some_of(&self.not_copied)))?;
        }

        let mut worst: Vec<_> = self.tensors.iter().filter(|row| row.figures.inexact > 0).collect();
        if worst.is_empty() {
            return writeln!(out, "No value was rounded.");
        }
        worst.sort_by(|one, other| other.figures.relative_error.total_cmp(&one.figures.relative_error));
        writeln!(out, "\nrel error  max error  worst tensors")?;
        let rows = worst.iter().take(WORST_SHOWN).map(|row| (&row.figures, printable::text(row.name)));
        for (figures, name) in rows.chain([(&self.total, "(all that were converted)".into())]) {
            writeln!(out, "{:9.2e}  {:9.2e}  {name}", figures.relative_error, figures.max_error)?;
        }
        Ok(())
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn some_of(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(|name| format!("{:?}", name.as_ref())).collect();
    let more = names.len() - shown.len();
    shown.join(", ") + &if more == 0 { String::new() } else { format!(" and {more} more") }
}

fn warnings(plan: &Plan, arguments: &Arguments, losses: &[Loss]) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Format::Cast(float) = arguments.format
        && float.is_narrow()
    {
        let better = if float.dtype.bits() == 8 { "fp8" } else { "mxfp4 or nvfp4" };
        warnings.push(format!(
            "a plain cast to {} has no scales, so small values are lost: consider {better}",
            float.dtype
        ));
    }
    warnings.extend(plan.unmatched_patterns.iter().map(|pattern| format!("--keep {pattern} matches no tensor")));

    let mut mishaps = BTreeMap::<String, (u64, Vec<&str>)>::new();
    for (task, loss) in plan.tasks.iter().zip(losses) {
        let found = match task.action {
            Action::Copy => continue,
            Action::Cast(target) => cast_mishaps(target, arguments.saturate, loss),
            // Clamping a code is part of quantising, and the error shows it.
            Action::Quantize(_) => {
                vec![(loss.nans + loss.infinities, "of NaN or infinity made whole blocks NaN".into())]
            }
        };
        for (count, what) in found.into_iter().filter(|&(count, _)| count > 0) {
            let (total, names) = mishaps.entry(what).or_default();
            *total += count;
            names.push(task.weights.name);
        }
    }
    let sentence = |(what, (count, names)): (String, (u64, Vec<&str>))| {
        format!("{} {what}, in {}", counted(count, "value"), some_of(&names))
    };
    warnings.extend(mishaps.into_iter().map(sentence));
    warnings
}

fn cast_mishaps(target: Float, saturates: bool, loss: &Loss) -> Vec<(u64, String)> {
    let dtype = target.dtype;
    let (has_infinity, has_nan) = (!target.is_narrow() || dtype == DType::F8E5M2, dtype.bits() >= 8);
    let beyond = match (saturates || !has_nan, has_infinity) {
        (true, _) => "had to be clamped",
        (false, true) => "became infinite (see --keep and --saturate)",
        (false, false) => "became NaN (see --keep and --saturate)",
    };
    vec![
        (loss.overflowed, format!("overflowed {dtype} and {beyond}")),
        (if has_infinity { 0 } else { loss.infinities }, format!("of infinity, which {dtype} lacks, {beyond}")),
        (loss.nans, format!("of NaN in the input {}", if has_nan { "stayed NaN" } else { "became 0" })),
    ]
}
