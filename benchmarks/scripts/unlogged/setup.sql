CREATE UNLOGGED TABLE sessions (
  id int PRIMARY KEY,
  seen timestamp NOT NULL,
  state text NOT NULL
);
INSERT INTO sessions SELECT i, now(), repeat('x', 50) FROM generate_series(1, :rows) i;
