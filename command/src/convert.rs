//! A conversion from start to end: the models, the files around them, and the report.

use crate::arguments::Options;
use crate::format::Format;
use crate::input::Input;
use crate::model::config_beside;
use crate::output::Output;
use crate::plan::{Plan, unverified};
use crate::report::{Report, print};
use crate::shards::Run;
use anyhow::{Result, anyhow, bail};
use std::path::Path;

/// A dry run has no destination.
pub fn convert(input: &Input, destination: Option<&Path>, format: Format, options: &Options) -> Result<()> {
    let plans = Plan::for_each_model(input, format, options)?;
    let output = destination.map(|destination| begin(input, destination, format, options)).transpose()?;
    let (run, mut written) = (Run::new(&plans, options, output.as_ref(), false)?, Vec::new());
    for plan in &plans {
        let of_plan = run.write(plan)?;
        if let Some(harm) = of_plan.harm {
            bail!(harm);
        }
        written.push(of_plan);
    }
    drop(run);
    if let Some((side_files, output)) = input.side_files.as_ref().zip(output.as_ref()) {
        side_files.copy_to(output)?;
    }
    input.check_unchanged()?;
    output.map_or(Ok(()), Output::commit)?;
    let report = Report::new(input, &plans, &written, format, options);
    let printed = print(&report, options.json, |out| report.write_text(out));
    report.warn();
    printed.map_err(|error| error.context("the conversion is done"))
}

fn begin(input: &Input, destination: &Path, format: Format, options: &Options) -> Result<Output> {
    if let Some(side_files) = &input.side_files {
        let output = Output::folder(destination)?;
        side_files.create_folders(&output)?;
        return Ok(output);
    }
    if let (Format::Quantized(_), Some(config), false) = (format, config_beside(destination), options.unverified) {
        let cause =
            anyhow!("a loader would go by {config:?}, which would not have the format: convert a model's folder");
        return Err(unverified(cause));
    }
    Output::file(destination, &input.models[0].shards[0].file, options.force)
}
