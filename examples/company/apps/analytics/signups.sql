-- Invented signups for the last 90 days and today. The script runs afresh for each query, so they are always recent,
-- and each row is computed from its date, so a given day always has the same ones.
CREATE TABLE signups (id INTEGER PRIMARY KEY, day TEXT, plan TEXT, source TEXT, country TEXT);

WITH RECURSIVE
    days (number) AS (
        SELECT unixepoch('now') / 86400 - 90
        UNION ALL
        SELECT number + 1 FROM days WHERE number < unixepoch('now') / 86400
    ),
    slots (slot) AS (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11)),
    people (id, day, dice) AS (
        SELECT number * 12 + slot, date(number * 86400, 'unixepoch'), (number * 12 + slot) * (number + slot) % 9973
        FROM days, slots
        -- Fewer come at the weekend.
        WHERE slot < iif(number % 7 IN (2, 3), 2, 6) + number * number % 97 % 6
    )
INSERT INTO signups
SELECT id, day,
       CASE WHEN dice % 10 < 6 THEN 'free' WHEN dice % 10 < 9 THEN 'pro' ELSE 'enterprise' END,
       '["search", "search", "referral", "newsletter", "ads"]' ->> (dice / 10 % 5),
       '["US", "US", "US", "DE", "GB", "IN", "BR"]' ->> (dice / 50 % 7)
FROM people;
