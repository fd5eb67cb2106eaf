//! The built-in scripts, in the language of any other.

use flushlab_engine::Tables;

use crate::config::Script;

const UPDATE_ACCOUNT: &str =
    "UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;";
const READ_ACCOUNT: &str = "SELECT abalance FROM pgbench_accounts WHERE aid = :aid;";
const LOCK_ACCOUNT: &str = "SELECT abalance FROM pgbench_accounts WHERE aid = :aid FOR UPDATE;";
const UPDATE_TELLER: &str =
    "UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;";
const UPDATE_BRANCH: &str =
    "UPDATE pgbench_branches SET bbalance = bbalance + :delta WHERE bid = :bid;";
const RECORD: &str = "INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) \
    VALUES (:tid, :bid, :aid, :delta, CURRENT_TIMESTAMP);";
const SAVEPOINT: &str = "SAVEPOINT next;";

/// The steps of a TPC-B transaction.
pub(crate) const TRANSFER: [&str; 5] =
    [UPDATE_ACCOUNT, READ_ACCOUNT, UPDATE_TELLER, UPDATE_BRANCH, RECORD];

/// `touch-relations` has the text of `select-only`. No script can choose its table at random, so its
/// statement is redirected when it runs.
pub(super) fn text(script: Script, tables: &Tables, savepoints: usize) -> String {
    let account = format!("\\set aid random(1, {})\n", tables.account_count());
    let statements = match script {
        Script::SelectOnly | Script::TouchRelations => return account + READ_ACCOUNT,
        Script::TpcbLike => TRANSFER.to_vec(),
        Script::SimpleUpdate => vec![UPDATE_ACCOUNT, READ_ACCOUNT, RECORD],
        Script::Savepoints => {
            let usual = [LOCK_ACCOUNT, SAVEPOINT, UPDATE_TELLER, SAVEPOINT, LOCK_ACCOUNT];
            [&usual[..], &[SAVEPOINT, RECORD].repeat(savepoints - 2)].concat()
        }
        Script::WalAppend | Script::Custom => unreachable!("{script} has no text of its own"),
    };
    format!(
        "{account}\\set tid random(1, 10 * {scale})\n\\set bid random(1, {scale})\n\
         \\set delta random(-5000, 5000)\nBEGIN;\n{}\nCOMMIT;\n",
        statements.join("\n"),
        scale = tables.scale,
    )
}
