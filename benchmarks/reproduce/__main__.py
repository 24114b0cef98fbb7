"""Reruns the papers' experiments. `python -m benchmarks.reproduce.NAME` reruns one paper's."""

from importlib import import_module

from threadpoolctl import threadpool_limits

PAPERS = ("networks", "hypernetwork", "feature_samples", "art")


def main() -> None:
    # Each paper's `main` reads `--data` from the command line itself.
    modules = [import_module(f"{__package__}.{paper}") for paper in PAPERS]
    with threadpool_limits(1):
        for module in modules:
            module.main()


if __name__ == "__main__":
    main()
