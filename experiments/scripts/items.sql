-- A small table that is read and updated all the time, and one for the long transaction to write to.
CREATE TABLE items (id integer PRIMARY KEY, stock integer NOT NULL) WITH (fillfactor = 20);
INSERT INTO items SELECT n, 0 FROM generate_series(1, 20000) AS n;
CREATE TABLE journal (step integer);
