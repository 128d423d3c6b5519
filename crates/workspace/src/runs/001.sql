-- An admin may read someone else's run for a while, once its opening is in the audit log.
CREATE TABLE run_openings (
    person TEXT NOT NULL REFERENCES people,
    run_id TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (person, run_id)
) {clustered};
