CREATE TABLE passwords (
    person TEXT PRIMARY KEY REFERENCES people,
    hash TEXT NOT NULL,
    -- A link from an admin has set it since their last promotion, so that admin may have signed in as them.
    was_reset_by_admin BOOLEAN NOT NULL DEFAULT FALSE
) {clustered};

-- Sessions and access tokens. Only a digest is kept, so a copy of the database signs nobody in.
CREATE TABLE tokens (
    digest TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    kind TEXT NOT NULL,
    person TEXT NOT NULL REFERENCES people,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
) {clustered};
CREATE INDEX tokens_by_person ON tokens (person, expires_at);

CREATE TABLE invitations (
    email TEXT PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    invited_by TEXT NOT NULL REFERENCES people,
    expires_at BIGINT NOT NULL
);

-- Has its one row once the setup token has been used.
CREATE TABLE setup (done BIGINT PRIMARY KEY);

CREATE TABLE login_failures (
    email TEXT NOT NULL,
    -- Or the name of a device that has signed in before.
    address TEXT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX login_failures_by_email ON login_failures (email);
CREATE INDEX login_failures_by_time ON login_failures (at);

-- A link that sets a new password. A person has one at a time.
CREATE TABLE password_resets (
    person TEXT PRIMARY KEY REFERENCES people,
    digest TEXT NOT NULL,
    issued_by TEXT NOT NULL REFERENCES people,
    expires_at BIGINT NOT NULL
) {clustered};

-- Who a person is to an identity provider. An address can pass to someone else; a subject cannot.
CREATE TABLE oidc_identities (
    issuer TEXT NOT NULL,
    subject TEXT NOT NULL,
    person TEXT NOT NULL REFERENCES people,
    PRIMARY KEY (issuer, subject),
    UNIQUE (person, issuer)
) {clustered};
