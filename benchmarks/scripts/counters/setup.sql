CREATE TABLE counters (
  id int PRIMARY KEY,
  hits bigint NOT NULL,
  label text NOT NULL
) WITH (fillfactor = 80);
INSERT INTO counters SELECT i, 0, repeat('x', 40) FROM generate_series(1, :rows) i;
