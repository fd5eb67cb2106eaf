\set id random_zipfian(1, :rows, 1.1)
UPDATE counters SET hits = hits + 1 WHERE id = :id;
