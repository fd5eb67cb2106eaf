\set low random(1, :rows / 2)
\set high random(:rows / 2 + 1, :rows)
\startpipeline
BEGIN;
UPDATE counters SET hits = hits + 1 WHERE id = :low;
UPDATE counters SET hits = hits - 1 WHERE id = :high;
SELECT hits FROM counters WHERE id = :low;
COMMIT;
\endpipeline
