\set id random(1, 390)
SELECT 1;
SELECT amount FROM things WHERE id BETWEEN :id AND :id + 5;
SELECT count(*) FROM things WHERE id BETWEEN :id AND :id + 5;
UPDATE things SET amount = amount + 1 WHERE id BETWEEN :id AND :id + 2;
INSERT INTO events (kind) VALUES (1), (2), (3);
DELETE FROM events WHERE id = :id;
