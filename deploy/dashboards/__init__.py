"""The source of the Grafana dashboards. `python -m deploy.dashboards` writes their JSON."""

import warnings

# The SDK urges its second format, which is still experimental in Grafana 12.
warnings.filterwarnings("ignore", "Prefer using dashboardv2", DeprecationWarning)
