\set id random(1, :rows)
UPDATE counters SET hits = hits + 1 WHERE id = :id;
