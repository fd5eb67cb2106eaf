-- The first row has the lower key, so that no two clients deadlock.
\set low random(1, :rows / 2)
\set high random(:rows / 2 + 1, :rows)
\set fate random(1, 4)
BEGIN;
UPDATE counters SET hits = hits + 1 WHERE id = :low;
SAVEPOINT second;
UPDATE counters SET hits = hits - 1 WHERE id = :high;
\if :fate = 1
ROLLBACK;
\elif :fate = 2
ROLLBACK TO SAVEPOINT second;
COMMIT;
\else
RELEASE SAVEPOINT second;
COMMIT;
\endif
