//! A conversion from start to end: the shards, the files around them, and the report.

use crate::arguments::Arguments;
use crate::header::is_own_hash;
use crate::model::{CONFIG_NAME, Index, Model};
use crate::output::{Output, OutputFile};
use crate::plan::{Layout, Plan, Task};
use crate::report::Report;
use crate::stream::{Buffers, Streamer, buffer_bytes};
use anyhow::Result;
use dtypebuf::Loss;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// For the buffers of all threads together.
const BUFFER_BUDGET: usize = 32 << 20;

pub fn convert(arguments: &Arguments) -> Result<()> {
    let model = Model::open(&arguments.input)?;
    let plan = Plan::new(&model, arguments)?;
    let output = match (arguments.dry_run, model.is_folder()) {
        (true, _) => None,
        (false, true) => Some(Output::folder(&arguments.output)?),
        (false, false) => Some(Output::file(&arguments.output, &model.shards[0].file)?),
    };
    let written = write_shards(&model, &plan, arguments, output.as_ref())?;
    if let Some(output) = &output {
        write_other_files(&model, &plan, written.weight_map, written.data_bytes, output)?;
    }
    model.shards.iter().try_for_each(|shard| shard.file.check_unchanged())?;
    output.map_or(Ok(()), Output::commit)?;
    Report::new(&model, &plan, arguments, &written.losses, written.file_bytes).print(arguments.json)
}

#[derive(Default)]
struct Written<'a> {
    /// One for each task.
    losses: Vec<Loss>,
    weight_map: BTreeMap<String, &'a Path>,
    data_bytes: u64,
    file_bytes: u64,
}

fn write_shards<'a>(
    model: &'a Model,
    plan: &Plan,
    arguments: &Arguments,
    output: Option<&Output>,
) -> Result<Written<'a>> {
    let progress = ProgressBar::new(plan.tasks.iter().map(|task| task.weights.count() as u64).sum())
        .with_style(ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")?)
        .with_finish(ProgressFinish::AndClear);
    let streamer = Streamer::new(plan, arguments.saturate, progress);
    let wanted = arguments.threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let largest_buffers = plan.tasks.iter().map(buffer_bytes).fold(1 << 20, usize::max);
    let threads = wanted.min(BUFFER_BUDGET / largest_buffers);

    let mut written = Written::default();
    for (index, shard) in model.shards.iter().enumerate() {
        let tasks = plan.tasks_of(index);
        // A shard that held only scales has nothing left.
        if tasks.is_empty() && model.index.is_some() {
            continue;
        }
        let layout = plan.lay_out(shard, tasks, model.config.is_some())?;
        let file = output.map(|output| output.create_file(&shard.name)).transpose()?;
        file.iter().try_for_each(|file| file.write(0, &layout.header))?;
        written.losses.extend(run_tasks(&streamer, tasks, &layout, file.as_ref(), threads)?);
        file.map_or(Ok(()), OutputFile::finish)?;
        written.data_bytes += layout.data_bytes;
        written.file_bytes += layout.header.len() as u64 + layout.data_bytes;
        written.weight_map.extend(layout.names.into_iter().map(|name| (name, shard.name.as_path())));
    }
    Ok(written)
}

/// Each thread takes the next whole task, so neither the bytes nor the losses depend on how many there are.
fn run_tasks(
    streamer: &Streamer,
    tasks: &[Task],
    layout: &Layout,
    file: Option<&OutputFile>,
    threads: usize,
) -> Result<Vec<Loss>> {
    let next = AtomicUsize::new(0);
    let work = || -> Result<Vec<(usize, Loss)>> {
        let (mut buffers, mut losses) = (Buffers::default(), Vec::new());
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(task) = tasks.get(index) else { return Ok(losses) };
            let loss = streamer.run(task, layout.places[index], file, &mut buffers);
            losses.push((index, loss.inspect_err(|_| next.store(tasks.len(), Ordering::Relaxed))?));
        }
    };
    let mut losses = thread::scope(|scope| {
        // Where a thread cannot be started, the others do its share.
        let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads.min(tasks.len())).map_while(start).collect();
        let mut losses = work()?;
        for helper in helpers {
            losses.extend(helper.join().expect("no task panics")?);
        }
        anyhow::Ok(losses)
    })?;
    losses.sort_by_key(|&(index, _)| index);
    Ok(losses.into_iter().map(|(_, loss)| loss).collect())
}

fn write_other_files(
    model: &Model,
    plan: &Plan,
    weight_map: BTreeMap<String, &Path>,
    data_bytes: u64,
    output: &Output,
) -> Result<()> {
    if let Some((name, metadata)) = &model.index {
        let mut metadata = metadata.clone();
        metadata.retain(|key, _| !is_own_hash(key));
        metadata.insert("total_size".into(), data_bytes.into());
        metadata.entry("dtype").and_modify(|dtype| *dtype = plan.model_type.dtype.name().into());
        output.write_json(name, &Index { metadata: Some(metadata), weight_map })?;
    }
    if let Some(config) = &model.config {
        let config = config.converted(plan.model_type, plan.quantization_config.as_ref());
        output.write_json(Path::new(CONFIG_NAME), &config)?;
    }
    model.side_files.iter().try_for_each(|side_files| side_files.copy_to(output))
}
