"""A real schema registry: Apicurio, which speaks Confluent's protocol. It is fetched once, as Kafka is."""

import contextlib
import fcntl
import subprocess
import tarfile
import tempfile
import urllib.request
from pathlib import Path

from driftmill.cache import cache_directory
from driftmill.devbroker.java import BrokerUnavailable, find_java
from tests.pipeline import wait_until
from tests.programs import free_port, unavailable

VERSION = "2.3.1.Final"


def fetch():
    """The registry's jar. Its folder exists only once it is whole."""
    from jgo.maven import MavenContext

    home = cache_directory() / f"apicurio-registry-{VERSION}"
    home.parent.mkdir(parents=True, exist_ok=True)
    with (home.parent / "apicurio.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not home.is_dir():
            with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
                project = MavenContext(repo_cache=Path(scratch)).project(
                    "io.apicurio", "apicurio-registry-app"
                )
                archive = project.at_version(VERSION).artifact(classifier="all", packaging="tar.gz").resolve()
                with tarfile.open(archive) as packed:
                    packed.extractall(Path(scratch, "unpacked"), filter="data")
                Path(scratch, "unpacked").rename(home)
    return next(home.rglob("*-runner.jar"))


@contextlib.contextmanager
def running_registry():
    """Yields its URL, as `schema_registry` takes it."""
    try:
        java, jar = find_java(), fetch()
    except (BrokerUnavailable, OSError, RuntimeError) as error:
        unavailable(f"cannot run a schema registry: {error}")
    port = free_port()
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-Dquarkus.log.level=WARN"]
    process = subprocess.Popen([java, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", *options, "-jar", jar])

    def answers():
        assert process.poll() is None, "the registry has stopped"
        with contextlib.suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return opener.open(f"{url}/subjects", timeout=30).read()

    try:
        wait_until(answers, "the registry")
        yield url
    finally:
        process.kill()
        process.wait()
