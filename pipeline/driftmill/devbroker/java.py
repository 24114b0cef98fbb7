"""Finds a Java runtime and Apache Kafka's jars for the local broker."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driftmill.cache import cache_directory
from driftmill.errors import UserError

KAFKA_VERSION = "4.1.2"
_COORDINATES = (("org.apache.kafka", "kafka_2.13", KAFKA_VERSION), ("org.slf4j", "slf4j-simple", "1.7.36"))
_OLDEST_JAVA = 17
_UNFINISHED = "kafka-unfinished-"


class BrokerUnavailable(UserError):
    """This machine lacks Java, or cannot fetch Kafka's jars."""


def find_java() -> str:
    """The `java` of JAVA_HOME, else the one on PATH."""
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if not java or not version:
        raise BrokerUnavailable(f"Apache Kafka needs Java {_OLDEST_JAVA} or later, and none is installed")
    if int(version[1]) < _OLDEST_JAVA:
        raise BrokerUnavailable(
            f"Apache Kafka needs Java {_OLDEST_JAVA} or later, but {java} is Java {version[1]}; set JAVA_HOME"
        )
    return java


def jar_directory() -> Path:
    """Where the jars are cached. It exists only once all of them are there."""
    return cache_directory() / f"kafka-{KAFKA_VERSION}"


def fetch_jars() -> Path:
    jars = jar_directory()
    if jars.is_dir():
        return jars
    try:
        jars.parent.mkdir(parents=True, exist_ok=True)
        with (jars.parent / "kafka.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not jars.is_dir():
                _download(jars)
    except (OSError, RuntimeError, ValueError, SyntaxError) as error:
        raise BrokerUnavailable(f"cannot fetch the jars of Apache Kafka {KAFKA_VERSION}: {error}") from error
    return jars


def _download(jars: Path) -> None:
    from jgo.maven import MavenContext
    from jgo.parse import Coordinate

    for abandoned in jars.parent.glob(f"{_UNFINISHED}*"):
        shutil.rmtree(abandoned)
    # jgo trusts any file in its repository, even a half-written one, so each attempt gets a new one.
    with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=jars.parent) as scratch:
        maven = MavenContext(repo_cache=Path(scratch, "repository"))
        wanted = [maven.create_dependency(Coordinate(*name, scope="compile")) for name in _COORDINATES]
        direct, transitive = maven.resolver.resolve(wanted)
        needed = [*direct, *(each for each in transitive if each.scope in ("compile", "runtime"))]
        complete = Path(scratch, "jars")
        complete.mkdir()
        with ThreadPoolExecutor(8) as pool:
            for jar in pool.map(lambda dependency: dependency.artifact.resolve(), needed):
                jar.rename(complete / jar.name)
        complete.rename(jars)
