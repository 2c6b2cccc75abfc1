import json
import random
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection

import psutil
import pytest
import yaml

from helpers import BACKTEST
from review_backtest.deciding.gate.gating import Gated
from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.reports import evidence
from review_backtest.reports.publish import publish_gate
from review_backtest.runs.derive import derive
from review_backtest.runs.metrics import change_since
from review_backtest.scoring.labels import Labels
from review_backtest.server.app import create_app
from sample_runs import Page, make_case, make_run, save_run, shop_with_a_later_fix
from scored import JUDGE, Shop, finding

OLD, NEW = "2026-01-01-shop", "2026-01-02-shop"
LABELS = f"/api/runs/{NEW}/labels"
LABEL = {"case": 2, "finding": 1, "match": "same"}
BROWSER = {"Accept": "text/html"}


@pytest.fixture
def client(site):
    old = save_run(site.project, make_run(["missed", "error"], OLD))
    new = make_run(["detected", "missed"], NEW)
    new.previous = change_since(old, new)
    save_run(site.project, derive(new, Labels()))
    return create_app(site.project).test_client()


def test_runs_are_listed_newest_first_and_given_whole(site, client):
    listed = client.get("/api/runs").json
    assert [(run["id"], run["summary"]["recall"]) for run in listed] == [(NEW, 0.5), (OLD, 0)]
    assert client.get(f"/api/runs/{NEW}").json == json.loads(
        site.read(f"backtest/results/{NEW}.json")
    )
    assert f'href="/runs/{OLD}"' in client.get("/").text
    assert "Bug number 2" in client.get(f"/runs/{NEW}").text
    assert "NO_CLEAR_CHANGE" in client.get(f"/compare?base={OLD}&new={NEW}").text


def test_a_new_run_appears_and_a_broken_record_hides_no_other(site, client):
    assert len(client.get("/api/runs").json) == 2
    save_run(site.project, make_run(["detected"], "2026-01-03-shop"))
    site.write({f"backtest/results/{OLD}.json": "{"})
    assert [run["id"] for run in client.get("/api/runs").json] == ["2026-01-03-shop", NEW]
    assert f"{OLD}.json: not a run record" in client.get("/").text
    assert "not a run record" in client.get(f"/api/runs/{OLD}").json["error"]


def test_a_project_with_no_run_says_what_to_do(site):
    client = create_app(site.project).test_client()
    assert client.get("/api/runs").json == client.get("/api/regression/history").json == []
    assert re.search("(?s)no run yet.*backtest init.*backtest mine", client.get("/").text)
    assert client.get("/api/regression/latest").status_code == 404
    answer = client.post("/api/regression/run")
    assert (answer.status_code, "backtest run" in answer.json["error"]) == (409, True)


def test_a_drift_check_of_a_failed_run_is_refused(site, client):
    save_run(site.project, make_run(["error"], "2026-01-03-shop"))
    answer = client.post("/api/regression/run")
    assert (answer.status_code, "every trial" in answer.json["error"]) == (409, True)


def test_a_label_changes_every_figure_and_no_record(site, client):
    record = site.read(f"backtest/results/{NEW}.json")
    assert client.get("/api/runs").json[0]["summary"]["recall"] == 0.5
    assert client.post(LABELS, json=LABEL).json["summary"]["recall"] == 1
    assert client.get("/api/runs").json[0]["summary"]["recall"] == 1
    assert "(by a label)" in client.get(f"/runs/{NEW}").text
    assert [label["match"] for label in yaml.safe_load(site.read("backtest/labels.yaml"))] == [
        "same"
    ]
    assert site.read(f"backtest/results/{NEW}.json") == record


def test_the_change_since_the_last_run_has_labels_on_both_sides(client):
    client.post(LABELS, json=LABEL | {"case": 1})
    previous = client.get(f"/api/runs/{NEW}").json["previous"]
    assert (previous["recall_before"], previous["gained"]) == (1, [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"case": 9}, "no Case 9"),
        ({"finding": 0}, "no finding 0"),
        ({"trial": 2}, "trial 2"),
        ({"match": "yes"}, "'same', 'area' or 'other'"),
        ({"match": None}, "a label needs a 'match'"),
        ({"forward": "validated"}, "has no 'forward' verdict"),
        ({"case": 1, "match": None, "forward": "validated"}, "no 'forward' verdict"),
    ],
)
def test_a_bad_label_is_refused(site, client, change, cause):
    answer = client.post(LABELS, json=LABEL | change)
    assert answer.status_code == 400
    assert cause in answer.json["error"]
    assert not site.project.labels_file.exists()


def test_a_faulty_labels_file_is_named_and_kept(site, client):
    site.write({"backtest/labels.yaml": "- bug: [\n"})
    assert client.post(LABELS, json=LABEL).json["error"].startswith("backtest/labels.yaml:")
    assert "backtest/labels.yaml:" in client.get("/", headers=BROWSER).text
    assert site.read("backtest/labels.yaml") == "- bug: [\n"


def test_drift_checks_are_made_and_kept(site, client):
    assert client.post("/api/regression/run").json["window"] == 100
    assert client.post("/api/regression/run", data='{"window": 50}').json["window"] == 50
    made = client.post("/api/regression/run", json={"window": 1}).json
    assert (made["reviews"], made["drifted"]) == (1, False)
    assert client.get("/api/regression/latest").json == made
    for query, windows in {"": [1, 50, 100], "?limit=": [1, 50, 100], "?limit=2": [1, 50]}.items():
        assert [c["window"] for c in client.get(f"/api/regression/history{query}").json] == windows
    assert not site.project.reviews.exists()


@pytest.mark.parametrize("limit", ["0", "-1", "ten", "1.5", "1001", "9" * 5000])
def test_a_bad_limit_is_refused(client, limit):
    answer = client.get(f"/api/regression/history?limit={limit}")
    assert answer.status_code == 400
    assert "limit must be a whole number from 1 to 1000" in answer.json["error"]


@pytest.mark.parametrize("window", ["0", "2001", '"ten"', "true", "1.5", "null", "", '1, "x": 1'])
def test_a_bad_window_is_refused(site, client, window):
    answer = client.post("/api/regression/run", data=f'{{"window": {window}}}')
    assert answer.status_code == 400
    assert "window" in answer.json["error"]
    assert not (site.project.results / "drift").exists()


def test_every_failure_of_the_api_is_json(client):
    answers = [
        client.get("/api/runs/nothing", headers=BROWSER),
        client.get("/api/nothing"),
        client.get("/api/regression/run"),
        client.post("/api/regression/run", data="[]"),
        client.post("/api/regression/run", data=" " * 200_000),
    ]
    assert [answer.status_code for answer in answers] == [404, 404, 405, 400, 413]
    assert all(answer.json["error"] for answer in answers)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "localhost.shop.example:8377"},
        {"Host": "shop.example", "Origin": "http://shop.example"},
        {"Origin": "http://shop.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
    ],
)
def test_another_site_can_neither_read_nor_write(site, client, headers):
    assert client.get("/api/runs", headers=headers).status_code == 403
    assert client.post(LABELS, json=LABEL, headers=headers).status_code == 403
    assert not site.project.labels_file.exists()


def test_its_own_pages_may_write_also_through_a_tunnel(client):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post(LABELS, json=LABEL, headers=headers).status_code == 200


def test_no_file_outside_the_results_is_served(site, client):
    private = make_run(["detected"], "2026-01-09-private").model_dump_json()
    site.write({"private.json": private, "private.html": private})
    stem = publish_gate(site.project, Gated(GateResult(verdict="STABLE", reason="Fine.")))
    (stem.parent / "link.html").symlink_to(site.root / "private.html")
    (site.project.results / "2026-01-09-link.json").symlink_to(site.root / "private.json")
    for address in (
        "/api/runs/2026-01-09-link",
        "/api/runs/..%2F..%2Fprivate",
        f"/api/runs/{site.root}/private.json",
        "/runs/%00",
        "/gate/link.html",
        "/gate/../../../private.html",
        f"/compare?base=../../private&new={NEW}",
    ):
        assert client.get(address, follow_redirects=True).status_code == 404, address
    assert len(client.get("/api/runs").json) == 2
    assert f'"/gate/{stem.name}"' in client.get("/").text
    with client.get(f"/gate/{stem.name}.html") as saved:
        assert "Fine." in saved.text
        assert saved.headers["Content-Security-Policy"].startswith("sandbox")


def test_a_long_page_fetches_a_case_when_it_is_opened(client, monkeypatch):
    monkeypatch.setattr(evidence, "INLINE_CHARACTERS", 0)
    assert f'data-address="/runs/{NEW}/cases/2"' in client.get(f"/runs/{NEW}").text
    assert "never grows (2)" in client.get(f"/runs/{NEW}/cases/2").text
    assert client.get(f"/runs/{NEW}/cases/3").status_code == 404


def test_serve_listens_on_loopback_until_it_is_interrupted(site, client):
    with subprocess.Popen(
        [BACKTEST, "-C", site.root, "serve", "--port", "0"],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            said = server.stdout.readline()
            (listening,) = psutil.Process(server.pid).net_connections()
            assert f"http://127.0.0.1:{listening.laddr.port}/" in said
            assert listening.laddr.ip == "127.0.0.1"
            connection = HTTPConnection(*listening.laddr, timeout=30)
            connection.request("GET", "/api/runs")
            assert len(json.load(connection.getresponse())) == 2
            server.send_signal(signal.SIGINT)
            assert server.wait(30) == 130
        finally:
            server.kill()


def test_a_taken_port_is_explained(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is in use" in site.cli("serve", "--port", port, code=2).stderr


def test_a_missing_extra_is_explained(site, monkeypatch):
    monkeypatch.setitem(sys.modules, "waitress", None)
    assert "review-backtest[serve]" in site.cli("serve", code=2).stderr


def page_at(client, address):
    answer = client.get(address, headers=BROWSER)
    assert answer.status_code == 200, Page(answer.text).text()
    return Page(answer.text)


def test_a_label_shows_the_earlier_verdict_and_can_be_taken_back(site, client):
    for _ in range(2):
        client.post(LABELS, json=LABEL)
    shown = page_at(client, f"/runs/{NEW}/cases/2").text("case-2-1-1")
    assert re.search("by a label.*Before: not the known bug.*Shares the words", shown)
    undone = client.delete(LABELS, json={"case": 2, "finding": 1}).json
    assert (undone["removed"], undone["summary"]["recall"]) == (1, 0.5)
    assert client.delete(LABELS, json={"case": 2, "finding": 1}).json["removed"] == 0


def test_a_validating_commit_is_shown_and_a_labelled_one_is_kept(site):
    run, later = shop_with_a_later_fix(site)
    client, name = create_app(site.project).test_client(), run["id"]
    site.cli("label", 1, 1, "--commit", later)
    label = {"case": 1, "finding": 1, "forward": "validated"}
    client.post(f"/api/runs/{name}/labels", json=label)
    assert [x["commit"] for x in yaml.safe_load(site.read("backtest/labels.yaml"))] == [later]
    assert client.post(f"/api/runs/{name}/labels", json=label | {"commit": "-x"}).status_code == 400
    saved = Page(site.read(f"backtest/results/{site.json('run')['id']}.html"))
    for page in (page_at(client, f"/runs/{name}/cases/1/1/1/commits"), saved):
        assert "+ with open(path) as handle:" in page.text()


def test_an_audit_hides_every_verdict(client):
    assert "Shares the words" in client.get(f"/runs/{NEW}/cases/1/1/1/match").text
    addresses = page_at(client, f"/runs/{NEW}/queue?audit=9").values("data-address")
    assert len(addresses) == 6
    for address in addresses:
        telling = "Shares the words|Confirm|is-detected|is-validated|decides|offline estimate"
        assert not re.search(telling, client.get(address).text)


@pytest.mark.parametrize(
    "address",
    [
        "/runs/nothing",
        f"/runs/{NEW}/queue?audit=0",
        f"/runs/{NEW}/cases/1/1/9/match",
        "/reviewers/nobody",
        "/reviewers/team?base=../..",
        f"/ranking?run={OLD}&run={NEW}",
        "/ranking",
        "/gate/nothing",
    ],
)
def test_a_wrong_address_lists_the_runs(client, address):
    answer = client.get(address, headers=BROWSER)
    assert answer.status_code in (400, 404)
    assert f"/runs/{OLD}" in Page(answer.text).values("href")


def test_runs_of_different_cases_are_ranked_on_those_that_they_share(site, client):
    other = make_run([make_case(7, bug_commit=f"{2:040x}")], "2026-01-03-shop", "quick")
    save_run(site.project, other)
    (address,) = (x for x in page_at(client, "/").values("href") if x.startswith("/ranking"))
    assert re.search(
        r"1\. quick\s*100%.*provisional.*2\. team\s*0%", page_at(client, address).text()
    )


def test_a_gate_shows_the_edit_and_follows_later_labels(site):
    shop = Shop(site).fixed()
    shop.record()
    command = {"kind": "command", "run": "cat rules.txt"}
    command |= {"files": ["rules.txt"], "env": {"API_KEY": "sk-0123456789"}}
    site.configure(reviewers={"own": command})
    site.write({"rules.txt": "- shop/client.py:8: The retry delay never grows: no backoff.\n"})
    baseline = site.json("run")["id"]
    site.cli("label", 1, 1, "--match", "same")
    site.write({"rules.txt": "- shop/client.py:2: Something else.\n"})
    site.configure(reviewers={"own": command | {"env": command["env"] | {"MODE": "quick"}}})
    gate = site.json("gate", "--baseline", baseline, code=1)
    (saved,) = site.project.results.glob("gate/*.html")
    client, address = create_app(site.project).test_client(), f"/gate/{saved.name}"
    served = (address, "/reviewers/own", f"/compare?base={baseline}&new={gate['run']}")
    for page in (Page(saved.read_text()), *(page_at(client, each) for each in served)):
        assert re.search("MODE.*never grows.*Something else", page.text("edit"))
        assert "sk-0123456789" not in page.text()
    assert saved.stem in page_at(client, "/reviewers/own").text("gates")
    client.post(f"/api/runs/{gate['run']}/labels", json=LABEL | {"case": 1})
    assert re.search("✓ STABLE.*the gate said UNSTABLE", page_at(client, address).text())


def test_a_defect_that_is_still_in_the_code_can_be_overruled(site):
    site.write({"answer.txt": "no"})
    empty = finding("An empty list crashes it.\nA defect while: return total / len(items)", 24)
    run, _ = shop_with_a_later_fix(site, empty, judge=JUDGE, verify=True)
    client, address = create_app(site.project).test_client(), f"/runs/{run['id']}"
    page = page_at(client, address)
    assert re.search("1 defect.*An empty list.*Case 1", page.text("live-defects"))
    assert "Checked against the code: 1 defect" in page.text("validation")
    assert "A real defect (by the judge) Read the code. return total" in page.text("case-1-1-2")
    client.post(f"/api{address}/labels", json={"case": 1, "finding": 2, "truth": "wrong"})
    assert re.search("0 defects.*1 overruled", page_at(client, address).text("live-defects"))


def test_drift_links_to_each_outlier(site, client):
    run = make_run(["detected"] * 20, "2026-01-03-shop")
    for case in run.cases:
        case.trials[0].usage.cost = 9 if case.number == 13 else 0.2 + case.number / 1000
    save_run(site.project, run)
    client.post("/api/regression/run")
    page = page_at(client, "/reviewers/team")
    assert "Case 13 of 2026-01-03-shop: cost $9" in page.text("drift")
    assert "/runs/2026-01-03-shop#case-13-1" in page.values("href")


def test_a_record_that_is_damaged_among_its_cases_is_named_and_hides_no_other(site, client):
    record = f"backtest/results/{OLD}.json"
    site.write({record: site.read(record)[:-40]})
    assert f"{OLD}.json: not a run record" in page_at(client, "/").text()
    assert "Bug number 2" in page_at(client, f"/runs/{NEW}").text()


def test_the_figures_after_each_label_are_those_of_a_new_start(site, client):
    rng = random.Random(1)
    for _ in range(12):
        place = {"case": rng.randint(1, 2), "finding": rng.randint(1, 2)}
        if rng.random() < 0.3:
            client.delete(LABELS, json=place)
        else:
            client.post(LABELS, json=place | {"match": rng.choice(["same", "area", "other"])})
        anew = create_app(site.project).test_client()
        assert client.get(f"/runs/{NEW}").text == anew.get(f"/runs/{NEW}").text


def test_the_trend_leaves_out_of_earlier_runs_what_the_newest_has_seen(site, client):
    save_run(site.project, make_run(["missed", "detected"], OLD))
    save_run(site.project, make_run([make_case(1, seen="SKILL.md names it"), "detected"], NEW))
    points = [a for tag, a in page_at(client, f"/runs/{NEW}").elements if tag == "circle"]
    assert [(x["cy"], x.get("class")) for x in points] == [("0.0%", None)] * 2
