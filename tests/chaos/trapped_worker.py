"""`driftmill`, with traps: write "PLACE SIGNAL" to the file that TRAP_DIRECTORY/PID names, and the process
sends itself that signal when it is next in the middle of a transaction that holds that place's messages.
"""

import faulthandler
import os
import signal
from pathlib import Path

from driftmill.cli.main import main
from driftmill.kafka.transactions import TransactionalProducer

TRAP = Path(os.environ["TRAP_DIRECTORY"], str(os.getpid()))
_open, _flush = TransactionalProducer.__init__, TransactionalProducer.flush


def spring(place):
    try:
        wanted, name = TRAP.read_text().split()
        if wanted == place:
            TRAP.unlink()
            os.kill(os.getpid(), signal.Signals[name])
    except FileNotFoundError:
        pass


def open_with_trap(self, config, transactional_id, **options):
    _open(self, config, transactional_id, **options)
    intakes = [place for place in ("intake.records", "intake.labels") if f".{place}." in transactional_id]
    self.places, topics = set(), config.topic_names()
    senders = {topics.log: "_joiner", topics.predictions: "operator"}
    send = self.send

    def send_with_trap(topic, value, key=None, *arguments, **options):
        if isinstance(key, str) and key.endswith("/manifest"):
            _flush(self)
            spring("snapshot")
        self.places.update(intakes or [senders.get(topic)])
        send(topic, value, key, *arguments, **options)

    self.send = send_with_trap


def flush_with_trap(self):
    """Springs once the broker has the messages, and before it has their offsets or the commit."""
    _flush(self)
    while self.places:
        spring(self.places.pop())


TransactionalProducer.__init__, TransactionalProducer.flush = open_with_trap, flush_with_trap
faulthandler.register(signal.SIGUSR1)
main()
