
-- Drawing for report(), whose lines are at most 78 columns, so that psql fits them into 80.

CREATE FUNCTION glyph(code_point integer, plain text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF getdatabaseencoding() = 'UTF8' AND pg_client_encoding() = 'UTF8' THEN
        RETURN chr(code_point);
    END IF;
    RETURN plain;
END
$$;
COMMENT ON FUNCTION glyph IS 'Internal: a Unicode character, or ASCII where it cannot be shown';

CREATE FUNCTION sparkline(points float8[]) RETURNS text LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT string_agg(coalesce(glyph(9601 + level, substr('_.,-~=*#', level + 1, 1)), ' '), ''
                      ORDER BY position)
    FROM (SELECT position, round(7 * point / greatest(max(point) OVER (), 1))::integer AS level
          FROM unnest(points) WITH ORDINALITY AS series (point, position)) AS levels;
END;
COMMENT ON FUNCTION sparkline IS 'Internal: a bar for each point, and a gap for NULL';

CREATE FUNCTION fitted(content text, width integer) RETURNS text LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
    SELECT CASE WHEN length(line) > width THEN left(line, width - 2) || '..'
                ELSE rpad(line, width) END
    FROM regexp_replace(coalesce(content, ''), '[[:cntrl:]]+', ' ', 'g') AS line;
END;
COMMENT ON FUNCTION fitted IS 'Internal: text on one line, cut or padded to a width';

-- Never breaks inside quotes, so that a wrapped statement still runs when it is pasted.
CREATE FUNCTION wrapped(content text, indent integer) RETURNS SETOF text
LANGUAGE plpgsql IMMUTABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    word text;
    line text := '';
BEGIN
    FOR word IN
        SELECT (regexp_matches(content, $re$(?:'[^']*'|"[^"]*"|[^ '"])+|['"]$re$, 'g'))[1]
    LOOP
        IF line <> '' AND indent + length(line) + length(word) >= 78 THEN
            RETURN NEXT repeat(' ', indent) || line;
            line := '';
        END IF;
        line := concat_ws(' ', nullif(line, ''), word);
    END LOOP;
    RETURN NEXT repeat(' ', indent) || line;
END
$$;
COMMENT ON FUNCTION wrapped IS 'Internal: text broken into indented lines';
