//! From the keys that name scripts and tables to one compiled program.

pub(crate) mod built_in;
mod profile;

use flushlab_cache::{Shape, TableId};
use flushlab_engine::{Query, TableState, Tables, Verb, pgbench};
use flushlab_schema::Value;
use flushlab_script::{Operation, Program, Relation, Role, Source, Sources, compile};
use flushlab_settings::{Section, Setting, SettingError, Settings, TextFile};
pub(crate) use profile::Profile;

use crate::config::{Pgbench, Protocol, Script};

const FILES: &str = "workload.files";
pub(crate) const SETUP: &str = "workload.setup";
const BACKGROUND: &str = "workload.background";
const VARIABLES: &str = "workload.variables.";
/// The set-up's rows are the same in every run, as `pgbench -i`'s are.
const SETUP_SEED: u64 = 1;

pub(crate) fn program(script: Script, settings: &Settings) -> Result<Program, SettingError> {
    let (tables, pgbench) = (Tables::read(settings), Pgbench::read(settings));
    let built_in = |script: Script, weight| {
        let text = built_in::text(script, &tables, pgbench.savepoints).into();
        TextFile { name: format!("builtin:{script}"), weight, text }
    };
    let with_text = |file: &TextFile| {
        let name = file.built_in().map(|name| flushlab_settings::Value::Text(name.to_owned()));
        let script = name.as_ref().and_then(Script::from_value);
        script.map_or_else(|| file.clone(), |script| built_in(script, file.weight))
    };
    let files = match script {
        Script::WalAppend => Vec::new(),
        Script::Custom => settings.files(FILES).iter().map(with_text).collect(),
        _ => vec![built_in(script, 1)],
    };
    if script == Script::Custom && files.is_empty() {
        return Err(SettingError::new(FILES, "the script `custom` needs at least one file"));
    }
    let takes_files = !matches!(script, Script::WalAppend | Script::TouchRelations);
    let beside = |key| if takes_files { settings.files(key) } else { &[] };
    let scale = ("scale".to_owned(), Value::Integer(tables.scale.into()));
    let program = compile(Sources {
        given_tables: pgbench::tables(&tables),
        setup: beside(SETUP).first().map(source),
        scripts: files.iter().map(|file| (source(file), file.weight)).collect(),
        background: beside(BACKGROUND).iter().map(source).collect(),
        variables: std::iter::once(scale).chain(settings.iter().filter_map(variable)).collect(),
        binds_parameters: pgbench.protocol != Protocol::Simple,
        seed: SETUP_SEED,
    })
    .map_err(|error| {
        let key = match error.role {
            Role::Setup => SETUP,
            Role::Background => BACKGROUND,
            Role::Script if script == Script::Custom => FILES,
            Role::Script => SETUP,
        };
        SettingError::new(key, error.to_string())
    })?;

    if script == Script::SelectOnly && program.background.iter().any(profile::writes) {
        let cause = "it writes, and `select-only` stands for a run that doesn't; \
            use workload.files = \"builtin:select-only\" instead";
        return Err(SettingError::new(BACKGROUND, cause));
    }
    Ok(program)
}

/// Only pgbench's accounts can be aged, and only as they are loaded.
pub(crate) fn check_table_state(
    program: &Program,
    settings: &Settings,
) -> Result<(), SettingError> {
    let has_own_tables = !settings.files(SETUP).is_empty() || program.tables.is_empty();
    if !program.scripts.is_empty()
        && has_own_tables
        && Tables::read(settings).table_state != TableState::Fresh
    {
        let cause =
            "only pgbench's own tables, without `workload.setup`, can start other than `fresh`";
        return Err(SettingError::new("workload.table_state", cause));
    }
    Ok(())
}

fn source(file: &TextFile) -> Source<'_> {
    Source { name: &file.name, text: &file.text }
}

/// pgbench takes a definition as text, and finds out what it is when it is used.
fn variable((key, value): (&str, &flushlab_settings::Value)) -> Option<(String, Value)> {
    let (name, text) = (key.strip_prefix(VARIABLES)?, value.to_string());
    (name != "*" && !text.is_empty()).then(|| (name.to_owned(), Value::Text(text.into())))
}

/// The program's relations as the catalog has them.
pub(crate) fn catalog_shapes(program: &Program) -> Vec<Shape> {
    let shape = |relation: &Relation| {
        let table = &program.tables[relation.tables.start];
        Shape::new(table.columns.len() as u16, table.indexes.len() as u16)
            .partitioned(partitions(relation))
    };
    program.relations.iter().map(shape).collect()
}

fn partitions(relation: &Relation) -> u32 {
    if relation.partitioning.is_some() { relation.tables.len() as u32 } else { 0 }
}

/// What an operation asks of the catalog, if it names a table. That of a partitioned table is for its
/// first partition.
pub(crate) fn query(program: &Program, operation: &Operation) -> Option<Query> {
    let (verb, relation) = target(operation)?;
    let id: u32 = program.relations[..relation].iter().map(|it| 1 + partitions(it)).sum();
    let parent = program.relations[relation].partitioning.is_some().then_some(TableId(id));
    Some(Query { verb, table: TableId(id + u32::from(parent.is_some())), parent })
}

/// What an operation does, and to which relation.
pub(crate) fn target(operation: &Operation) -> Option<(Verb, usize)> {
    match operation {
        Operation::Select(select) => Some((Verb::Select, select.search.relation)),
        Operation::Insert(insert) => Some((Verb::Insert, insert.relation)),
        Operation::Update { target, .. } | Operation::Delete { target, .. } => {
            Some((Verb::Update, target.search.relation))
        }
        _ => None,
    }
}

/// Each script's share of the transactions.
pub(crate) fn shares(program: &Program) -> impl Iterator<Item = f64> + Clone {
    let total: f64 = program.scripts.iter().map(|script| f64::from(script.weight)).sum();
    program.scripts.iter().map(move |script| f64::from(script.weight) / total)
}
