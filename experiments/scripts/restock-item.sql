\set id random(1, 20000)
UPDATE items SET stock = stock + 1 WHERE id = :id;
