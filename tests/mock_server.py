"""An OpenAI-compatible server on loopback, whose judge prefers the passage with the larger number in it."""

import json
import math
import re
import string
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def true_margin(first, second):
    return (float(re.search(r"\d+", first)[0]) - float(re.search(r"\d+", second)[0])) / 10 + 0.25


def true_scores(passages):
    """A lone passage is relevant if its number is above 6."""
    return [(float(re.search(r"\d+", text)[0]) - 6.5) / 10 for text in passages]


def completion(text, margin=None, before=(), after=(), logits=None, **more):
    """vLLM and SGLang list log-probabilities for all that was generated, such as thoughts `before` and an end token
    `after`. Their `message.content` lacks both. See `_create_chat_logprobs` and `_process_logprobs_tokens` there.
    """
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop", **more}
    if logits := logits or (margin is not None and {"A": margin, "B": 0}):
        odds = {label: each - math.log(sum(map(math.exp, logits.values()))) for label, each in logits.items()}
        pieces = re.findall(r" ?\w+|\W", text)
        at = next(at for at, piece in enumerate(pieces) if piece.strip() in odds)
        tokens = [listed({piece: 0.0, "x": -9999.0}, piece) for piece in (*before, *pieces, *after)]
        space = " " * pieces[at].startswith(" ")
        tokens[len(before) + at] = listed({space + label: odds[label] for label in odds}, pieces[at])
        choice["logprobs"] = {"content": tokens}
    return {"choices": [choice], "usage": {"prompt_tokens": 50, "completion_tokens": 2}}


def listed(logprobs, chosen):
    top = {token: {"token": token, "logprob": each, "bytes": list(token.encode())} for token, each in logprobs.items()}
    return {**top[chosen], "top_logprobs": list(top.values())}


class MockServer(ThreadingHTTPServer):
    """`script(number, body)` may return (status, payload) in place of the judge's reply."""

    request_queue_size = 256

    def __init__(self, logprobs=True, delay=0.0, script=lambda number, body: None, end=("<|im_end|>",)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.logprobs, self.delay, self.script, self.end = logprobs, delay, script, end
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.card, self.failing_lists, self.headers = ["mock"], {}, 0, []
        self.requests, self.answered, self.keys = [], [], set()
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def respond(self, body):
        with self.lock:
            self.requests.append(body)
            number = len(self.requests)
        time.sleep(self.delay)
        if scripted := self.script(number, body):
            return scripted
        prompt = body["messages"][0]["content"]
        shown = re.findall(r'Passage [A-Z]: "(.*)"', prompt)
        if not shown:
            logits = {"Yes": true_scores(re.findall("Passage: (.*)", prompt))[0], "No": 0}
        else:
            scores = [true_margin(*shown), 0] if len(shown) == 2 else true_scores(shown)
            logits = dict(zip(string.ascii_uppercase, scores, strict=False))
        self.answered.append(prompt)
        text = "Passage " * bool(shown) + max(logits, key=logits.get)
        return 200, completion(text, logits=logits if self.logprobs and body.get("logprobs") else None, after=self.end)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.headers.append(dict(self.headers))
        self.server.failing_lists -= 1
        cards = [{"id": name, **self.server.card} for name in self.server.models]
        self._send(*((503, {}) if self.server.failing_lists >= 0 else (200, {"data": cards})))

    def do_POST(self):
        self.server.headers.append(dict(self.headers))
        self.server.keys.add(self.headers["Authorization"])
        self._send(*self.server.respond(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

    def _send(self, status, payload):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        if status == 307:
            self.send_header("Location", payload)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
