-- Tokens a day. The subject is 'workspace', 'each-person', or the id of a person who has a limit of their own.
CREATE TABLE budgets (
    subject TEXT PRIMARY KEY,
    daily_tokens BIGINT NOT NULL
) {clustered};

-- What today's deleted runs had used, so that deleting a thread wins nothing back.
CREATE TABLE deleted_tokens (
    day_start BIGINT NOT NULL,
    person TEXT NOT NULL REFERENCES people,
    tokens BIGINT NOT NULL
);
