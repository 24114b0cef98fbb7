"""Each screen's main action, in Chromium, against a running pipeline."""

import re
import time

import msgspec
from playwright.sync_api import expect

from driftmill.events import LabelRequest
from driftmill.wire.log import partition_of
from tests.pipeline import blob_label, read, scan, send, wait_until


def labels_of(live, ids):
    ids = set(map(str, ids))
    return [label for label in read(live.config, "labels") if str(label["id"]) in ids]


def counts(live):
    return live.server.call("overview")[1]["operators"][0]["counts"]


def press(page, name, within=None):
    (within or page).get_by_role("button", name=name, exact=True).first.click()


def submit(page, name):
    press(page, name, page.locator("dialog"))
    expect(page.locator("dialog")).to_have_count(0)


def shown_id(page):
    return page.locator(".request h2 .id").inner_text()


def test_the_overview_shows_the_scores_beside_the_baselines(live, visit):
    page = visit(live.server)
    expect(page.locator(".tile", has_text="Records").last.locator("b")).to_have_text("2,406")
    operators = live.server.call("overview")[1]["operators"]
    assert [each["operator"] for each in operators] == ["main", "randpg", "fuzzy-art", "anomaly"]
    accuracy = operators[1]["recent"]["accuracy"]
    assert accuracy > 0.9
    expect(page.locator(".tile", has_text="Accuracy of randpg").locator("b")).to_have_text(f"{accuracy:.1%}")
    chart = page.get_by_role("img", name="Accuracy against the baselines")
    expect(chart.locator("path.line")).to_have_count(4)
    expect(chart).to_contain_text("100%")
    chart.hover()
    expect(page.locator(".reading").first).to_contain_text("always the commonest class")


def test_a_key_labels_a_record_and_undo_takes_the_label_back(live, visit):
    page = visit(live.server, "label")
    first = shown_id(page)
    expect(page.locator(".fields").first).to_contain_text(live.html)
    key = page.locator(".classes button", has_text="mail").locator("kbd").inner_text()
    page.keyboard.press(key)
    expect(page.locator(".said")).to_have_text(f"Sent mail for record {first}.")
    assert shown_id(page) != first

    page.keyboard.press("u")
    expect(page.locator(".request h2 .id")).to_have_text(first)
    page.keyboard.press("n")
    page.keyboard.type("dns")
    submit(page, "Send")
    press(page, "dns", page.locator(".steps"))
    page.keyboard.type("web")
    submit(page, "Send")
    sent = [{key: value for key, value in each.items() if key != "id"} for each in labels_of(live, [first])]
    assert sent == [{"label": "mail"}, {"retract": True}, {"label": "dns"}, {"label": "web", "replace": True}]

    second = shown_id(page)
    page.keyboard.press("s")
    expect(page.locator(".said")).to_have_text("Skipped.")
    assert shown_id(page) not in (first, second)
    assert not labels_of(live, [second])


def test_two_tabs_never_get_the_same_request(live, visit):
    tabs, seen = [visit(live.server, "label") for _ in range(2)], []
    for page in tabs * 3:
        seen.append(shown_id(page))
        page.keyboard.press("Enter")
        expect(page.locator(".said")).to_contain_text(f"for record {seen[-1]}.")
    assert len({*seen, *map(shown_id, tabs)}) == 8
    assert len(labels_of(live, seen)) == 6


def test_an_answer_about_another_record_is_not_sent(live):
    tab = {"tab": "stale"}
    card = live.server.call("label", tab)[1]["card"]
    answer = live.server.call("label", tab | {"action": "answer", "id": "gone", "label": "web"})[1]
    assert answer["said"].startswith("Not sent")
    assert not labels_of(live, [card["id"], "gone"])
    live.server.call("label/leave", tab)


def test_a_regression_takes_a_number(live, visit):
    record = msgspec.Raw(b'{"rooms": 3}')
    request = LabelRequest(
        "house", "prices", "random", record, 10.5, expires=time.time() + 1e7, takes_number=True
    )
    send(live.config, "label_requests", [request])
    page = visit(live.server, "label")
    page.get_by_label("The true value").fill("12,5")
    page.keyboard.press("Enter")
    expect(page.locator(".answers .notice")).to_contain_text("is not a number")
    page.get_by_label("The true value").fill("12.5")
    page.keyboard.press("Enter")
    expect(page.locator(".said")).to_have_text("Sent 12.5 for record house.")
    assert labels_of(live, ["house"]) == [{"id": "house", "label": 12.5}]


def test_a_verdict_on_an_alert_labels_its_rows_unscored(live, visit):
    def odd_alert():
        alerts = live.server.call("alerts")[1]["alerts"]
        return next((each for each in alerts if set(each["ids"]) & set(live.odd_ids)), None)

    alert, page = wait_until(odd_alert, "the alert"), visit(live.server, "alerts")
    incident = page.locator("article", has_text="c is 900").first
    incident.locator("summary").click()
    expect(incident.locator("table")).to_contain_text(live.html)
    press(page, "Dismiss", incident)
    submit(page, "Dismiss")
    (answered,) = live.server.call("alerts?answered=true")[1]["alerts"]
    ids = answered["review"]["ids"]
    assert set(ids) & set(live.odd_ids)
    # The first of the labels that this operator is set to take for normal.
    assert [(each["label"], each["score"]) for each in labels_of(live, ids)] == [("web", False)] * len(ids)

    page.get_by_role("link", name="Answered (1)").click()
    press(page, "Undo")
    expect(page.get_by_text("None is answered yet")).to_be_visible()
    assert sum("retract" in each for each in labels_of(live, ids)) == len(ids)
    refusal = live.server.call(
        "alerts/verdict", {"alert": alert["alert"], "verdict": "confirmed", "label": "dns"}
    )
    assert refusal[0] == 422

    page.get_by_role("link", name="Open (").click()
    press(page, "Confirm", incident)
    page.keyboard.type("scan")
    submit(page, "Confirm")
    assert sum(each.get("label") == "scan" for each in labels_of(live, ids)) == len(ids)


def test_naming_a_cluster_labels_its_records_on_its_partition(live, visit):
    before, page = counts(live), visit(live.server, "clusters")
    expect(page.locator("h2.group")).to_have_text(["fuzzy-art, partition 0", "fuzzy-art, partition 1"])
    cluster = page.locator(".grid").nth(1).locator("article").first
    number = int(re.search(r"\d+", cluster.locator("h2").inner_text())[0])
    press(page, "Name it", cluster)
    page.keyboard.type("<i>printers</i>")
    submit(page, "Send")
    expect(page.locator("article .tag.accent")).to_have_text("<i>printers</i>")

    sent = [each for each in read(live.config, "labels") if each.get("label") == "<i>printers</i>"]
    ids = sorted(each["id"] for each in sent)
    clusters = {
        str(p["id"]): p["prediction"]
        for p in read(live.config, "predictions")
        if p["operator"] == "fuzzy-art"
    }
    assert {each["score"] for each in sent} == {False}
    assert {clusters[each] for each in ids} == {number}
    assert set(partition_of(ids, 2)) == {1}
    wait_until(lambda: counts(live)["labels_learned"] >= before["labels_learned"] + len(ids), "the labels")
    assert ids in [sorted(each["ids"]) for each in read(live.config, "reviews")]


def test_a_rule_is_previewed_added_and_withdrawn(live, visit):
    page = visit(live.server, "rules")
    page.get_by_label("Conditions").fill("b>4")
    press(page, "Preview")
    expect(page.locator("form .notice")).to_contain_text("FIELD=VALUE")
    page.get_by_label("Conditions").fill("b=4..\nproto=udp")
    press(page, "Preview")
    sent = [each for each in read_records(live) if each["b"] >= 4 and each["proto"] == "udp"]
    expect(page.locator("h3")).to_have_text(f"{len(sent)} of the latest 2,406 records match")

    page.get_by_label("Label to give").fill("dns")
    press(page, "Add the rule")
    expect(page.get_by_role("row", name="Withdraw")).to_contain_text("proto=udp")
    wait_until(lambda: counts(live).get("rule_labels"), "the rule's labels")
    press(page, "Withdraw")
    submit(page, "Withdraw")
    expect(page.get_by_text("There is no rule yet")).to_be_visible()


def read_records(live):
    return [
        msgspec.json.decode(m.value()) for m in scan(live.config, "records") if m.value().startswith(b"{")
    ]


def test_a_model_is_promoted_and_rolled_back(live, visit):
    page = visit(live.server, "models")
    press(page, "Promote", page.get_by_role("row", name=re.compile("^main")))
    page.get_by_label("Why").fill("it errs less")
    submit(page, "Promote")
    page.mouse.move(0, 0)
    expect(page.get_by_role("row", name=re.compile("^main champion"))).to_be_visible()
    expect(page.get_by_role("row", name="promote main")).to_contain_text("it errs less")
    wait_until(lambda: live.server.call("predict", {"records": []})[1]["model"]["operator"] == "main")

    press(page, "Roll back")
    submit(page, "Roll back")
    expect(page.locator("#toast")).to_contain_text("the model that it replaced is version")
    wait_until(lambda: any("roll" in event["kind"] for event in read(live.config, "drift")), "the rollback")
    assert live.server.call("models/rollback", {"operator": "main", "to": 9999})[0] == 409


def test_dead_letters_are_listed_by_cause(live, visit):
    letters = visit(live.server, "dead-letters").locator("section", has_text="broken-json")
    expect(letters.locator("h2 .tag")).to_have_text("1")
    expect(letters.locator("pre")).to_have_text(f"{live.html} is not JSON")


def test_a_record_is_looked_up_from_the_keyboard(live, visit):
    page = visit(live.server)
    expect(page.locator(".tiles")).to_be_visible()
    page.keyboard.press("/")
    page.get_by_label("Record id").fill("1501")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Record 1501")).to_contain_text(f"labelled {blob_label(1501)}")
    expect(page.locator(".fields")).to_contain_text(live.html)
    expect(page.locator(".grid h2")).to_have_text(["main", "randpg", "fuzzy-art", "anomaly"])
    expect(page.locator(".grid .guess b").first).to_have_text(blob_label(1501))
    expect(page.locator(".grid section").first).to_contain_text("What weighed most")

    page.get_by_label("Record id").fill(live.html)
    page.keyboard.press("Enter")
    expect(page.locator(".empty")).to_contain_text(f"has the id '{live.html}'")


def test_every_screen_fits_a_narrow_window_and_turns_dark(live, visit):
    page = visit(live.server)
    page.set_viewport_size({"width": 380, "height": 700})
    expect(page.locator("nav a")).to_have_count(8)
    for link in page.locator("nav a").all():
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, link.inner_text()
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    press(page, "Theme: system")
    expect(page.locator("body")).to_have_css("background-color", light)
