\echo Use "CREATE EXTENSION pool_manager" to load this file. \quit

CREATE FUNCTION require_preload() RETURNS void
    AS 'MODULE_PATHNAME', 'pool_manager_require_preload' LANGUAGE C;
SELECT require_preload();
DROP FUNCTION require_preload();

-- Whoever owns the schema could swap the objects that superusers call.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper
            FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'pool_manager') THEN
        RAISE EXCEPTION 'schema "pool_manager" belongs to a role that is not a superuser'
            USING HINT = 'Drop the schema, or give it to a superuser.';
    END IF;
END
$$;

GRANT USAGE ON SCHEMA pool_manager TO PUBLIC;
COMMENT ON SCHEMA pool_manager IS 'Views and functions of the pool_manager extension';

CREATE FUNCTION role_named(role name) RETURNS oid
    AS 'MODULE_PATHNAME', 'pool_manager_role_named' LANGUAGE C STABLE;
COMMENT ON FUNCTION role_named IS
    'Internal: the role with this name, as spelled or in lower case; an error if there is none';

