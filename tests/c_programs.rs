//! Compiles each program in `c_tests/` against the shared library, and runs it.
//! `C_TESTS=word` picks the programs whose name contains the word.

#![cfg(target_os = "linux")]

mod reference;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs, iter, thread};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Gives what the command wrote to its standard output.
fn run(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let printed = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(output.stdout) } else { Err(format!("{command:?}: {}\n{printed}", output.status)) }
}

fn compile(source: &Path) -> Result<PathBuf, String> {
    let is_cpp = source.extension().unwrap() == "cpp";
    let library_dir = env::current_exe().unwrap().parent().unwrap().to_owned();
    let program = library_dir.join(format!("c_test_{}", source.file_stem().unwrap().display()));
    let compiler = cc::Build::new()
        .target(env!("DTYPEBUF_TARGET"))
        .host(env!("DTYPEBUF_HOST"))
        .cargo_metadata(false)
        .opt_level(2)
        .debug(true)
        .cpp(is_cpp)
        .std(if is_cpp { "c++17" } else { "c11" })
        .include(Path::new(ROOT).join("include"))
        .warnings_into_errors(true)
        .get_compiler();
    let mut command = compiler.to_command();
    command.args(["-Wall", "-Wextra", "-pedantic", "-pthread"]).arg(source).arg("-o").arg(&program);
    command.arg("-L").arg(&library_dir).args(["-ldtypebuf", "-lm"]);
    // RPATH, unlike RUNPATH, wins over the LD_LIBRARY_PATH that Cargo sets, which may lead to an older build.
    run(command.arg(format!("-Wl,--disable-new-dtags,-rpath,{}", library_dir.display())))?;
    Ok(program)
}

#[test]
fn every_c_program_passes() {
    let word = env::var("C_TESTS").unwrap_or_default();
    let sources: Vec<_> = fs::read_dir(Path::new(ROOT).join("c_tests"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "c" || extension == "cpp"))
        .filter(|path| path.file_name().unwrap().to_string_lossy().contains(&word))
        .collect();
    assert!(!sources.is_empty());
    let queue = Mutex::new(sources.iter());
    let work = || -> Vec<String> {
        let test = |source: &PathBuf| run(&mut Command::new(compile(source)?));
        iter::from_fn(|| queue.lock().unwrap().next()).filter_map(|source| test(source).err()).collect()
    };
    let failures: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_reference_agrees_with_apfloat() {
    let printer = compile(&Path::new(ROOT).join("c_tests/tools/print_reference.c")).unwrap();
    assert!(reference::check(&run(&mut Command::new(printer)).unwrap()) > 1_000_000);
}
