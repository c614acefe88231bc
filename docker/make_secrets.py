"""Makes the stack's secrets at its first start, and gives each service a volume with its own."""

import secrets
from pathlib import Path

from hoplab.server.auth.keys import Keys
from hoplab.util.files import home, private_folder, read_or_create


def hand_over(service: str, name: str, text: str) -> None:
    """Each image runs as another user. Only that service mounts the volume."""
    path = Path("/secrets", service, name)
    path.write_text(text)
    path.chmod(0o644)


def main() -> None:
    folder = private_folder(home() / "server")
    keys = Keys(folder)
    database, grafana, reader = (
        read_or_create(folder / name, secrets.token_hex(24).encode).decode()
        for name in ("database.password", "grafana.password", "reader.password")
    )
    hand_over("postgres", "password", database)
    hand_over("grafana", "admin.password", grafana)
    hand_over("grafana", "reader.password", reader)
    hand_over("prometheus", "metrics.token", keys.token("metrics"))
    hand_over("agents", "enrol.token", keys.token("enrol"))
    keys.token("user")
    # libpq reads this, so the password is in no environment or command line.
    passfile = folder / "pgpass"
    passfile.touch(0o600)
    passfile.write_text(f"*:*:*:hoplab:{database}\n")


if __name__ == "__main__":
    main()
