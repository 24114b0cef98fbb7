"""`driftmill`, with traps: write "PLACE SIGNAL" to the file that TRAP_DIRECTORY/PID names, and the process
sends itself that signal when it is next in the middle of that place's transaction.
"""

import faulthandler
import os
import signal
from pathlib import Path

from driftmill.cli.main import main
from driftmill.kafka import transactions as outbox

TRAP = Path(os.environ["TRAP_DIRECTORY"], str(os.getpid()))
_open, _flush = outbox.TransactionalProducer.__init__, outbox.TransactionalProducer.flush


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
    places = ("intake.records", "intake.labels", "_joiner", "operator")
    self.place, self.has_sent = next(place for place in places if f".{place}." in transactional_id), False
    send = self.send

    def send_with_trap(topic, value, key=None, *arguments, **options):
        if isinstance(key, str) and key.endswith("/manifest"):
            _flush(self)
            spring("snapshot")
        self.has_sent = True
        send(topic, value, key, *arguments, **options)

    self.send = send_with_trap


def flush_with_trap(self):
    """Springs once the broker has the messages, and before it has their offsets or the commit."""
    _flush(self)
    if self.has_sent:
        spring(self.place)
    self.has_sent = False


outbox.TransactionalProducer.__init__, outbox.TransactionalProducer.flush = open_with_trap, flush_with_trap
faulthandler.register(signal.SIGUSR1)
main()
