\set first random(1, 2)
BEGIN;
UPDATE pgbench_tellers SET tbalance = 0 WHERE tid = :first;
UPDATE pgbench_tellers SET tbalance = 0 WHERE tid = 3 - :first;
COMMIT;
