-- The budgets that a person has filled again.
CREATE TABLE renewals (
    account TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    -- Only rows of `spending` after this one count against the account.
    request INTEGER NOT NULL
) STRICT;
