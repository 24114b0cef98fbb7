import gzip
import hashlib
import io
import json
from urllib.error import URLError

import joblib
import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeClassifier

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill_producers import generators
from driftmill_producers.commands.datasets import datasets
from driftmill_producers.datasets import DATASETS, cache_path, dataset_path
from driftmill_producers.sources import open_source
from tests.messages.reading import column, features


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    """An empty cache, and a scikit-learn that cannot go online."""

    def offline(*_, **__):
        raise URLError("offline")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._base.urlretrieve", offline)
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", offline)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    return cache_path("any").parent / "downloads"


def run(*arguments):
    return CliRunner().invoke(datasets, arguments, catch_exceptions=False).stdout


def read(name):
    source = open_source(name, Fields())
    batches = list(source.batches())
    return source.format, features(batches), column(batches, "labels")


def prepare(folder, samples, targets, suffix=""):
    folder.mkdir(parents=True)
    joblib.dump(samples, folder / f"samples{suffix}")
    joblib.dump(targets, folder / f"targets{suffix}")


def test_get_caches_and_list_says_so():
    assert run("get", "planeline").strip() == str(cache_path("planeline"))
    listed = json.loads(run("list", "--json"))["datasets"]
    assert [name for name, facts in listed.items() if facts["cached"]] == ["planeline"]
    assert "synthetic" in next(line for line in run().splitlines() if line.startswith("flows"))


def test_covertype_from_a_prepared_cache(downloads):
    prepare(downloads / "covertype", np.arange(108.0).reshape(2, 54), np.array([5, 2], np.int32), "_py3")
    _, rows, labels = read("covertype")
    assert (len(rows[1]), rows[1]["Elevation"], labels) == (54, 54, ["5", "2"])


def test_kdd99_from_a_prepared_cache(downloads):
    row = [0, b"tcp", b"http", b"SF", 181, *[0.5] * 36]
    prepare(
        downloads / "kddcup99_10-py3", np.array([row, row], object), np.array([b"normal.", b"smurf."], object)
    )
    known, rows, labels = read("kdd99")
    assert (known, rows[0]["service"], rows[0]["src_bytes"], labels) == (
        "kdd",
        "http",
        181,
        ["normal.", "smurf."],
    )


def test_openml_through_the_real_loader(monkeypatch):
    arff = b"@relation r\n@attribute a numeric\n@attribute b numeric\n@attribute class {0,1}\n"
    arff += b"@data\n1,2.5,0\n3,4,1\n"
    flags = {"is_ignore": "false", "is_row_identifier": "false", "number_of_missing_values": "0"}
    kinds = [("a", "numeric", "false"), ("b", "numeric", "false"), ("class", "nominal", "true")]
    fields = [
        {"index": str(index), "name": name, "data_type": kind, "is_target": target} | flags
        for index, (name, kind, target) in enumerate(kinds)
    ]
    description = {
        "id": "28",
        "name": "r",
        "version": "1",
        "status": "active",
        "format": "ARFF",
        "description": "",
    }
    description |= {
        "file_id": "28",
        "url": "http://127.0.0.1/download/28",
        "md5_checksum": hashlib.md5(arff).hexdigest(),
    }
    answers = {
        "download/28": arff,
        "data/features/28": json.dumps({"data_features": {"feature": fields}}).encode(),
        "data/qualities/28": b'{"data_qualities": {"quality": []}}',
        "data/28": json.dumps({"data_set_description": description}).encode(),
    }

    def answer(request):
        response = io.BytesIO(
            gzip.compress(next(body for end, body in answers.items() if request.full_url.endswith(end)))
        )
        response.info = lambda: {"Content-Encoding": "gzip"}
        return response

    monkeypatch.setattr("sklearn.datasets._openml.urlopen", answer)
    assert read("optdigits") == ("csv", [{"a": 1, "b": 2.5}, {"a": 3, "b": 4}], ["0", "1"])


@pytest.mark.parametrize("name", ["covertype", "spambase"])
def test_a_failed_download_says_where_to_put_the_file(name):
    with pytest.raises(UserError, match=rf"cannot fetch {name}: .*offline.*{name}\.csv\.gz"):
        dataset_path(name)
    assert not cache_path(name).exists()


def test_an_unknown_name_lists_the_known():
    with pytest.raises(UserError, match="choose from biodeg"):
        dataset_path("../covertype")


def test_plane_line_lies_on_its_line_and_plane():
    points, classes = generators.plane_line(3)
    (t, up, down), plane = points[classes == 0].T, points[classes == 1]
    assert len(t) == len(plane) == 100
    for noise in (up - 1.7 * t, down + 1.7 * t, plane.sum(axis=1) + 1):
        assert 0.25 < np.abs(noise).max() <= 0.3
    assert np.array_equal(points, generators.plane_line(3)[0])
    assert not np.array_equal(points, generators.plane_line(4)[0])


def test_flows_change_at_the_documented_rows():
    table = pa.concat_tables(generators.flow_tables(1))
    assert table.equals(pa.concat_tables(generators.flow_tables(1)))
    assert len(table) == DATASETS["flows"].rows
    points = np.column_stack(table.drop_columns(["timestamp", "proto", "label"]).columns)
    labels = table["label"].to_numpy()
    assert (labels == "exfiltration").mean() == pytest.approx(0.005, abs=0.001)

    def scores(trained_from, *starts):
        """The accuracy, on the 500 rows from each start, of a tree trained on one concept."""
        seen = slice(trained_from, trained_from + 3000)
        tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=0).fit(points[seen], labels[seen])
        return [tree.score(points[start : start + 500], labels[start : start + 500]) for start in starts]

    abrupt, gradual = generators.ABRUPT_ROW, generators.GRADUAL_ROWS
    first_again, second_again = generators.RECURRING_ROWS
    assert min(scores(0, abrupt - 500, first_again, second_again - 500)) > 0.85
    assert max(scores(0, abrupt, first_again - 500, second_again)) < 0.6
    before, midway, after, again = scores(
        abrupt, gradual.start - 500, gradual.start + 2250, gradual.stop, second_again
    )
    assert min(before, again) > 0.85 > 0.7 > midway > 0.4 > after
