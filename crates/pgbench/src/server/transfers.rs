//! The script with which a database is crashed: TPC-B, with values that the caller chooses.
//!
//! With receipts, each transfer also adds a row to a queue, and may delete an earlier one's. Their long
//! keys rise, so a few transfers split a leaf, and a few more leave one empty for vacuum to remove.

use flushlab_settings::{SettingError, Settings, TextFile, Value};
use flushlab_workload::Hardware;

use super::Transfer;
use crate::benchmark::built_in::TRANSFER;
use crate::plan::Plan;

const SETUP: &str =
    "TABLE receipts (transfer bigint PRIMARY KEY, number bigserial UNIQUE, teller int, words text);
    CREATE INDEX ON receipts (teller);
    CREATE INDEX ON receipts (words);";
const VARIABLES: [&str; 9] =
    ["id", "aid", "tid", "bid", "delta", "savepoints", "blunders", "settles", "commits"];
const ADD_RECEIPT: &str = "INSERT INTO receipts (transfer, teller, words) \
    VALUES (:id, :tid % 3, lpad(:id::text, 20, '0') || repeat('x', 250 + :aid % 200));";

/// How a transfer goes, besides what it moves.
#[derive(Clone, Copy, Debug, Default)]
pub struct Course {
    /// Whether the teller and the history are changed in sub-transactions.
    pub has_savepoints: bool,
    /// Whether a sub-transaction changes rows wrongly, and rolls back.
    pub blunders: bool,
    /// The transfer whose receipt it deletes.
    pub settles: Option<u64>,
    /// Whether it rolls back at its end.
    pub rolls_back: bool,
}

/// The values of [`VARIABLES`].
pub(super) fn values(transfer: &Transfer, course: Course) -> [i64; 9] {
    let Transfer { id, account, teller, branch, delta } = *transfer;
    [
        id as i64,
        account.into(),
        teller.into(),
        branch.into(),
        delta.into(),
        course.has_savepoints.into(),
        course.blunders.into(),
        course.settles.map_or(-1, |id| id as i64),
        (!course.rolls_back).into(),
    ]
}

fn script(has_receipts: bool) -> String {
    let [account, read, teller, branch, record] = TRANSFER;
    let variables = VARIABLES.map(|name| format!("\\set {name} random(0, 1)\n")).concat();
    let savepoint = "\\if :savepoints\nSAVEPOINT next;\n\\endif";
    let with_receipts = |text: &str| if has_receipts { text.to_owned() } else { String::new() };
    let receipts = with_receipts(&format!(
        "{ADD_RECEIPT}\n\\if :settles >= 0\nDELETE FROM receipts WHERE transfer = :settles;\n\\endif"
    ));
    let spoil = with_receipts(
        "UPDATE receipts SET teller = 9 WHERE transfer = :id;\nDELETE FROM receipts WHERE transfer = :id;",
    );
    format!(
        "{variables}BEGIN;\n{account}\n{read}\n{savepoint}\n{teller}\n{branch}\n{savepoint}\n{record}\n{receipts}
        \\if :blunders\nSAVEPOINT blunder;\n{account}\n{record}\n{spoil}\nROLLBACK TO blunder;\n\\endif
        \\if :commits\nCOMMIT;\n\\else\nROLLBACK;\n\\endif\n"
    )
}

impl Plan {
    /// The plan of a [`Server`](super::Server) with these settings, which are those of `tpcb-like`.
    pub fn of_transfers(
        settings: &Settings,
        hardware: Hardware,
        has_receipts: bool,
    ) -> Result<Self, SettingError> {
        let file = |name: &str, text: String| {
            Value::Files(vec![TextFile { name: name.to_owned(), weight: 1, text: text.into() }])
        };
        let plain = Self::new(settings, hardware.clone())?;
        let mut own = settings.clone();
        own.insert("workload.script", Value::Text("custom".to_owned()));
        own.insert("workload.files", file("transfer", script(has_receipts)));
        if has_receipts {
            let kind = if plain.tables.logged { "" } else { "UNLOGGED" };
            own.insert("workload.setup", file("receipts", format!("CREATE {kind} {SETUP}")));
        }
        // Each statement takes as long as it does in TPC-B, whose time for a transaction may be given.
        own.insert("workload.cpu_per_txn", Value::Auto);
        let mut plan = Self::with_any_tables(&own, hardware)?;
        plan.costs.scale_statements(plain.costs.factor);
        Ok(plan)
    }
}
