//! `fit.toml`: the values that the shared fit found, on all machines and without each one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use flushlab_measure::InputError;
use flushlab_settings::Value;

use super::{Corpus, SharedConstant, entries};
use crate::definition::list;
use crate::input::{Node, Vocabulary};
use crate::library::Library;

pub const FIT_FILE: &str = "fit.toml";
const REMEDY: &str =
    "`flushlab accuracy --fit` writes a fit for this corpus, and --constants names it";

/// One for each of the corpus's constants, in their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedFit(pub Vec<FittedConstant>);

#[derive(Clone, Debug, PartialEq)]
pub struct FittedConstant {
    /// Fitted on all machines.
    pub value: Value,
    /// Fitted without a machine, by that machine's name.
    pub without: BTreeMap<String, Value>,
}

impl FittedConstant {
    /// The value that owes nothing to this machine. One that the fit never saw has no fold.
    pub fn blind_to(&self, machine: &str) -> &Value {
        self.without.get(machine).unwrap_or(&self.value)
    }
}

impl Library {
    /// Reads the fit at `path`, or else the one beside the corpus file.
    pub fn shared_fit(
        &self,
        corpus: &Corpus,
        path: Option<&Path>,
    ) -> Result<SharedFit, InputError> {
        if corpus.constants.is_empty() && path.is_none() {
            return Ok(SharedFit::default());
        }
        let beside = Path::new(&corpus.file_name).with_file_name(FIT_FILE);
        let name = path.unwrap_or(&beside).to_string_lossy();
        let document = self.parse(&name).map_err(|error| error.with_help(REMEDY))?;
        let mut found = vec![None; corpus.constants.len()];
        list(document.fields("a fit file", &["constants"])?, "constants", |node| {
            let (index, fitted) = read_constant(node, corpus)?;
            match found[index].replace(fitted) {
                Some(_) => Err(node.place.error("this constant is given twice")),
                None => Ok(()),
            }
        })?;
        let all = found.into_iter().zip(&corpus.constants).map(|(fitted, constant)| {
            let cause = format!("it has no value for {}", constant.name());
            fitted.ok_or_else(|| document.place.error(cause).with_help(REMEDY))
        });
        Ok(SharedFit(all.collect::<Result<_, _>>()?))
    }
}

fn read_constant(node: &Node, corpus: &Corpus) -> Result<(usize, FittedConstant), InputError> {
    let constants = &corpus.constants;
    let fields = node.fields("a fitted constant", &["key", "model", "value", "without"])?;
    let key = fields.require("key")?.text()?;
    let model = fields.read("model", Node::text)?;
    let index = (constants.iter().position(|it| it.key.name() == key && it.is_for(model)))
        .ok_or_else(|| node.place.error("the corpus has no such constant").with_help(REMEDY))?;
    let read = |node| Vocabulary::value(&constants[index].key, node);
    let mut without = BTreeMap::new();
    for entry in entries(fields, "without")? {
        // A renamed machine would find no fold, and be scored with values that were fitted on it.
        if !corpus.machines.contains(&entry.name) {
            let cause = format!("the corpus has no machine `{}`", entry.name);
            return Err(entry.place.error(cause).with_help(REMEDY));
        }
        without.insert(entry.name.clone(), read(&entry.node)?);
    }
    Ok((index, FittedConstant { value: read(fields.require("value")?)?, without }))
}

impl SharedFit {
    /// The file's text. `origin` is a line on how the fit was made.
    pub fn to_toml(&self, constants: &[SharedConstant], origin: &str) -> String {
        let mut text = format!("# {origin}\nformat = 1\n");
        let mut line = |line: String| writeln!(text, "{line}").expect("a string takes all");
        for (constant, fitted) in constants.iter().zip(&self.0) {
            line(format!("\n[[constants]]\nkey = {}", quoted(constant.key.name())));
            if let Some(model) = &constant.model {
                line(format!("model = {}", quoted(model)));
            }
            line(format!("value = {}", quoted(&fitted.value.to_string())));
            for (machine, value) in &fitted.without {
                line(format!("without.{} = {}", quoted(machine), quoted(&value.to_string())));
            }
        }
        text
    }
}

/// A JSON string is a TOML string too, once DEL is escaped. Unlike TOML's own, it can be a key.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}
