"""Requests to an OpenAI-compatible server: who gets which key, and what a failure means."""

import base64
import json
import os
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import openai

from ...support.errors import InputError, JudgeError
from .concealing import HIDDEN, secrets_in

OPENAI_HOST = "api.openai.com"
SHORTEST_SECRET = 4
LISTING_TRIES = 3
_REFUSALS = (400, 403, 413, 422, 451, 501)
_FRAMING = ("host", "content-length", "transfer-encoding", "accept-encoding", "connection")
_PLAIN_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "duelrank"}

Origin = tuple[str, str, int]


class Refused(JudgeError):
    """The server will not take this request. It may take another."""

    def __init__(self, message: str, body: str) -> None:
        super().__init__(message)
        self.body = body


class Crashed(JudgeError):
    """The server answered 500 to every try, as it may for one prompt or for all."""


class Connection:
    def __init__(
        self, base_url: str, api_key: str | None, extra_body: Mapping[str, Any], timeout: float, retries: int
    ) -> None:
        if not (timeout > 0 and retries >= 0):
            raise InputError("timeout must be above 0, and retries at least 0")
        if not (origin := _origin(base_url)):
            raise InputError("base_url must look like http://localhost:8000/v1")
        try:
            self.extra_body: dict[str, Any] = json.loads(json.dumps(dict(extra_body)))  # as a store will give it back
        except (TypeError, ValueError):
            raise InputError("extra_body must be a mapping that JSON can hold") from None
        self._origin, self._is_home, self.retries = origin, _is_home(origin), retries
        key = (api_key or (os.environ.get("OPENAI_API_KEY", "") if self._is_home else "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("the API key holds a character that a header cannot carry")
        url = urlsplit(base_url.strip())
        query, password = dict(parse_qsl(url.query)), unquote(url.password or "")
        login = base64.b64encode(f"{unquote(url.username or '')}:{password}".encode()).decode()
        self._authorization = f"Basic {login}" if url.username or password else key and f"Bearer {key}"
        self.url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        headers = [line.partition(":")[2].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()]
        others = [text for text in (*headers, login, *secrets_in(self.extra_body)) if len(text) > SHORTEST_SECRET]
        self._secrets = sorted(filter(None, (key, url.password, password, *query.values(), *others)), key=len)[::-1]
        self._client = openai.OpenAI(
            base_url=url._replace(query="", fragment="").geturl(),
            default_query=query,
            api_key=key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._guard]}),
        )

    def complete(self, model: str, content: str, fields: Mapping[str, Any]) -> str:
        """The body of the server's reply. The client itself tries again after a time-out, a 429 or a 5xx."""
        asked = {"model": model, "messages": [{"role": "user", "content": content}], **fields, **self.extra_body}
        body = {name: value for name, value in asked.items() if value is not None}
        return self._call(lambda: self._client.post("/chat/completions", cast_to=str, body=body))

    def models(self) -> dict[str, dict[str, Any]]:
        """What the server lists, by name. Every kind of failure is tried again, though not for long."""
        client = self._client.with_options(max_retries=0)
        failure = None
        for _ in range(LISTING_TRIES):
            try:
                raw = self._call(lambda: client.get("/models", cast_to=str), LISTING_TRIES)
                return {each["id"]: each for each in json.loads(raw)["data"]}
            except JudgeError as error:
                failure = error
            except (ValueError, LookupError, TypeError):
                failure = JudgeError(self.describe("sent something that is not a list of models"))
        raise failure  # pyright: ignore[reportGeneralTypeIssues]

    def describe(self, what: str, quote: str | None = None) -> str:
        if quote is None:
            return f"{self.url} {what}"
        for secret in self._secrets:  # servers like to echo a key that they reject
            quote = quote.replace(secret, HIDDEN).replace(json.dumps(secret)[1:-1], HIDDEN)
        return f"{self.url} {what}: {quote[:200]!r}"

    def _guard(self, request: Any) -> None:
        """Rebuild the headers for any host but the environment's own, a redirect's included.

        The client adds a key, an organisation, a project and custom headers from the environment to every request.
        """
        origin = _origin(str(request.url))
        if origin == self._origin and self._is_home:
            return
        framing = {name: request.headers[name] for name in _FRAMING if name in request.headers}
        request.headers.clear()
        request.headers.update({**framing, **_PLAIN_HEADERS})
        if self._authorization and origin in (self._origin, _secured(self._origin)):
            request.headers["Authorization"] = self._authorization

    def _call(self, send: Callable[[], str], tries: int | None = None) -> str:
        after = f"in {tries or self.retries + 1} tries"
        try:
            return send()
        except openai.APIStatusError as error:
            status, body = error.status_code, error.response.text
            advice = {401: self._key_advice, 403: self._key_advice, 429: f" {after} (lower the concurrency)"}
            message = self.describe(f"answered {status}{advice.get(status, '')}", body)
            failure = (
                Refused(message, body) if status in _REFUSALS else (Crashed if status == 500 else JudgeError)(message)
            )
        except openai.APITimeoutError:
            failure = JudgeError(self.describe(f"timed out after {self._client.timeout} s, {after}"))
        except openai.OpenAIError as error:
            failure = JudgeError(self.describe(f"could not be reached {after}", str(error.__cause__ or error)))
        raise failure  # out here, so that no traceback shows the client's own error, which may quote a secret

    @property
    def _key_advice(self) -> str:
        if self._authorization:
            return ""
        if self._is_home:
            return " (set OPENAI_API_KEY)"
        return " (name its key with --api-key-env, or api_key in Python: OPENAI_API_KEY is not sent to this host)"


def _origin(url: str) -> Origin | None:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        pass
    return None


def _secured(origin: Origin) -> Origin:
    return ("https", origin[1], 443) if origin[::2] == ("http", 80) else origin


def _is_home(origin: Origin) -> bool:
    """Whether the OPENAI_ variables were set for this server."""
    if named := os.environ.get("OPENAI_BASE_URL"):
        return origin == _origin(named)
    return origin[::2] == ("https", 443) and f".{origin[1]}".endswith(f".{OPENAI_HOST}")
