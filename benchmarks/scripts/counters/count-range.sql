\set first random(1, :rows - 99)
\set last :first + 99
SELECT count(*) FROM counters WHERE id BETWEEN :first AND :last;
