//! What a conversion did and lost, for people and as JSON.

use crate::arguments::Options;
use crate::format::{Float, Format};
use crate::harm::{MAX_RELATIVE_ERROR, counted, relative_error};
use crate::input::Input;
use crate::plan::{Action, Plan, Task, matches};
use crate::printable;
use crate::shards::Written;
use anyhow::{Context, Result};
use dtypebuf::Loss;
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
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<&'a str>,
    name: &'a str,
    shape: &'a [usize],
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'static str>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
pub struct Figures {
    inexact: u64,
    overflowed: u64,
    zeroed: u64,
    nans: u64,
    infinities: u64,
    pub max_error: f64,
    pub relative_error: f64,
}

impl From<&Loss> for Figures {
    fn from(loss: &Loss) -> Self {
        let Loss { inexact, overflowed, zeroed, nans, infinities, max_error, .. } = *loss;
        Self { inexact, overflowed, zeroed, nans, infinities, max_error, relative_error: relative_error(loss) }
    }
}

impl<'a> Row<'a> {
    fn new(plan: &'a Plan, task: &'a Task, loss: &Loss) -> Self {
        let action = match task.action {
            Action::Copy => "kept",
            Action::Cast(_) if task.weights.is_quantized() => "dequantized",
            Action::Cast(_) => "cast",
            Action::Quantize(_) => "quantized",
        };
        let reason = task.kept.map(|kept| kept.reason()).or((action == "kept").then_some("already of that type"));
        let (part, name, shape) = (plan.model.part(), task.weights.name, task.weights.shape());
        Self { part, name, shape, action, reason, figures: loss.into() }
    }

    fn full_name(&self) -> String {
        self.part.map_or(self.name.into(), |part| format!("{part}/{}", self.name))
    }
}

/// Prints a report on standard output, as JSON or as text.
pub fn print(
    report: &impl Serialize,
    as_json: bool,
    write_text: impl Fn(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    let printed = if as_json { printable::write_json(&mut stdout, report) } else { write_text(&mut stdout) };
    match printed.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("the report cannot be printed"),
    }
}

impl<'a> Report<'a> {
    pub fn new(input: &Input, plans: &'a [Plan], written: &[Written], format: Format, options: &Options) -> Self {
        let (mut total, mut tensors) = (Loss::default(), Vec::new());
        for (plan, written) in plans.iter().zip(written) {
            written.losses.iter().for_each(|&loss| total += loss);
            tensors.extend(plan.tasks.iter().zip(&written.losses).map(|(task, loss)| Row::new(plan, task, loss)));
        }
        let not_copied = input.side_files.iter().flat_map(|side_files| &side_files.not_copied);
        Self {
            format: format.to_string(),
            dry_run: options.dry_run,
            input_bytes: input.bytes(),
            output_bytes: written.iter().map(|written| written.file_bytes).sum(),
            total: (&total).into(),
            warnings: warnings(input, plans, written, format, options),
            not_copied: not_copied.map(|name| name.to_string_lossy().into_owned()).collect(),
            tensors,
        }
    }

    pub fn warn(&self) {
        for warning in &self.warnings {
            let _ = writeln!(io::stderr(), "warning: {}", printable::text(warning));
        }
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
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
        for name in &self.not_copied {
            writeln!(out, "  not copied: {}", printable::text(name))?;
        }

        let mut worst: Vec<_> = self.tensors.iter().filter(|row| row.figures.inexact > 0).collect();
        if worst.is_empty() {
            return writeln!(out, "No value was rounded.");
        }
        worst.sort_by(|one, other| other.figures.relative_error.total_cmp(&one.figures.relative_error));
        writeln!(out, "\nrel error  max error  worst tensors")?;
        let rows = worst.iter().take(WORST_SHOWN).map(|row| (&row.figures, printable::text(&row.full_name())));
        for (figures, name) in rows.chain([(&self.total, "(all that were converted)".into())]) {
            writeln!(out, "{:9.2e}  {:9.2e}  {name}", figures.relative_error, figures.max_error)?;
        }
        Ok(())
    }
}

fn some_of(names: &[impl AsRef<str>]) -> String {
    let shown: Vec<_> = names.iter().take(NAMES_SHOWN).map(|name| format!("{:?}", name.as_ref())).collect();
    let more = names.len() - shown.len();
    shown.join(", ") + &if more == 0 { String::new() } else { format!(" and {more} more") }
}

fn warnings(input: &Input, plans: &[Plan], written: &[Written], format: Format, options: &Options) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Format::Cast(float) = format
        && float.is_narrow()
    {
        warnings.push(format!("a plain cast to {} has no scales, so small values are lost: consider fp8", float.dtype));
    }
    for pattern in &options.keep {
        if !plans.iter().any(|plan| plan.tasks.iter().any(|task| matches(pattern, plan.model, &task.weights))) {
            warnings.push(format!("--keep {pattern} matches no tensor"));
        }
    }
    let unconverted = input.unconverted_parts.iter();
    warnings
        .extend(unconverted.map(|part| format!("the part {part:?} has no safetensors file, and is copied as it is")));

    let mut mishaps = BTreeMap::<String, (u64, Vec<String>)>::new();
    for (plan, written) in plans.iter().zip(written) {
        for (task, loss) in plan.tasks.iter().zip(&written.losses) {
            let Action::Cast(target) = task.action else { continue };
            for (count, what) in cast_mishaps(target, options.saturate, task.weights.is_quantized(), loss) {
                let (total, names) = mishaps.entry(what).or_default();
                *total += count;
                names.push(plan.model.full_name(task.weights.name));
            }
        }
    }
    let sentence = |(what, (count, names)): (String, (u64, Vec<String>))| {
        format!("{} {what}, in {}", counted(count, "value"), some_of(&names))
    };
    warnings.extend(mishaps.into_iter().map(sentence));
    warnings
}

/// The numbers of values that a cast spoilt with the user's leave, or that were spoilt already.
fn cast_mishaps(target: Float, saturates: bool, is_dequantized: bool, loss: &Loss) -> Vec<(u64, String)> {
    let (dtype, mut mishaps) = (target.dtype, Vec::new());
    let beyond = match (saturates, target.has_infinity()) {
        (true, _) => "had to be clamped",
        (false, true) => "became infinite",
        (false, false) => "became NaN",
    };
    if loss.overflowed > 0 {
        mishaps.push((loss.overflowed, format!("overflowed {dtype} and {beyond}")));
    } else if relative_error(loss) > MAX_RELATIVE_ERROR {
        mishaps.push((loss.inexact, format!("lost more than a quarter of their norm in {dtype}")));
    }
    if loss.infinities > 0 && !target.has_infinity() {
        mishaps.push((loss.infinities, format!("of infinity, which {dtype} lacks, {beyond}")));
    } else if loss.infinities > 0 && is_dequantized {
        mishaps.push((loss.infinities, "of infinity came from the input's scales".into()));
    }
    if loss.nans > 0 {
        mishaps.push((loss.nans, "of NaN in the input stayed NaN".into()));
    }
    mishaps
}
