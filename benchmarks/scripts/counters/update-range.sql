\set first random(1, :rows - 9)
\set last :first + 9
UPDATE counters SET hits = hits + 1 WHERE id BETWEEN :first AND :last;
