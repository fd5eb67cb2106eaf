\set player random(1, :rows)
\set score random(0, 1000002)
UPDATE scores SET score = :score WHERE player = :player;
