-- Fills, indexes and groups a table of @rows rows.
CREATE TABLE t (id INTEGER PRIMARY KEY, key TEXT, body TEXT);

WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < @rows)
INSERT INTO t
SELECT i, printf('%08x', i * 2654435761 % 4294967296), printf('%.*c', 20 + i % 80, 'x') FROM n;

CREATE INDEX by_key ON t (key);

SELECT count(*), sum(length(joined))
FROM (SELECT group_concat(upper(body)) AS joined FROM t GROUP BY substr(key, 1, 4));
