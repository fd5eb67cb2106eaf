CREATE TABLE jobs (
  id bigserial PRIMARY KEY,
  payload text NOT NULL
);
INSERT INTO jobs (payload) SELECT repeat('x', 100) FROM generate_series(1, :rows) i;
