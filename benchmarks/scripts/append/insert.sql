\set device random(1, 1000)
\set length random(20, 200)
INSERT INTO events (device, created, message) VALUES (:device, now(), repeat('x', :length));
