CREATE TABLE things (id integer PRIMARY KEY, kind integer, amount integer, words text);
INSERT INTO things SELECT n, n % 3, 0, lpad(n::text, 300, '0') FROM generate_series(1, 400) AS n;
CREATE INDEX ON things (kind);
CREATE INDEX ON things (amount);
CREATE INDEX ON things (words);
CREATE TABLE events (id serial, kind integer) PARTITION BY HASH (id);
CREATE TABLE even PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE odd PARTITION OF events FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX ON events (id);
