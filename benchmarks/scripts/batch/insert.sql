\set a random(1, 100000)
\set b random(1, 100000)
\set c random(1, 100000)
\set d random(1, 100000)
\set e random(1, 100000)
\set value random(0, 1000000)
INSERT INTO readings (sensor, value) VALUES (:a, :value), (:b, :value), (:c, :value), (:d, :value), (:e, :value);
