"""Online machine learning on Kafka.

The public Python surface is `driftmill.learners` and `driftmill.models`. Every other module is private
and may change in any release.
"""

from driftmill import _moved  # noqa: F401
