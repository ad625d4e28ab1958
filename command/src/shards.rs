//! Carrying out a plan: each shard's tasks on several threads, and then the index and the config.

use crate::arguments::Options;
use crate::header::is_own_hash;
use crate::json::MAX_JSON_BYTES;
use crate::layout::{Layout, outputs, quantized_modules};
use crate::model::Index;
use crate::output::{Output, OutputFile};
use crate::plan::{Plan, Task};
use crate::stream::{Buffers, Outcome, Streamer, buffer_bytes};
use anyhow::{Context, Result, ensure};
use dtypebuf::Loss;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// For the buffers of all threads together.
const BUFFER_BUDGET: usize = 32 << 20;

/// How plans are carried out.
pub struct Run<'a> {
    options: &'a Options,
    output: Option<&'a Output>,
    /// Whether to go on past a tensor that loses too much, for the sake of the figures.
    is_survey: bool,
    progress: ProgressBar,
}

#[derive(Default)]
pub struct Written {
    /// One for each task, unless a harm ended the run.
    pub losses: Vec<Loss>,
    /// Why the model would not work, by the first tensor that shows it.
    pub harm: Option<String>,
    pub file_bytes: u64,
}

impl<'a> Run<'a> {
    pub fn new(plans: &[Plan], options: &'a Options, output: Option<&'a Output>, is_survey: bool) -> Result<Self> {
        let tasks = plans.iter().flat_map(|plan| &plan.tasks);
        let progress = ProgressBar::new(tasks.map(|task| task.weights.count() as u64).sum())
            .with_style(ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")?)
            .with_finish(ProgressFinish::AndClear);
        Ok(Self { options, output, is_survey, progress })
    }

    pub fn write(&self, plan: &Plan) -> Result<Written> {
        let (model, streamer) = (plan.model, Streamer::new(plan, self.options, &self.progress));
        let wanted = self.options.threads.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let threads = wanted.min(BUFFER_BUDGET / plan.tasks.iter().map(buffer_bytes).fold(1 << 20, usize::max));
        let (mut written, quantized, mut data_bytes) = (Written::default(), quantized_modules(plan), 0);
        written.losses.reserve(plan.tasks.len());
        for (index, shard) in model.shards.iter().enumerate() {
            let (tasks, place) = (plan.tasks_of(index), model.place_of(&shard.name));
            // A shard that held only scales has nothing left.
            if tasks.is_empty() && model.index.is_some() {
                continue;
            }
            let layout = Layout::new(plan, shard, tasks, &quantized)?;
            let file = self.output.map(|output| output.create_file(&place, shard.file.access())).transpose()?;
            file.iter().try_for_each(|file| file.write(0, &layout.header))?;
            for (task, outcome) in tasks.iter().zip(self.run_tasks(&streamer, tasks, &layout, file.as_ref(), threads)) {
                let Outcome { loss, harm } = outcome?;
                written.losses.push(loss);
                if let Some(harm) = harm {
                    written.harm.get_or_insert(format!("tensor {:?} {harm}", model.full_name(task.weights.name)));
                    if !self.is_survey {
                        return Ok(written);
                    }
                }
            }
            file.map_or(Ok(()), OutputFile::finish)?;
            data_bytes += layout.data_bytes;
            written.file_bytes += layout.header.len() as u64 + layout.data_bytes;
        }
        // A dry run makes the texts too, since they have limits.
        let write = |place: &Path, access, text: String| {
            self.output.map_or(Ok(()), |output| output.write_text(place, access, &text))
        };
        if let Some(index) = &model.index {
            write(&model.place_of(&index.name), index.access, converted_index(index, plan, data_bytes)?)?;
        }
        if let Some((config, place)) = model.own_config().zip(model.config_place()) {
            write(&place, config.access, config.converted(plan.model_type, plan.quantization_config.as_ref())?)?;
        }
        Ok(written)
    }

    /// The outcomes in the order of the tasks, at least up to the first that ends the run. Each thread takes the next
    /// whole task, so neither the bytes nor the outcomes depend on how many there are.
    fn run_tasks(
        &self,
        streamer: &Streamer,
        tasks: &[Task],
        layout: &Layout,
        file: Option<&OutputFile>,
        threads: usize,
    ) -> impl Iterator<Item = Result<Outcome>> + use<> {
        let (next, is_survey) = (AtomicUsize::new(0), self.is_survey);
        let work = || {
            let (mut buffers, mut outcomes) = (Buffers::default(), Vec::new());
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(task) = tasks.get(index) else { return outcomes };
                let outcome = streamer.run(task, layout.places[index], file, &mut buffers);
                if !outcome.as_ref().is_ok_and(|outcome| outcome.harm.is_none() || is_survey) {
                    next.store(tasks.len(), Ordering::Relaxed);
                }
                outcomes.push((index, outcome));
            }
        };
        let mut outcomes = thread::scope(|scope| {
            // Where a thread cannot be started, the others do its share.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads.min(tasks.len())).map_while(start).collect();
            let mut outcomes = work();
            helpers.into_iter().for_each(|helper| outcomes.extend(helper.join().expect("no task panics")));
            outcomes
        });
        outcomes.sort_unstable_by_key(|&(index, _)| index);
        outcomes.into_iter().map(|(_, outcome)| outcome)
    }
}

#[derive(Serialize)]
struct ConvertedIndex<'a> {
    metadata: BTreeMap<String, Box<RawValue>>,
    weight_map: WeightMap<'a>,
}

/// The shard of each tensor that a plan writes.
struct WeightMap<'a>(&'a Plan<'a>);

impl Serialize for WeightMap<'_> {
    fn serialize<Out: Serializer>(&self, out: Out) -> Result<Out::Ok, Out::Error> {
        let Plan { model, tasks, model_type, .. } = self.0;
        out.collect_map(tasks.iter().flat_map(|task| {
            outputs(task, *model_type).into_iter().map(|output| (output.name, &model.shards[task.weights.shard].name))
        }))
    }
}

fn converted_index(index: &Index, plan: &Plan, data_bytes: u64) -> Result<String> {
    let mut metadata = BTreeMap::new();
    for (key, value) in index.metadata.root().members().filter(|(key, _)| !is_own_hash(key)) {
        let text = if key == "dtype" { format!("\"{}\"", plan.model_type.dtype) } else { value.text().into() };
        let value = RawValue::from_string(text).with_context(|| format!("the index's {key:?} is not plain JSON"))?;
        metadata.insert(key, value);
    }
    metadata.insert("total_size".into(), to_raw_value(&data_bytes)?);
    let text = serde_json::to_string_pretty(&ConvertedIndex { metadata, weight_map: WeightMap(plan) })? + "\n";
    let size = text.len() as u64;
    ensure!(size <= MAX_JSON_BYTES, "the index would have {size} bytes, and the limit is {MAX_JSON_BYTES}");
    Ok(text)
}
