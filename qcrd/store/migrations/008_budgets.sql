-- The budgets that a person has filled again.
CREATE TABLE renewals (
    account TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    -- Only rows of `spending` after this one count against the account.
    request INTEGER NOT NULL
) STRICT;

-- Whom else a request counts against. These outlive the sessions that they name.
-- The ids of the session's ancestors, with a space after each.
ALTER TABLE spending ADD COLUMN ancestors TEXT NOT NULL DEFAULT '';
-- The schedule whose run it was part of.
ALTER TABLE spending ADD COLUMN schedule TEXT;
