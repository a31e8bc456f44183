-- The session that a sub-agent or a teammate works for, and is deleted with.
ALTER TABLE sessions ADD COLUMN owner TEXT;

CREATE INDEX sessions_by_owner ON sessions (owner) WHERE owner NOT NULL;
