//! `flushlab serve`.

use std::path::{Path, PathBuf};

use clap::Args;
use flushlab_experiment::Library;
use flushlab_explorer::{Explorer, Export, Files, Options, Server};
use flushlab_lab::Folder;
use flushlab_measure::InputError;

use super::console::{Progress, print, say};
use super::ending::unwritten;
use super::{Failure, arguments, interrupt, sweep};
use crate::{Registry, bundled};

#[derive(Args)]
pub(super) struct Serve {
    /// Experiment files of your own, to offer beside the bundled ones
    #[arg(value_name = "FILE", conflicts_with = "export")]
    experiments: Vec<String>,
    /// A machine file of your own, to offer beside the bundled ones
    #[arg(long, value_name = "FILE", conflicts_with = "export")]
    machine: Vec<String>,
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, value_name = "N", default_value_t = 8192, conflicts_with = "export")]
    port: u16,
    /// Serve nothing, but write the lessons and the report there as a static site
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// Export only a few set-ups of each lesson, or open your own files at their quick part
    #[arg(long)]
    quick: bool,
    /// Keep finished runs there too, as `run` does (default: only in memory)
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Simulated runs at once for each page, up to 1024 (default: the CPUs that this process may use)
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

pub(super) fn serve(
    library: Library,
    registry: &Registry,
    arguments: &Serve,
) -> Result<(), Failure> {
    let store = arguments.store.as_deref().map(|root| sweep::open_store(root, None)).transpose()?;
    let options = Options {
        experiments: arguments.experiments.clone(),
        machines: arguments.machine.clone(),
        quick: arguments.quick,
        jobs: arguments::jobs(arguments.jobs),
        store: store.clone(),
    };
    let explorer = Explorer::new(library, registry.simulator(), options)?;
    store.iter().try_for_each(|store| store.create())?;
    interrupt::install();
    match &arguments.export {
        Some(root) => export(&Export::new(&explorer), root),
        None => listen(explorer, arguments.port),
    }
}

fn listen(explorer: Explorer, port: u16) -> Result<(), Failure> {
    let server = Server::bind(port).map_err(|error| {
        InputError::new(format!("--port {port}"), format!("cannot listen there: {error}"))
            .with_help("--port 0 takes a free one")
    })?;
    let failed = |error| Failure::Run(vec![format!("cannot serve: {error}")]);
    print(format_args!("http://{}/\n", server.address().map_err(failed)?))?;
    say("Open that address in a browser. Ctrl-C ends the explorer.");
    server.run(explorer, bundled::reproductions()).map_err(failed)
}

fn export(export: &Export<'_>, root: &Path) -> Result<(), Failure> {
    let page = export.page();
    // An unfit folder is refused before anything is simulated.
    open(root, &page)?;
    if Folder::source_in(root).is_some() {
        return Err(unfit(root, "it holds results, which the site would replace").into());
    }
    let progress = Progress::start("lessons", export.setups());
    let advance = || progress.advance();
    for lesson in export.lessons(&advance) {
        let (path, files) = lesson?;
        write(&root.join(path), &files)?;
    }
    for (path, files) in export.report(&bundled::reproductions()) {
        write(&root.join(path), &files)?;
    }
    write(root, &page)?;
    print(format_args!("{}\n", root.join("index.html").display()))
}

fn write(path: &Path, files: &Files) -> Result<(), Failure> {
    let folder = open(path, files)?;
    interrupt::uninterrupted(|| folder.replace(files)).map_err(|error| unwritten(&folder, &error))
}

fn open(path: &Path, files: &Files) -> Result<Folder, InputError> {
    let names = Vec::from_iter(files.iter().map(|(name, _)| name.clone()));
    Folder::open(path, &names).map_err(|error| unfit(path, error.cause()))
}

fn unfit(path: &Path, cause: &str) -> InputError {
    InputError::new(format!("--export {}", path.display()), cause)
        .with_help("name a new or empty folder")
}
