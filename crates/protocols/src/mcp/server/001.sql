-- Has its one row once an admin has chosen which apps MCP clients may reach. `apps` is a JSON list.
CREATE TABLE mcp_access (
    id BIGINT PRIMARY KEY,
    mode TEXT NOT NULL,
    apps TEXT NOT NULL
);
