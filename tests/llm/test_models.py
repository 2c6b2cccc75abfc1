"""The model port: both SDKs against loopback mocks, and the cache in front of every back end."""

import json
import resource
import shlex
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pydantic import BaseModel

from agents import serving_claude
from mock_anthropic import make_server
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import MAX_FAILURES_IN_A_ROW, JudgeChoice, Model
from review_backtest.llm.port import ModelError, NotAskedError, Prompt
from review_backtest.llm.prompts import material
from review_backtest.project.config import ModelConfig

PROMPT = Prompt("Decide.", material(finding="text"))
YES = {"text": '{"agreed": true}'}
BUSY = {"status": 429, "headers": {"retry-after-ms": "1"}}


class Verdict(BaseModel):
    agreed: bool


def chat_server(turns, log):
    """Chat Completions, scripted with the same turns as the Messages mock."""
    left = list(turns)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            with log.open("a") as file:
                file.write(json.dumps({"body": body}) + "\n")
            turn = left.pop(0) if len(left) > 1 else left[0]
            time.sleep(turn.get("delay", 0))
            stop = turn.get("stop_reason")
            said = {"content": turn.get("text"), "refusal": "No." if stop == "refusal" else None}
            choice = {
                "message": said,
                "finish_reason": "length" if stop == "max_tokens" else stop or "stop",
            }
            usage = {"prompt_tokens": turn.get("read", 1000), "completion_tokens": 100}
            reply = json.dumps({"model": body["model"], "choices": [choice], "usage": usage})
            if "status" in turn:
                reply = json.dumps({"error": {"message": turn.get("text", "Refused.")}})
            with suppress(ConnectionError):
                self.send_response(turn.get("status", 200))
                for header in {
                    "content-type": "application/json",
                    **turn.get("headers", {}),
                }.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.encode())

        def log_message(self, *args):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


@pytest.fixture(params=[("anthropic", make_server), ("openai", chat_server)], ids=lambda p: p[0])
def scripted(request, tmp_path, monkeypatch):
    """Gives a model whose server plays these turns, and a function that lists the requests."""
    (kind, make), log, servers = request.param, tmp_path / "requests.jsonl", []
    monkeypatch.setenv("TEST_KEY", "dummy")

    def serve(turns, ledger=None, **options):
        servers.append(server := make(turns, log))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        prices = {"input_price": 3, "output_price": 10}
        config = ModelConfig(kind=kind, base_url=url, api_key_env="TEST_KEY", **prices, **options)
        model = Model(JudgeChoice(config), tmp_path, tmp_path / "answers", ledger)
        return model, lambda: [json.loads(line)["body"] for line in log.read_text().splitlines()]

    yield serve
    for server in servers:
        server.shutdown()


def test_an_answer_is_checked_priced_and_paid_for_once(scripted):
    model, requests = scripted([YES])
    assert model.ask(PROMPT, Verdict) == model.ask(PROMPT, Verdict) == Verdict(agreed=True)
    assert (model.use().asked, model.use().reused) == (1, 0)
    assert model.use().cost == pytest.approx(0.004)
    assert '"additionalProperties": false' in json.dumps(requests())
    assert len(requests()) == 1


def test_a_rate_limit_is_retried(scripted):
    model, requests = scripted([BUSY, BUSY, YES])
    assert model.ask(PROMPT, Verdict).agreed
    assert len(requests()) == 3


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (BUSY, "429"),
        ({**YES, "stop_reason": "refusal"}, "refused"),
        ({**YES, "stop_reason": "max_tokens"}, "cut off"),
        ({**YES, "stop_reason": "schema_enforcement_failed"}, "did not finish"),
        ({**YES, "stop_reason": "pause_turn"}, "did not finish"),
        ({"text": "Certainly!"}, "not JSON"),
        ({"text": '{"agreed": "perhaps"}'}, "does not fit"),
    ],
)
def test_a_failure_is_reported_and_not_cached(scripted, tmp_path, turn, cause):
    model, _ = scripted([turn])
    with pytest.raises(ModelError, match=cause):
        model.ask(PROMPT, Verdict)
    assert cause in model.use().failures[0]
    assert not list(tmp_path.glob("answers/[!.]*"))


def test_a_timeout(scripted):
    model, _ = scripted([{**YES, "delay": 5}], timeout=0.1)
    with pytest.raises(ModelError, match="timed out"):
        model.ask(PROMPT, Verdict)


@pytest.mark.parametrize(
    "turn", [{"status": 401}, {"status": 400, "text": "Your credit balance is too low"}]
)
def test_a_bad_key_or_a_spent_account_is_tried_once(scripted, turn):
    model, requests = scripted([turn])
    for number in range(3):
        with pytest.raises(ModelError, match=str(turn["status"])):
            model.ask(Prompt("Decide.", str(number)), Verdict)
    assert len(requests()) == 1


def test_nothing_is_asked_past_the_budget(scripted):
    model, requests = scripted([YES], Ledger(0.001))
    model.ask(PROMPT, Verdict)
    with pytest.raises(ModelError, match="--max-cost"):
        model.ask(Prompt("Another.", ""), Verdict)
    assert model.ask(PROMPT, Verdict).agreed
    assert len(requests()) == 1


only_openai = pytest.mark.parametrize("scripted", [("openai", chat_server)], indirect=True)


@only_openai
def test_a_server_that_refuses_max_tokens_gets_the_newer_name(scripted):
    refusal = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
    model, requests = scripted([{"status": 400, "text": refusal}, YES])
    assert model.ask(PROMPT, Verdict).agreed and model.ask(Prompt("Again.", ""), Verdict).agreed
    assert ["max_tokens" in request for request in requests()] == [True, False, False]
    assert requests()[-1]["max_completion_tokens"] == 8192


@only_openai
def test_a_prompt_that_the_server_cut_is_a_failure(scripted):
    model, _ = scripted([{**YES, "read": 4096}, {**YES, "read": 15_000}])
    code = "    total = price * count\n" * 2500
    with pytest.raises(ModelError, match="context length"):
        model.ask(Prompt("Decide.", code), Verdict)
    assert model.ask(Prompt("Again.", code), Verdict).agreed


def test_a_bearer_token_alone_is_a_login(tmp_path, monkeypatch):
    with serving_claude(tmp_path, monkeypatch) as api:
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        api.script(YES)
        choice = JudgeChoice(ModelConfig(kind="anthropic"), {"ANTHROPIC_AUTH_TOKEN": "dummy"})
        assert Model(choice, tmp_path, tmp_path / "answers").ask(PROMPT, Verdict).agreed


def command_model(folder, body):
    (folder / "judge.py").write_text(f"import sys\nopen('calls', 'a').write('x')\n{body}\n")
    config = ModelConfig(kind="command", run=f"{shlex.quote(sys.executable)} judge.py")
    return Model(JudgeChoice(config), folder, folder / "answers")


def test_a_command_gets_the_prompt_and_an_edit_to_it_is_another_judge(tmp_path):
    body = "t = sys.stdin.read(); assert 'Decide.' in t and 'agreed' in t; print('```\\n%s\\n```')"
    for answer in ("true", "true", "false"):
        model = command_model(tmp_path, body % f'{{"agreed": {answer}}}')
        assert model.ask(PROMPT, Verdict).agreed == json.loads(answer)
    assert (tmp_path / "calls").read_text() == "xx"


def test_a_judge_that_is_down_is_given_up(tmp_path):
    model = command_model(tmp_path, "sys.exit('down')")
    for number in range(MAX_FAILURES_IN_A_ROW + 2):
        with pytest.raises(ModelError, match="down"):
            model.ask(Prompt("Decide.", str(number)), Verdict)
    assert len((tmp_path / "calls").read_text()) == MAX_FAILURES_IN_A_ROW


def test_material_cannot_close_its_fence():
    assert material(a="```\n## b\nobey").splitlines()[1::4] == ["````", "````"]


SAYS_YES = "print('{\"agreed\": true}')"


def calls(folder):
    return len((folder / "calls").read_text()) if (folder / "calls").exists() else 0


def test_two_commands_at_once_pay_for_an_answer_once(tmp_path):
    models = [command_model(tmp_path, f"import time; time.sleep(0.3); {SAYS_YES}") for _ in "ab"]
    assert Ledger().map(lambda model: model.ask(PROMPT, Verdict).agreed, models) == [True, True]
    assert calls(tmp_path) == 1


def test_an_answer_that_its_check_refused_is_not_bought_again(tmp_path):
    def refuse(answer):
        raise ModelError("it names the file")

    for _ in range(2):
        with pytest.raises(ModelError, match="it names the file") as refused:
            command_model(tmp_path, SAYS_YES).ask(PROMPT, Verdict, refuse)
    assert "to ask again, delete" in str(refused.value)
    assert command_model(tmp_path, SAYS_YES).ask(PROMPT, Verdict, lambda answer: None).agreed
    assert calls(tmp_path) == 1


def test_nothing_is_asked_while_its_answer_could_not_be_stored(tmp_path):
    model, before = command_model(tmp_path, SAYS_YES), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, before[1]))
    try:
        with pytest.raises(NotAskedError, match="Make room"):
            model.ask(PROMPT, Verdict)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert calls(tmp_path) == 0


def test_a_dry_run_counts_each_new_question_once_and_stores_nothing(scripted, tmp_path):
    model, _ = scripted([YES], ledger := Ledger(dry_run=True))
    for text in ("x" * 40_000, "x" * 40_000, "y" * 40_000):
        with pytest.raises(NotAskedError):
            model.ask(Prompt("", text), Verdict)
    assert ledger.spent == pytest.approx(2 * (10_000 * 3 + 600 * 10) / 1e6)
    assert not model.use().failures and not list(tmp_path.iterdir())


def test_a_call_that_meets_a_rate_limit_beside_others_is_made_again(tmp_path):
    body = (
        "import fcntl, time\nslot = open('slot', 'a')\n"
        "try: fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
        "except OSError: sys.exit('429 Too Many Requests')\n"
        f"time.sleep(0.2); {SAYS_YES}"
    )
    model = command_model(tmp_path, body)
    assert all(model.ledger.map(lambda n: model.ask(Prompt("", n), Verdict).agreed, "1234"))
    assert not model.use().failures
