CREATE TABLE readings (
  id serial PRIMARY KEY,
  sensor int NOT NULL,
  value bigint NOT NULL
);
CREATE INDEX ON readings (sensor);
