//! The tables that `pgbench -i` makes.

use std::sync::Arc;

use flushlab_schema::{Column, Fill, Function, Index, Rows, Table, Type, VacuumOptions, Value};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::config::{Filler, Tables};

// Their places.
pub const ACCOUNTS: usize = 0;
pub const TELLERS: usize = 1;
pub const BRANCHES: usize = 2;
pub const HISTORY: usize = 3;

const ACCOUNTS_PER_BRANCH: u32 = 100_000;
const TELLERS_PER_BRANCH: u32 = 10;
const FILLER: usize = 84;
const PREFIX: &str = "pgbench_";
const NAMES: [&str; 7] = [
    "accounts",
    "tellers",
    "branches",
    "history",
    "accounts_pkey",
    "tellers_pkey",
    "branches_pkey",
];

/// What files, messages and traces call one of these relations.
pub(super) fn short_name(name: &str) -> Option<&'static str> {
    NAMES.into_iter().find(|&short| name.strip_prefix(PREFIX) == Some(short))
}

/// The column that a transfer changes, or in the history the one that holds its amount.
pub fn balance_column(table: usize) -> usize {
    [2, 2, 1, 3][table]
}

impl Tables {
    pub fn account_count(&self) -> u32 {
        self.accounts.unwrap_or(self.scale * ACCOUNTS_PER_BRANCH)
    }
}

/// Only an account's filler is not null.
pub fn tables(config: &Tables) -> Vec<Table> {
    use Type::{Char, Integer, Timestamp};
    let counting = |run: u32| Fill::Steps { first: 1, step: 1, run: run.into() };
    let (zero, null) = (|| Fill::Constant(Value::Integer(0)), || Fill::Constant(Value::Null));
    let table = |place: usize, integers: &[&str], others: &[(&str, Type)], count: u32, fills| {
        let name = format!("{PREFIX}{}", NAMES[place]);
        let all = integers.iter().map(|&name| (name, Integer)).chain(others.iter().copied());
        let column = |(number, (name, kind)): (usize, (&str, Type))| Column {
            name: name.to_owned(),
            kind,
            is_nullable: number > 0 || place == HISTORY,
        };
        let key = Index {
            name: format!("{name}_pkey"),
            columns: vec![0],
            is_unique: true,
            fill_factor: 90,
            precedes_rows: false,
        };
        Table {
            name,
            columns: all.enumerate().map(column).collect(),
            indexes: Vec::from_iter((place != HISTORY).then_some(key)),
            fill_factor: 100,
            is_logged: config.logged,
            vacuum: VacuumOptions::default(),
            rows: Rows { count: count.into(), fills, filter: None },
        }
    };
    vec![
        table(
            ACCOUNTS,
            &["aid", "bid", "abalance"],
            &[("filler", Char(FILLER as u32))],
            config.account_count(),
            vec![counting(1), counting(ACCOUNTS_PER_BRANCH), zero(), filler(config.filler)],
        ),
        table(
            TELLERS,
            &["tid", "bid", "tbalance"],
            &[("filler", Char(84))],
            config.scale * TELLERS_PER_BRANCH,
            vec![counting(1), counting(TELLERS_PER_BRANCH), zero(), null()],
        ),
        table(
            BRANCHES,
            &["bid", "bbalance"],
            &[("filler", Char(88))],
            config.scale,
            vec![counting(1), zero(), null()],
        ),
        table(
            HISTORY,
            &["tid", "bid", "aid", "delta"],
            &[("mtime", Timestamp), ("filler", Char(22))],
            0,
            Vec::new(),
        ),
    ]
}

fn filler(filler: Filler) -> Fill {
    let random_hex = |number: u64| {
        let mut bytes = [0; FILLER];
        Xoshiro256PlusPlus::seed_from_u64(number + 1).fill_bytes(&mut bytes);
        let digits = bytes.map(|byte| b"0123456789abcdef"[usize::from(byte >> 4)]);
        Ok(Value::Text(str::from_utf8(&digits).expect("digits are text").into()))
    };
    match filler {
        Filler::Blank => Fill::Constant(Value::Text(" ".repeat(FILLER).into())),
        Filler::RandomHex => {
            Fill::Computed { function: Function(Arc::new(random_hex)), length: Some(FILLER) }
        }
    }
}
