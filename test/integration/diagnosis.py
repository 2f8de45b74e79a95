"""Reading findings and running their fixes."""

from harness import wait_for


def findings(server, code, subject=None, severity=None, **options):
    return server.records(
        "SELECT * FROM pool_manager.findings WHERE code = %s"
        " AND subject = coalesce(%s, subject) AND severity = coalesce(%s, severity)",
        [code, subject, severity], **options)


def finding(server, code, subject, **options):
    """Waits for the finding, which must be the only one of its kind about this subject."""
    (found,) = wait_for(lambda: findings(server, code, subject, **options), f"{code} of {subject}")
    return found


def cure(server, found):
    """Pastes the fix into psql, and waits for the finding to go."""
    server.psql(found["fix"])
    wait_for(lambda: not findings(server, found["code"], found["subject"]), f"{found} to go")
