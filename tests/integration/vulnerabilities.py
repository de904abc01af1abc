"""A tiny Grype database of made-up advisories, and images that they match."""

import json
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

from harness import require

# Each affects versions below 2.0 of the Python package that is named after its severity.
ADVISORIES = {"critical": "TEST-0001", "high": "TEST-0002", "low": "TEST-0003",
              "unrated": "TEST-0004"}


def package_files(severity: str, version: str = "1.0") -> dict[str, bytes]:
    directory = f"usr/lib/python3/site-packages/{severity}-{version}.dist-info"
    text = f"Metadata-Version: 2.1\nName: {severity}\nVersion: {version}\n"
    return {f"{directory}/METADATA": text.encode()}


def offline(directory: Path) -> dict[str, str]:
    """The environment for a Grype that uses only that directory, and no network."""
    return {"GRYPE_DB_CACHE_DIR": str(directory / "db"), "GRYPE_DB_AUTO_UPDATE": "false",
            "GRYPE_CHECK_FOR_APP_UPDATE": "false", "GRYPE_EXTERNAL_SOURCES_ENABLE": "false",
            "GRYPE_DEFAULT_IMAGE_PULL_SOURCE": "docker", "XDG_CACHE_HOME": str(directory / "cache")}


def insert(database: sqlite3.Connection, table: str, **row: object) -> None:
    marks = ", ".join("?" * len(row))
    database.execute(f"insert into {table} ({', '.join(row)}) values ({marks})", [*row.values()])


def add_advisory(database: sqlite3.Connection, number: int, severity: str, name: str) -> None:
    rating = [] if severity == "unrated" else [{"scheme": "CHML", "value": severity, "rank": 1}]
    affected = {"version": {"type": "python", "constraint": "<2.0"},
                "fix": {"version": "2.0", "state": "fixed"}}
    insert(database, "blobs", id=2 * number, value=json.dumps({"id": name, "severities": rating}))
    insert(database, "blobs", id=2 * number + 1, value=json.dumps({"ranges": [affected]}))
    insert(database, "vulnerability_handles", id=number, name=name, status="active",
           provider_id="github", blob_id=2 * number)
    insert(database, "packages", id=number, ecosystem="python", name=severity)
    insert(database, "affected_package_handles", id=number, vulnerability_id=number,
           package_id=number, blob_id=2 * number + 1)


def make_database(directory: Path) -> dict[str, str]:
    """Returns the environment in which Grype uses it."""
    require("grype")
    env = offline(directory)

    def load(path: Path) -> None:
        subprocess.run(["env", *(f"{key}={value}" for key, value in env.items()),
                        "grype", "db", "import", "--quiet", str(path)], check=True)

    # Grype creates any missing tables on import, so only some are defined here.
    seed = directory / "vulnerability.db"
    with closing(sqlite3.connect(seed)) as database, database:
        database.execute("create table db_metadata (build_timestamp datetime not null, "
                         "model integer not null, revision integer not null, "
                         "addition integer not null)")
        insert(database, "db_metadata", model=6, revision=1, addition=0,
               build_timestamp=datetime.now(timezone.utc).isoformat(" ", "seconds"))
    load(seed)
    (directory / "db/6/vulnerability.db").replace(seed)
    with closing(sqlite3.connect(seed)) as database, database:
        insert(database, "providers", id="github")
        for number, (severity, name) in enumerate(ADVISORIES.items(), 1):
            add_advisory(database, number, severity, name)
    load(seed)
    return env
