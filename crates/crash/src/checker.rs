//! The checker: what the clients were told, against what the tables hold after recovery.

use std::collections::{BTreeMap, BTreeSet};

use flushlab_pgbench::{Balance, Contents, Receipt, Transfer};
use flushlab_platform::Nanos;

const TABLES: [&str; 3] = ["account", "teller", "branch"];

/// Every transfer that may be in the database.
pub(crate) struct Checker {
    /// Each table's balances as it was loaded, by key from 1.
    initial: [Vec<i32>; 3],
    transfers: BTreeMap<u64, (Transfer, Standing)>,
    /// For each transfer that deletes a receipt: whose.
    settlements: BTreeMap<u64, u64>,
}

#[derive(Clone, Copy)]
enum Standing {
    /// Its client had no answer, so it may be there or not.
    InDoubt,
    /// It was acknowledged this long before the crash.
    Acknowledged(Nanos),
    /// An earlier recovery showed it.
    Recovered,
}

/// What one recovery got wrong.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Finding {
    /// Acknowledged since the last check, and gone.
    pub lost: u64,
    /// How long before the crash the oldest of those was acknowledged.
    pub oldest_lost: Nanos,
    /// There at the last check, and gone.
    pub lost_again: u64,
    /// The first thing that no set of whole transactions explains.
    pub corruption: Option<String>,
}

impl Checker {
    pub(crate) fn new(loaded: &Contents) -> Self {
        let by_key = |rows: &Vec<Balance>| {
            let mut rows = rows.clone();
            rows.sort_by_key(|row| row.key);
            rows.iter().map(|row| row.amount).collect()
        };
        Self {
            initial: loaded.balances.each_ref().map(by_key),
            transfers: BTreeMap::new(),
            settlements: BTreeMap::new(),
        }
    }

    pub(crate) fn begin(&mut self, transfer: Transfer, settles: Option<u64>) {
        self.settlements.extend(settles.map(|other| (transfer.id, other)));
        self.transfers.insert(transfer.id, (transfer, Standing::InDoubt));
    }

    pub(crate) fn acknowledge(&mut self, id: u64, before_crash: Nanos) {
        let (_, standing) = self.transfers.get_mut(&id).expect("it was begun");
        *standing = Standing::Acknowledged(before_crash);
    }

    /// From now on, what is in the history must stay, and what is not must never appear.
    pub(crate) fn check(&mut self, contents: &Contents) -> Finding {
        let (mut absent, mut finding) = (std::mem::take(&mut self.transfers), Finding::default());
        for row in &contents.history {
            if absent.remove(&row.id).is_some_and(|(sent, _)| sent == *row) {
                self.transfers.insert(row.id, (*row, Standing::Recovered));
            } else {
                let cause =
                    || format!("the history has a row twice, or one that can't be there: {row:?}");
                finding.corruption.get_or_insert_with(cause);
            }
        }
        for (_, standing) in absent.into_values() {
            match standing {
                Standing::InDoubt => {}
                Standing::Acknowledged(age) => {
                    finding.lost += 1;
                    finding.oldest_lost = finding.oldest_lost.max(age);
                }
                Standing::Recovered => finding.lost_again += 1,
            }
        }
        let tables = || {
            (0..3).try_for_each(|table| self.check_table(table, &contents.balances[table])).err()
        };
        let receipts = || self.check_receipts(contents.receipts.as_deref()?).err();
        finding.corruption = finding.corruption.or_else(tables).or_else(receipts);
        finding
    }

    /// Each transfer in the history must have its receipt, unless another there has deleted it.
    fn check_receipts(&self, receipts: &[Receipt]) -> Result<(), String> {
        let mut unseen: BTreeSet<_> = self.transfers.keys().copied().collect();
        for settled in self.transfers.keys().filter_map(|id| self.settlements.get(id)) {
            unseen.remove(settled);
        }
        for &Receipt { transfer, is_indexed } in receipts {
            if !unseen.remove(&transfer) {
                return Err(format!("transfer {transfer} has a receipt too many"));
            } else if !is_indexed {
                return Err(format!(
                    "an index does not lead to the receipt of transfer {transfer}"
                ));
            }
        }
        unseen
            .first()
            .map_or(Ok(()), |transfer| Err(format!("transfer {transfer} has lost its receipt")))
    }

    /// Each balance must be what the history makes it. That is stronger than TPC-B's equal sums, and
    /// fails for a transaction that is there in part.
    fn check_table(&self, table: usize, rows: &[Balance]) -> Result<(), String> {
        let (name, mut expected) = (TABLES[table], self.initial[table].clone());
        for (transfer, _) in self.transfers.values() {
            let key = [transfer.account, transfer.teller, transfer.branch][table];
            let balance = &mut expected[key as usize - 1];
            *balance = balance.wrapping_add(transfer.delta);
        }
        let mut unseen: Vec<_> = expected.into_iter().map(Some).collect();
        for &Balance { key, amount, is_indexed, .. } in rows {
            match unseen.get_mut((key as usize).wrapping_sub(1)).map(Option::take) {
                None => {
                    return Err(format!("there is a row for {name} {key}, which never existed"));
                }
                Some(None) => return Err(format!("{name} {key} has two rows")),
                Some(Some(expected)) if amount != expected => {
                    return Err(format!(
                        "{name} {key} has a balance of {amount}, and the history makes it {expected}"
                    ));
                }
                _ if !is_indexed => return Err(format!("the index does not lead to {name} {key}")),
                _ => {}
            }
        }
        let missing = unseen.iter().position(Option::is_some);
        missing.map_or(Ok(()), |index| Err(format!("{name} {} has no row", index + 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transfer(id: u64, account: u32, delta: i32) -> Transfer {
        Transfer { id, account, delta, teller: 1, branch: 1 }
    }

    /// Two accounts, one teller and one branch, after `history`.
    fn after(history: &[Transfer]) -> Contents {
        let row = |key, of_account: bool| {
            let own = history.iter().filter(|transfer| !of_account || transfer.account == key);
            Balance { key, amount: own.map(|own| own.delta).sum(), is_indexed: true }
        };
        let last = history.last().map(|last| Receipt { transfer: last.id, is_indexed: true });
        Contents {
            balances: [vec![row(2, true), row(1, true)], vec![row(1, false)], vec![row(1, false)]],
            history: history.to_vec(),
            receipts: Some(Vec::from_iter(last)),
        }
    }

    /// The first is acknowledged, and the second in doubt.
    fn crashed() -> (Checker, [Transfer; 2]) {
        let (mut checker, transfers) =
            (Checker::new(&after(&[])), [transfer(7, 1, 5), transfer(8, 2, -3)]);
        checker.begin(transfers[0], None);
        checker.begin(transfers[1], Some(7));
        checker.acknowledge(7, Nanos(40));
        (checker, transfers)
    }

    #[test]
    fn only_an_acknowledged_commit_is_owed() {
        let [acknowledged, in_doubt] = crashed().1;
        assert_eq!(crashed().0.check(&after(&[acknowledged])), Finding::default());
        assert_eq!(crashed().0.check(&after(&[acknowledged, in_doubt])), Finding::default());
        let lost = Finding { lost: 1, oldest_lost: Nanos(40), ..Finding::default() };
        assert_eq!(crashed().0.check(&after(&[in_doubt])), lost);
    }

    #[test]
    fn a_recovery_settles_all_doubt() {
        let (mut checker, both) = crashed();
        checker.check(&after(&both));
        assert_eq!(checker.check(&after(&both[..1])).lost_again, 1);
        assert!(checker.check(&after(&both)).corruption.unwrap().contains("can't be there"));
    }

    #[test]
    fn finds_each_kind_of_corruption() {
        type Damage = fn(&mut Contents);
        let cases: [(Damage, &str); 11] = [
            (|contents| contents.receipts = Some(Vec::new()), "transfer 8 has lost its receipt"),
            (|contents| contents.receipts.as_mut().unwrap()[0].transfer = 7, "a receipt too many"),
            (
                |contents| contents.receipts.as_mut().unwrap()[0].is_indexed = false,
                "to the receipt",
            ),
            (|contents| contents.balances[1][0].amount = 5, "teller 1 has a balance of 5"),
            (|contents| _ = contents.history.pop(), "account 2 has a balance of -3"),
            (|contents| contents.history[0].delta = 6, "can't be there"),
            (|contents| contents.history.push(contents.history[0]), "a row twice"),
            (
                |contents| contents.balances[0].push(contents.balances[0][0]),
                "account 2 has two rows",
            ),
            (|contents| contents.balances[2].clear(), "branch 1 has no row"),
            (|contents| contents.balances[0][0].key = 0, "never existed"),
            (|contents| contents.balances[0][1].is_indexed = false, "does not lead to account 1"),
        ];
        for (damage, expected) in cases {
            let (mut checker, both) = crashed();
            let mut contents = after(&both);
            damage(&mut contents);
            let found = checker.check(&contents).corruption.unwrap();
            assert!(found.contains(expected), "{found}");
        }
    }
}
