import pytest
from msgspec.structs import replace

from driftmill.config import OperatorConfig
from driftmill.errors import UserError
from driftmill.operator import Operator
from driftmill_consumers.report import write_report
from tests.browsing import chromium
from tests.consumers.samples import AWKWARD_CLASSES, IMAGE, SCRIPT, drift, history
from tests.pipeline import driftmill, send


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    """Opens the report, and afterwards demands that it fetched nothing and logged no error."""
    page, path, trouble = browser.new_page(), tmp_path / "report.html", []
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))

    def open_report(*contents):
        if contents:
            write_report(path, *contents)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not trouble


def cells(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"table.{table} tbody tr").all()]


def test_the_page_shows_what_the_operators_measured(visit):
    first, second = history(budget=0.2), history("second")
    drifts = [drift(), drift(row=1500, kind="model-recalled")]
    page = visit("flows.csv", {"first": first, "second": second}, drifts)
    assert page.locator("h1").inner_text() == "flows.csv"
    assert [row[:2] for row in cells(page, "operators")] == [
        ["first (elm)", f"{first[-1].total.accuracy:.1%}"],
        ["second (elm)", f"{second[-1].total.accuracy:.1%}"],
        ["majority class (baseline)", f"{first[-1].total.majority_accuracy:.1%}"],
        ["last label (baseline)", f"{first[-1].total.last_label_accuracy:.1%}"],
    ]
    assert cells(page, "spend")[0][3] == f"{first[-1].counts['labels_requested']:,}"
    assert cells(page, "events")[0] == ["1,000", "first", "concept", "bytes, port"]
    assert cells(page, "matrix")[0][0] == str(first[-1].confusion["dns"]["dns"])
    assert "requested at random" in page.inner_text("main")

    accuracy, spend = page.locator("svg").all()
    assert accuracy.bounding_box()["height"] > 200
    assert spend.is_visible()
    marks = accuracy.locator("use[style*='d1242f']")
    assert marks.count() == 1
    mark, tick = marks.bounding_box(), accuracy.get_by_text("1,000", exact=True).bounding_box()
    assert tick["x"] < mark["x"] < tick["x"] + tick["width"]

    assert not page.locator("table.matrix").last.is_visible()
    page.locator("summary").last.click()
    assert page.locator("table.matrix").last.is_visible()


def test_text_from_records_stays_text(visit):
    page = visit(IMAGE, {"first": history(classes=(*AWKWARD_CLASSES, IMAGE))}, [drift(features=[SCRIPT])])
    assert page.locator("script, img").count() == 0
    assert page.title() == f"{IMAGE} - driftmill report"
    names = page.locator("table.matrix tbody th").all_inner_texts()
    assert set(names) == {SCRIPT, IMAGE, "$\\frac{1}{$", "[bold red]\\x1b[2J"}
    assert cells(page, "events")[0][3] == SCRIPT


def test_many_long_class_names_fit_a_phone(visit):
    classes = tuple(f"{'long name ' * 8}{number}" for number in range(30))
    page = visit("x" * 200, {"first": history(classes=classes)}, [drift()])
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert "The 20 commonest of 30 classes." in page.inner_text("main")


def test_little_or_nothing_to_show(visit):
    assert "No record" in visit("empty", {"first": []}, []).inner_text("main")
    untrained = Operator(OperatorConfig(learner="elm")).status()
    assert "No label has been scored" in visit("untrained", {"elm": [untrained]}, []).inner_text("main")
    clusterer = replace(untrained, clusters=7)
    assert cells(visit("clusters", {"elm": [clusterer]}, []), "operators")[0][0] == "elm (7 clusters)"
    assert visit("one status", {"first": history()[-1:]}, []).locator("svg").is_visible()


def test_an_unwritable_page_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot write .*nowhere"):
        write_report(tmp_path / "nowhere" / "report.html", "title", {}, [])


def test_the_command_reads_a_pipelines_topics(visit, config, tmp_path):
    send(config, "status", [*history(), b"not a status", *history(partition=1)])
    send(config, "drift", [drift(row=500)])
    done = driftmill("report", tmp_path / "report.html", "--broker", config.broker, "--name", config.name)
    assert done.returncode == 0, done.stderr
    page = visit()
    assert page.locator(".cards b").first.inner_text() == "4,000"
    assert cells(page, "events")[0][0] == "1,000"
