CREATE TABLE scores (
  player int PRIMARY KEY,
  score int NOT NULL,
  name text NOT NULL
);
INSERT INTO scores SELECT i, i * 7919 % 1000003, repeat('x', 30) FROM generate_series(1, :rows) i;
CREATE INDEX ON scores (score);
