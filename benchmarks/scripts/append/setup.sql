CREATE TABLE events (
  id bigserial PRIMARY KEY,
  device int NOT NULL,
  created timestamp NOT NULL,
  message text NOT NULL
);
