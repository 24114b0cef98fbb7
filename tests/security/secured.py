"""An Apache Kafka with a listener of each protocol, and certificates made for it."""

import contextlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from driftmill.config import Config
from driftmill.kafka.connection import connect
from tests.programs import free_port, program, running_broker

USER, PASSWORD, KEY_PASSWORD = "mill", "s3cret=of, the mill", "key-s3cret"
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")


@dataclass
class SecuredKafka:
    addresses: dict[str, str]
    """By protocol. The SSL listener demands a client certificate."""
    files: Path


def make_certificates(directory):
    def certify(name, *options):
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        command = [program("openssl"), "req", "-x509", "-subj", f"/CN={name}", "-out", f"{name}.pem"]
        subprocess.run([*command, *new_key, *options], cwd=directory, check=True, capture_output=True)

    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify("ca", "-nodes")
    certify("stranger", "-nodes")
    certify("broker", "-nodes", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("client", "-passout", f"pass:{KEY_PASSWORD}", *signed)


@contextlib.contextmanager
def secured_kafka(directory):
    make_certificates(directory)
    addresses = {protocol: f"127.0.0.1:{free_port()}" for protocol in PROTOCOLS}
    listeners = ",".join(f"{protocol}://{address}" for protocol, address in addresses.items())
    controller = f"127.0.0.1:{free_port()}"
    settings = {
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": ",".join(f"{p}:{p}" for p in PROTOCOLS) + ",CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": (directory / "broker.key").read_text(),
        "ssl.keystore.certificate.chain": (directory / "broker.pem").read_text(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.certificates": (directory / "ca.pem").read_text(),
        "listener.name.ssl.ssl.client.auth": "required",
    }
    modules = "org.apache.kafka.common.security"
    plain = f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    scram = f"{modules}.scram.ScramLoginModule required;"
    for listener, logins in [
        ("sasl_ssl", {"plain": plain, "scram-sha-256": scram, "scram-sha-512": scram}),
        ("sasl_plaintext", {"scram-sha-512": scram}),
    ]:
        settings[f"listener.name.{listener}.sasl.enabled.mechanisms"] = ",".join(logins).upper()
        for mechanism, login in logins.items():
            settings[f"listener.name.{listener}.{mechanism}.sasl.jaas.config"] = login
    with running_broker(settings=settings):
        admin = connect(Config(broker=addresses["PLAINTEXT"]))
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(USER, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
            admin.alter_user_scram_credentials([user])[USER].result()
        yield SecuredKafka(addresses, directory)
