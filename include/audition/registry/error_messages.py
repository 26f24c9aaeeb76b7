"""What to tell an operator when the database refuses."""

import re

from sqlalchemy import Engine, exc

from audition.errors import describe

LOCKED = (
    "The registry is locked by another transaction, which is stalled or slow. Try again shortly."
)


def explain(error: exc.DBAPIError, engine: Engine) -> str | None:
    """None for an error that is the statement's own, such as a broken constraint."""
    cause = error.orig or error
    said, state = str(cause).partition("\n")[0], getattr(cause, "sqlstate", None)
    if state == "55P03" or getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
        return LOCKED
    if state == "25006":
        return (
            "The registry's PostgreSQL is read-only. Point database_url at the primary and not at "
            "a standby, and check that default_transaction_read_only is off."
        )
    if state == "42501":
        return _missing_right(said, engine)
    if state == "42P01":
        return f"The registry lacks a table ({said}). Run `audition setup`."
    # SQLite's corrupt file is a DatabaseError, and of no narrower kind.
    is_outage = isinstance(error, exc.OperationalError) or type(error) is exc.DatabaseError
    if is_outage or error.connection_invalidated:
        return _refused_connection(str(cause), engine) or (
            f"The registry is unavailable ({describe(cause)}). "
            "Check database_url, the database and its free space."
        )
    return None


def missing_create(engine: Engine, schema: str | None) -> str:
    role, database = _names(engine)
    schema = engine.dialect.identifier_preparer.quote(schema or "public")
    return (
        f"The role {role} may not create the registry's tables. Connect to the database "
        f"{database} as its owner, and run: GRANT USAGE, CREATE ON SCHEMA {schema} TO {role};"
    )


def _missing_right(said: str, engine: Engine) -> str:
    """PostgreSQL has one code for every missing right, so only its words tell which."""
    if schema := re.search(r"permission denied for schema (.+)", said):
        return missing_create(engine, schema[1])
    role, _ = _names(engine)
    return (
        f"The role {role} lacks a right in the registry ({said}). It must own the registry's "
        "tables. Name the role that does in database_url, or as a superuser run this for each "
        f"of them: ALTER TABLE NAME OWNER TO {role};"
    )


def _refused_connection(said: str, engine: Engine) -> str | None:
    """libpq gives no code for these, only the server's words."""
    role, database = _names(engine)
    if re.search(r'database ".*" does not exist', said):
        return (
            f"The registry's database {database} does not exist. Correct database_url, or as a "
            f"superuser run: CREATE DATABASE {database} OWNER {role};"
        )
    if re.search(r'authentication failed|no password supplied|role ".*" does not exist', said):
        return (
            f"PostgreSQL refused the login of {role}. Check the user and the password in "
            "database_url, where a character such as @ or / is written as %40 or %2F."
        )
    if "permission denied for database" in said:
        return (
            f"The role {role} may not connect to the registry. As the database's owner, run: "
            f"GRANT CONNECT ON DATABASE {database} TO {role};"
        )
    return None


def _names(engine: Engine) -> tuple[str, str]:
    """The role and the database, as SQL spells them."""
    quote, url = engine.dialect.identifier_preparer.quote, engine.url
    role = quote(url.username) if url.username else "ROLE"
    return role, quote(url.database) if url.database else role
