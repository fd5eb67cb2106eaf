\set id random(:rows + 1, 2000000000)
BEGIN;
DELETE FROM counters WHERE id = :id;
INSERT INTO counters VALUES (:id, 0, 'new');
COMMIT;
