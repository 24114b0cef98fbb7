"""The source of the Grafana dashboards. `python -m deploy.dashboards` writes their JSON."""
