-- Where in a session's log each A2A task is. What became of it is read from there.
CREATE TABLE a2a_tasks (
    -- Also the id of the input that begins its turn.
    id TEXT PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    -- The caller's names for the session and for the prompt.
    context TEXT NOT NULL,
    message TEXT NOT NULL,
    -- The cursor before the prompt.
    after INTEGER NOT NULL,
    -- These three are as last read from the log, for listing and evicting.
    state TEXT NOT NULL,
    finished INTEGER NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;

CREATE INDEX a2a_tasks_by_session ON a2a_tasks (session);
CREATE INDEX a2a_tasks_by_time ON a2a_tasks (finished, updated_at);

-- Ties a message to the question that it answered, so that sending it again answers no other.
CREATE TABLE a2a_answers (
    task TEXT NOT NULL REFERENCES a2a_tasks ON DELETE CASCADE,
    -- A digest of the message.
    digest TEXT NOT NULL,
    message TEXT NOT NULL,
    question TEXT NOT NULL,
    PRIMARY KEY (task, digest)
) STRICT;

-- Open Task calls that were given to a remote agent.
CREATE TABLE a2a_errands (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    call TEXT NOT NULL,
    agent TEXT NOT NULL,
    -- The agent's id for the work, once it has told it.
    task TEXT,
    PRIMARY KEY (session, call)
) STRICT;
