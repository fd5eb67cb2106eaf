//! Any files compile or are refused at one of their lines, and nothing that compiles can panic.
//!
//! An input is a script, and then optionally a zero byte and more set-up.

#![no_main]

use flushlab_schema::{Fill, Table, Value};
use flushlab_script::{
    Cell, Command, Expr, Operation, Output, Role, START_TIME, Scope, Source, Sources, compile,
};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

/// Without a table, few statements would get past their FROM.
const TABLE: &str = "CREATE TABLE t (id serial PRIMARY KEY, a int, b bigint, code char(3), note text); \
    INSERT INTO t (a) SELECT g FROM generate_series(1, 100) g; ";

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (script, more) = input.split_once('\0').unwrap_or((input, ""));
    let setup = format!("{TABLE}{more}");
    let compiled = compile(Sources {
        setup: Some(Source { name: "setup", text: &setup }),
        scripts: vec![(Source { name: "script", text: script }, 1)],
        variables: vec![("x".into(), Value::Integer(-3)), ("s".into(), Value::Text("é'".into()))],
        binds_parameters: input.len() % 2 == 1,
        ..Sources::default()
    });
    let program = match compiled {
        Ok(program) => program.shrunk(7),
        Err(error) => {
            let text = if error.role == Role::Setup { &setup } else { script };
            assert!((1..=text.split('\n').count()).contains(&(error.line as usize)), "{error}");
            return;
        }
    };
    program.tables.iter().for_each(check_rows);
    let mut client = Client(program.variables, Xoshiro256PlusPlus::seed_from_u64(0));
    for (place, (command, _)) in program.scripts[0].commands.iter().enumerate() {
        match command {
            Command::Set { variable, value } => {
                client.0[*variable] = value.evaluate(&mut client).unwrap_or_default();
            }
            Command::Sleep(time) => _ = time.evaluate(&mut client),
            Command::JumpUnless { condition, to } => {
                _ = condition.holds(&mut client);
                assert!(*to > place);
            }
            _ => {}
        }
    }
    for statement in &program.scripts[0].statements {
        for expr in expressions(&statement.operation) {
            _ = expr.evaluate(&mut client);
        }
    }
});

/// The engine lays out pages from the promised lengths, without computing the values.
fn check_rows(table: &Table) {
    let rows = &table.rows;
    for row in [0, 1, rows.count / 2, rows.count.wrapping_sub(1)] {
        if row >= rows.count || rows.filter.as_ref().is_some_and(|filter| !(filter.0)(row)) {
            continue;
        }
        for (fill, column) in rows.fills.iter().zip(&table.columns) {
            let length = match fill.value(row) {
                Err(_) => continue,
                Ok(Value::Null) => None,
                Ok(Value::Text(text)) => Some(text.len()),
                Ok(value) => Some(value.as_integer().map(|_| 0).expect("no column holds a float")),
            };
            assert!(length.is_some() || column.is_nullable);
            if let Fill::Computed { length: promised @ Some(_), .. } = fill {
                assert_eq!(length, *promised);
            }
        }
    }
}

fn expressions(operation: &Operation) -> Vec<&Expr> {
    match operation {
        Operation::Evaluate { outputs, sleep, .. } => outputs.iter().chain(sleep).collect(),
        Operation::Select(select) => {
            let outputs =
                if let Output::Rows(outputs) = &select.output { &outputs[..] } else { &[] };
            outputs.iter().chain(&select.search.equal).chain(&select.search.filter).collect()
        }
        Operation::Update { assignments, .. } => assignments.iter().map(|it| &it.1).collect(),
        Operation::Insert(insert) => {
            let cells = insert.rows.iter().flatten();
            cells
                .filter_map(|cell| if let Cell::Value(it) = cell { Some(it) } else { None })
                .collect()
        }
        _ => Vec::new(),
    }
}

struct Client(Vec<Value>, Xoshiro256PlusPlus);

impl Scope for Client {
    fn variable(&self, number: usize) -> &Value {
        &self.0[number]
    }

    fn column(&self, number: usize) -> Value {
        if number < 3 { Value::Integer(i32::MAX.into()) } else { Value::Text("é  ".into()) }
    }

    fn random(&mut self) -> &mut Xoshiro256PlusPlus {
        &mut self.1
    }

    fn transaction_time(&self) -> i64 {
        START_TIME
    }

    fn clock_time(&self) -> i64 {
        START_TIME
    }

    fn xid(&self) -> i64 {
        3
    }
}
