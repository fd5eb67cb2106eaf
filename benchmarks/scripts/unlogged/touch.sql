\set id random(1, :rows)
\set length random(20, 120)
UPDATE sessions SET seen = now(), state = repeat('y', :length) WHERE id = :id;
