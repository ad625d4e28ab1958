//! Compiles each program in `c_tests/` against the shared library, and runs it as a test of its own.

mod reference;

use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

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

fn the_reference_agrees_with_apfloat() -> Result<(), String> {
    let printer = compile(&Path::new(ROOT).join("c_tests/tools/print_reference.c"))?;
    assert!(reference::check(&run(&mut Command::new(printer))?) > 1_000_000);
    Ok(())
}

fn main() {
    let sources = fs::read_dir(Path::new(ROOT).join("c_tests")).unwrap().map(|entry| entry.unwrap().path());
    let mut trials: Vec<_> = sources
        .filter(|path| path.extension().is_some_and(|extension| extension == "c" || extension == "cpp"))
        .map(|source| {
            let name = source.file_stem().unwrap().display().to_string();
            Trial::test(name, move || Ok(run(&mut Command::new(compile(&source)?)).map(drop)?))
        })
        .collect();
    assert!(!trials.is_empty());
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    trials.push(Trial::test("the_reference_agrees_with_apfloat", || Ok(the_reference_agrees_with_apfloat()?)));
    // The programs use Linux's own calls.
    let trials = trials.into_iter().map(|trial| trial.with_ignored_flag(!cfg!(target_os = "linux")));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
