\set first random(1, 19901)
SELECT sum(stock) FROM items WHERE id BETWEEN :first AND :first + 99;
