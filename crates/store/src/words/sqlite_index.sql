CREATE VIRTUAL TABLE word_index USING fts5 (terms, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');
-- FTS5 writes a segment for each transaction, so rows go in 128 at a time. A restore may bring one that is out of order.
CREATE TRIGGER word_index_add AFTER INSERT ON words
WHEN new.id - (SELECT COALESCE(MAX(id), 0) FROM word_index_docsize) NOT BETWEEN 1 AND 127
BEGIN
    INSERT INTO word_index (rowid, terms) SELECT id, terms FROM words
    WHERE id > MIN(new.id - 1, (SELECT COALESCE(MAX(id), 0) FROM word_index_docsize)) AND id <= new.id;
END;
CREATE TRIGGER word_index_remove AFTER DELETE ON words
BEGIN
    DELETE FROM word_index WHERE rowid = old.id;
END
