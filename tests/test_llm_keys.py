"""Which server gets which key, against mocks on loopback and in this process."""

import json
import sys

import pytest
from mock_server import MockServer

import duelrank
from duelrank.cli.main import run

openai = pytest.importorskip("openai")

KEY = "sk-very-secret"


@pytest.fixture(autouse=True)
def secrets_and_a_list(tmp_path, monkeypatch):
    values = {"API_KEY": KEY, "ORG_ID": "org-mine", "PROJECT_ID": "proj-mine", "ADMIN_KEY": "admin-mine"}
    for name, value in values.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    hits = [{"qid": 1, "docid": f"d{n}", "content": f"passage {n}"} for n in range(3)]
    (tmp_path / "list.json").write_text(json.dumps({"query": "q", "hits": hits}))


def ask(server):
    assert duelrank.llm_judge(base_url=server.url).margins("q", [("2", "1")])[0] > 0


def test_the_environments_secrets_reach_only_their_own_host(monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: gate-mine\nUser-Agent: agent-mine\nauthorization: Bearer mine")
    with MockServer() as other, MockServer(script=lambda *_: (307, f"{other.url}/chat/completions")) as home:
        ask(other)
        monkeypatch.setenv("OPENAI_BASE_URL", home.url)
        ask(other)
        ask(home)  # which redirects to the other
        assert other.keys == {None}
        monkeypatch.setenv("THEIRS", "their-key")
        assert run(["rerank", "list.json", "--base-url", other.url, "--api-key-env", "THEIRS", "--budget", "2"]) == 0
    assert other.keys == {None, "Bearer their-key"}
    assert "mine" not in str(other.headers) and KEY not in str(other.headers)
    assert "org-mine" in str(home.headers) and "proj-mine" in str(home.headers)


@pytest.mark.parametrize(
    "url, is_sent",
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com:443/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://notapi.openai.com/v1", False),
    ],
)
def test_openais_key_goes_to_openai(url, is_sent, monkeypatch):
    def reply(_, request):  # in place of the network
        sent.append(request.headers.get("Authorization"))
        return http.Response(200, json={"data": [{"id": "one"}]})

    sent = []
    http = sys.modules[type(openai.DefaultHttpxClient()._transport).__module__.partition(".")[0]]
    monkeypatch.setattr(http.HTTPTransport, "handle_request", reply)
    duelrank.llm_judge(base_url=url)
    assert sent == [f"Bearer {KEY}" if is_sent else None]


def test_a_key_typed_in_place_of_its_variables_name_is_not_repeated(capsys):
    with MockServer() as server:
        assert run(["rerank", "list.json", "--base-url", server.url, "--api-key-env", "sk-typed"]) != 0
    assert "sk-typed" not in (error := capsys.readouterr().err) and "not set" in error
