"""`driftmill datasets`: lists and fetches data sets by name."""

import json

import click

from driftmill.cli.options import json_option


@click.group(invoke_without_command=True)
@click.pass_context
def datasets(context: click.Context) -> None:
    """List or fetch the data sets that replay and evaluate know by name."""
    if context.invoked_subcommand is None:
        context.invoke(list_datasets)


@datasets.command("list")
@json_option
def list_datasets(as_json: bool) -> None:
    """Show every data set, and whether it is already here."""
    from rich.console import Console
    from rich.table import Table

    from driftmill_producers.datasets import DATASETS, cache_path

    if as_json:
        facts = {
            name: {key: getattr(dataset, key) for key in ("rows", "about", "credit", "synthetic")}
            | {"cached": cache_path(name).exists()}
            for name, dataset in DATASETS.items()
        }
        click.echo(json.dumps({"datasets": facts}))
        return
    table = Table("name", "rows", "kind", "cached", "about", box=None, pad_edge=False)
    table.columns[1].justify = "right"
    for name, dataset in DATASETS.items():
        kind = "synthetic" if dataset.synthetic else "real"
        cached = "yes" if cache_path(name).exists() else "no"
        table.add_row(name, f"{dataset.rows:,}", kind, cached, f"{dataset.about} ({dataset.credit})")
    Console().print(table)


@datasets.command()
@click.argument("name")
@json_option
def get(name: str, as_json: bool) -> None:
    """Fetch or generate a data set, and print the path of its file."""
    from driftmill_producers.datasets import dataset_path

    path = str(dataset_path(name))
    click.echo(json.dumps({"name": name, "path": path}) if as_json else path)
