//! The clients' variables, and what is known about each before the run.
//!
//! A script may read a variable that a later line or another script sets. So the scripts are
//! compiled in passes, until one pass has learnt nothing new about a variable that it had read.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_schema::Value;

use crate::error::{Refusal, mistake};
use crate::expr::{Kind, Typed, mix};
use crate::{Expr, Role, Sources};

#[derive(Clone, Debug, Default)]
pub(crate) struct Variables {
    numbers: BTreeMap<String, usize>,
    slots: Vec<Slot>,
    /// The reads of this pass that no earlier line of their script has prepared.
    open_reads: Vec<Read>,
    pub(crate) position: Position,
    /// Set when this pass has relied on something that turned out to be wrong.
    pub(crate) stale_at: Option<Position>,
    pub(crate) client_id: usize,
}

/// The command that is being compiled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    /// Counted through the scripts and then the background scripts.
    pub(crate) script: usize,
    pub(crate) is_background: bool,
    pub(crate) line: u32,
    pub(crate) is_conditional: bool,
}

impl Position {
    pub(crate) fn role(self) -> Role {
        if self.is_background { Role::Background } else { Role::Script }
    }
}

#[derive(Clone, Debug, Default)]
struct Slot {
    initial: Option<Value>,
    content: Content,
    /// The scripts that have set it in this pass, and whether each is a background script.
    setters: BTreeSet<(usize, bool)>,
    is_read: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Content {
    #[default]
    Unset,
    Constant(Value),
    Varying(Kind),
}

#[derive(Clone, Debug)]
struct Read {
    name: String,
    position: Position,
}

impl Variables {
    pub(crate) fn new(sources: &Sources<'_>) -> Self {
        let mut variables = Self::default();
        let automatic = [
            ("scale", Value::Integer(1)),
            ("random_seed", Value::Integer(sources.seed as i64)),
            ("default_seed", Value::Integer(mix(sources.seed) as i64)),
        ];
        let given = sources.variables.iter().map(|(name, value)| (name.as_str(), value.clone()));
        for (name, value) in automatic.into_iter().chain(given) {
            let number = variables.number(name);
            variables.slots[number].content = Content::Constant(value.clone());
            variables.slots[number].initial = Some(value);
        }
        // As in pgbench, a definition of the user's wins over the client's number.
        let is_defined = variables.numbers.contains_key("client_id");
        variables.client_id = variables.number(if is_defined { "#client_id" } else { "client_id" });
        let slot = &mut variables.slots[variables.client_id];
        slot.initial = Some(Value::Integer(0));
        slot.content = Content::Varying(Kind::Integer);
        variables
    }

    /// Names that start with `#` are the compiler's own, since no script can write them.
    pub(crate) fn number(&mut self, name: &str) -> usize {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        self.numbers.insert(name.into(), self.slots.len());
        self.slots.push(Slot::default());
        self.slots.len() - 1
    }

    pub(crate) fn start_pass(&mut self) {
        self.stale_at = None;
        self.open_reads.clear();
        for slot in &mut self.slots {
            slot.is_read = false;
            slot.setters.clear();
        }
    }

    /// What a variable holds, where it need not exist.
    pub(crate) fn peek(&mut self, name: &str) -> Content {
        let number = self.number(name);
        self.slots[number].is_read = true;
        self.slots[number].content.clone()
    }

    pub(crate) fn read(&mut self, name: &str) -> Typed {
        let content = self.peek(name);
        let number = self.number(name);
        let slot = &self.slots[number];
        let position = self.position;
        let is_set = slot.setters.contains(&(position.script, position.is_background));
        if slot.initial.is_none() && !is_set {
            self.open_reads.push(Read { name: name.into(), position });
        }
        match content {
            Content::Unset => Kind::Unknown.of(Expr::Variable(number)),
            Content::Constant(value) => kind_of(&value).of(Expr::Constant(value)),
            Content::Varying(kind) => kind.of(Expr::Variable(number)),
        }
    }

    pub(crate) fn assign(&mut self, name: &str, new: Content) -> usize {
        let number = self.number(name);
        let slot = &mut self.slots[number];
        let joined = match &slot.content {
            Content::Unset => new,
            old if *old == new => new,
            old => Content::Varying(old.kind().either(new.kind())),
        };
        if slot.is_read && joined != slot.content {
            self.stale_at = Some(self.position);
        }
        slot.content = joined;
        slot.setters.insert((self.position.script, self.position.is_background));
        number
    }

    /// The first read of a variable that nothing can have set.
    pub(crate) fn undefined(&self) -> Option<(Position, Refusal)> {
        let Read { name, position } = self.open_reads.iter().find(|Read { name, position }| {
            let can_precede = |&(script, is_background): &(usize, bool)| match script {
                // An earlier run of this script may have skipped the read.
                _ if script == position.script => position.is_conditional,
                _ => !is_background && !position.is_background,
            };
            !self.slots[self.numbers[name]].setters.iter().any(can_precede)
        })?;
        Some((*position, mistake(format_args!("nothing has set the variable `{name}`"))))
    }

    pub(crate) fn initial_values(&self) -> Vec<Value> {
        self.slots.iter().map(|slot| slot.initial.clone().unwrap_or_default()).collect()
    }
}

impl Content {
    fn kind(&self) -> Kind {
        match *self {
            Self::Unset => Kind::Unknown,
            Self::Constant(ref value) => kind_of(value),
            Self::Varying(kind) => kind,
        }
    }
}

fn kind_of(value: &Value) -> Kind {
    match value {
        Value::Null => Kind::Unknown,
        Value::Boolean(_) => Kind::Boolean,
        Value::Integer(_) => Kind::Integer,
        Value::Float(_) => Kind::Double,
        Value::Text(_) => Kind::Text,
    }
}

/// The variable's name at the start of this text, which follows a colon. It may be empty.
pub(crate) fn name_at(text: &str) -> &str {
    let end = text.find(|c| !is_name_character(c)).unwrap_or(text.len());
    if text.starts_with(|c: char| c.is_ascii_digit()) { "" } else { &text[..end] }
}

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || !character.is_ascii()
}

pub(crate) fn check_name(name: &str) -> Result<(), Refusal> {
    if name.is_empty() || name_at(name) != name {
        return Err(mistake(format_args!("`{name}` is not a valid name for a variable")));
    }
    Ok(())
}
