"""The one way in which anything is rationed."""

from driftmill.state import Stateful

ROUNDING = 1e-9


class TokenBucket(Stateful, stored_as="token-bucket"):
    """Credit that is earned, by rows or by time, and saved up to a limit. It starts full."""

    def __init__(self, limit: float) -> None:
        self.credit = self.limit = limit
        self.fraction = 0.0
        """Of earnings, what has not yet added up to a whole token."""

    def earn(self, amount: float) -> int:
        """Returns the whole tokens that this adds, whether or not there is room for them."""
        self.credit = min(self.credit + amount, self.limit)
        whole = int(self.fraction + amount + ROUNDING)
        self.fraction += amount - whole
        return whole

    def spend(self, amount: float) -> None:
        self.credit -= amount

    def try_spend(self, amount: float) -> bool:
        if is_affordable := self.credit >= amount:
            self.credit -= amount
        return is_affordable
