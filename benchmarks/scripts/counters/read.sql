\set id random(1, :rows)
SELECT hits FROM counters WHERE id = :id;
