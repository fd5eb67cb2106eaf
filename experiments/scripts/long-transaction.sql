-- A session that opens a transaction, leaves it idle for a while, and ends it.
-- What it holds meanwhile: 0 is nothing, 1 a snapshot, and 2 a transaction id.
\sleep 2 s
\if :holds = 1
BEGIN ISOLATION LEVEL REPEATABLE READ;
\else
BEGIN;
\endif
SELECT abalance FROM pgbench_accounts WHERE aid = 1;
\if :holds = 2
SELECT txid_current();
\endif
\sleep 8 s
COMMIT;
\sleep 2000 s
