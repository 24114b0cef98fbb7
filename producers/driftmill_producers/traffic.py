"""A synthetic Zeek log whose attacks show only in context: any one attack flow is like any other flow."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

ATTACKERS = {"host-sweep": "10.0.0.11", "port-sweep": "10.0.0.12", "beacon": "10.0.0.13"}
"""Each attack's label, and the host that makes it beside its ordinary work."""
BENIGN = "benign"

_FIRST_TIME = 1_700_000_000
_SERVERS = 600
_PORTS = np.array([443, 80, 53, 22, 993, 8080])
_PORT_SHARES = np.array([0.6, 0.15, 0.12, 0.04, 0.04, 0.05])
_HIGH_PORT_SHARE = 0.05
_FLOWS_A_VISIT = 2.5
_CLOCK_SERVER, _CLOCK_PERIOD = "192.0.2.123", 256

_Flows = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Seconds from the start, sources, destinations and ports."""


@dataclass(frozen=True)
class Traffic:
    """The beacon begins a quarter of the way in, the sweep of hosts at half, that of ports at 70%."""

    seed: int = 0
    seconds: float = 7200
    hosts: int = 40
    flows_a_second: float = 2.5
    sweep_flows: int = 300
    sweep_flows_a_second: float = 2.0
    beacon_seconds: float = 60
    jitter: float = 0.2
    """Each of the beacon's gaps is off by up to this share."""

    def table(self) -> pa.Table:
        """In order of time, with a `label` column last."""
        rng = np.random.default_rng(self.seed)
        parts = [self._visits(rng), self._clock_checks(rng), *self._attacks(rng)]
        labels = np.repeat([BENIGN, BENIGN, *ATTACKERS], [len(part[0]) for part in parts])
        times, *others = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(times)[: np.count_nonzero(times < self.seconds)]
        sources, destinations, ports = (column[order] for column in others)
        columns = {
            "ts": (_FIRST_TIME + times[order]).round(6),
            "uid": [f"C{self.seed}x{row}" for row in range(len(order))],
            "id.orig_h": sources,
            "id.orig_p": rng.integers(49152, 65536, len(order)),
            "id.resp_h": destinations,
            "id.resp_p": ports,
        }
        return pa.table(columns | _measurements(len(order), rng) | {"label": labels[order]})

    def _visits(self, rng: np.random.Generator) -> _Flows:
        """Hosts of unequal appetite call on servers of unequal fame, a few flows at a time."""
        count = int(self.seconds * self.flows_a_second / _FLOWS_A_VISIT)
        appetite, fame = rng.lognormal(0, 0.7, self.hosts), 1 / np.arange(1, _SERVERS + 1)
        hosts = rng.choice(self.hosts, count, p=appetite / appetite.sum())
        servers = rng.choice(_SERVERS, count, p=fame / fame.sum())
        ports = rng.choice(_PORTS, _SERVERS, p=_PORT_SHARES)[servers]
        ports = np.where(rng.random(count) < _HIGH_PORT_SHARE, rng.integers(1024, 10_000, count), ports)
        visit = np.repeat(np.arange(count), rng.geometric(1 / _FLOWS_A_VISIT, count))
        times = rng.uniform(0, self.seconds, count)[visit] + rng.exponential(1, len(visit))
        return times, _addresses("10.0", hosts[visit]), _addresses("198.18", servers[visit]), ports[visit]

    def _clock_checks(self, rng: np.random.Generator) -> _Flows:
        """Every host is as regular as a beacon, and harmlessly so."""
        beats = np.arange(0, self.seconds, _CLOCK_PERIOD)
        times = (rng.uniform(0, _CLOCK_PERIOD, (self.hosts, 1)) + beats).ravel()
        hosts = _addresses("10.0", np.repeat(np.arange(self.hosts), len(beats)))
        return times, hosts, np.full(len(times), _CLOCK_SERVER), np.full(len(times), 123)

    def _attacks(self, rng: np.random.Generator) -> list[_Flows]:
        steps = np.arange(self.sweep_flows)
        beats = int(self.seconds / self.beacon_seconds)
        sweep_gaps = rng.exponential(1 / self.sweep_flows_a_second, (2, len(steps)))
        beacon_gaps = self.beacon_seconds * (1 + self.jitter * rng.uniform(-1, 1, beats))
        plans = [
            (0.5, sweep_gaps[0], _addresses("10.9", steps), 443),
            (0.7, sweep_gaps[1], "198.18.0.7", 1024 + rng.permutation(9000 + len(steps))[steps]),
            (0.25, beacon_gaps, "203.0.113.50", 443),
        ]
        return [
            (start * self.seconds + gaps.cumsum(), *(np.full(len(gaps), each) for each in (host, to, port)))  # type: ignore[misc]
            for host, (start, gaps, to, port) in zip(ATTACKERS.values(), plans, strict=True)
        ]


def _addresses(network: str, numbers: np.ndarray) -> np.ndarray:
    return np.array([f"{network}.{number // 250}.{number % 250 + 1}" for number in numbers.tolist()], str)


def _measurements(count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Drawn alike for every flow."""
    answered = rng.random(count) > 0.02
    size = rng.lognormal(0, 1, count)
    sent, received = (
        (typical * size * rng.lognormal(0, 0.5, count) * answered).astype(np.int64) for typical in (600, 5000)
    )
    packets_sent, packets_received = 3 + sent // 500, (3 + received // 1200) * answered
    return {
        "proto": np.full(count, "tcp"),
        "duration": (size * rng.lognormal(-0.5, 0.8, count)).round(6),
        "orig_bytes": sent,
        "resp_bytes": received,
        "conn_state": np.where(answered, "SF", "S0"),
        "orig_pkts": packets_sent,
        "orig_ip_bytes": sent + 40 * packets_sent,
        "resp_pkts": packets_received,
        "resp_ip_bytes": received + 40 * packets_received,
    }
