INSERT INTO revisions VALUES ('resources', 0);

-- Every version of every resource. A row never changes, except that the next one ends it.
CREATE TABLE resources (
    scope TEXT NOT NULL,
    -- Empty for the workspace; else the id of the app, or of the person.
    holder TEXT NOT NULL,
    path TEXT NOT NULL,
    version BIGINT NOT NULL,
    -- The revision that it began at, and the one that ended it. A run reads those of the revision that it started at.
    since BIGINT NOT NULL,
    until BIGINT,
    -- For the workspace: the apps that receive it, as a JSON list, or null for all.
    apps TEXT,
    -- Its line in an index.
    summary TEXT NOT NULL,
    -- Its size, if it goes into every turn.
    prompt_bytes BIGINT NOT NULL,
    -- An admin wrote it, or approved it, in person.
    vouched BOOLEAN NOT NULL,
    author TEXT NOT NULL REFERENCES people,
    by_agent BOOLEAN NOT NULL,
    at BIGINT NOT NULL,
    deleted BOOLEAN NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (scope, holder, path, version)
);
CREATE UNIQUE INDEX resources_current ON resources (scope, holder, path) WHERE until IS NULL;
-- Everything but the texts, so that a list or a count reads none of them.
CREATE INDEX resources_listed
    ON resources (scope, holder, path, deleted, prompt_bytes, version, apps, summary, vouched, author, by_agent, at, until)
    WHERE until IS NULL;
CREATE INDEX resources_by_revision ON resources (holder, since);
