import json
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection

import psutil
import pytest
import yaml

from helpers import BACKTEST
from review_backtest.analysis.gate import GateResult
from review_backtest.analysis.metrics import change_since
from review_backtest.reports import caselist
from review_backtest.server.app import create_app
from review_backtest.workflows.publish import publish_gate
from sample_runs import make_run, save_run

OLD, NEW = "2026-01-01-shop", "2026-01-02-shop"
LABELS = f"/api/runs/{NEW}/labels"
LABEL = {"case": 2, "finding": 1, "match": "same"}
BROWSER = {"Accept": "text/html"}


@pytest.fixture
def client(site):
    old = save_run(site.project, make_run(["missed", "error"], OLD))
    new = make_run(["detected", "missed"], NEW)
    new.previous = change_since(old, new)
    save_run(site.project, new)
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
    assert "not a run record" in client.get(f"/api/runs/{OLD}").json["error"]


def test_a_project_with_no_run_says_what_to_do(site):
    client = create_app(site.project).test_client()
    assert client.get("/api/runs").json == client.get("/api/regression/history").json == []
    assert "There is no run yet" in client.get("/").text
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
        ({"match": None}, "needs a 'match' or a 'forward'"),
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
    stem = publish_gate(site.project, GateResult(verdict="STABLE", reason="Fine."), None)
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
    assert f"/gate/{stem.name}.html" in client.get("/").text
    with client.get(f"/gate/{stem.name}.html") as saved:
        assert "Fine." in saved.text
        assert saved.headers["Content-Security-Policy"].startswith("sandbox")


def test_a_long_page_fetches_a_case_when_it_is_opened(client, monkeypatch):
    monkeypatch.setattr(caselist, "INLINE_CHARACTERS", 0)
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
