"""A judge behind an OpenAI-compatible server."""

import contextvars
import math
import re
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from ...corpora.tokens import estimate_tokens
from ...support.errors import InputError, JudgeError
from .concealing import without_secrets
from .connection import Connection, Crashed, Refused
from .cuts import CuttingJudge, Piece, well_formed
from .fields import Fields, FieldSearch
from .judge import Answer, Unanswered
from .listing import look_up, may_be_same
from .prompts import Prompt, PromptFormat, defuser, repeats
from .replies import Garbled, Reply, read_reply
from .stopping import stop_signal

# The server's tokenizer is unknown. The first is typical of English; the second is safe for most scripts too.
CHARACTERS_A_TOKEN, BYTES_A_TOKEN = 4, 3
SPARE_TOKENS = 128  # for the server's chat template, and the reply
MAX_CONCURRENCY = 1000
BARE_REPLIES = 3  # so many replies without log-probabilities show that a server has none
FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
_HARMLESS = Prompt("Which number is larger?", "2", "1")
_ABOUT_THE_TEXT = re.compile(r"content.?(?:filter|policy|management)|moderation|context.(?:length|size|window)", re.I)
_defuse = defuser([r"<[|\uff5c][^<>\s]{1,40}>", r"</?(?:s|think|bos|eos|pad|\w+_of_turn)>", r"\[/?INST\]"])

Outcome = Answer | Unanswered


class _Stopped(Exception):
    """The run that asked wants no more requests sent."""


class ServerJudge(CuttingJudge):
    """Unless a store knows better, it counts as giving margins until its first answer shows otherwise."""

    batch_size = 4096  # `concurrency` is what limits the load
    _largest_set = 20  # the most alternatives that a server lists for a token

    def __init__(
        self, model: str | None, connection: Connection, form: PromptFormat, revision: str | None, concurrency: int
    ) -> None:
        if not 1 <= concurrency <= MAX_CONCURRENCY:
            raise InputError(f"concurrency must be from 1 to {MAX_CONCURRENCY}")
        self._connection, self.revision, self.concurrency = connection, revision, concurrency
        self.model, self._loaded, context = look_up(connection, model)
        self.form = replace(form, room=(context - _tokens(form.template) - SPARE_TOKENS) // repeats(form.template, 2))
        self._gives_margins = None if connection.extra_body.get("logprobs", True) else False  # None: not known yet
        self._fields: Fields | None = None  # those that the server was found to take
        self._searching, self._slots = threading.Lock(), threading.BoundedSemaphore(concurrency)
        self._works = False  # whether the server has replied to anything

    @property
    def identity(self) -> dict[str, Any]:
        return without_secrets(
            {
                "model": self.model,
                "loaded": self._loaded,
                "revision": self.revision,
                "base_url": self._connection.url,
                "margins": self.has_margins,
                "extra_body": self._connection.extra_body,
                **self.form.identity,
            }
        )

    @property
    def has_margins(self) -> bool:
        return self._gives_margins is not False

    def recall(self, identities: Collection[Mapping[str, Any]]) -> None:
        with self._searching:
            known = [each for each in identities if not self._another_judge({**each, "margins": self.has_margins})]
            for each in known if self._loaded is None else ():  # the list of models failed, so go by the last one
                if each["loaded"] and "room" in each and each["template"] == self.form.template:
                    self._loaded, self.form = each["loaded"], replace(self.form, room=each["room"])
            # An identity without `room` is older than the check of BARE_REPLIES, so its verdicts prove nothing.
            kinds = [each["margins"] for each in known if each["margins"] or "room" in each]
            if self._gives_margins is None and kinds:
                self._gives_margins = any(kinds)

    def answer(self, prompts: Sequence[Prompt]) -> Iterator[dict[int, Outcome]]:
        done = 0
        while self._fields is None and done < len(prompts):
            with self._searching:
                if self._fields is not None:
                    break
                try:
                    outcome = self._ask_first(prompts[done])
                except _Stopped:
                    return
            yield {done: outcome}
            done += 1
        yield from _in_threads(lambda at: self._ask(prompts[at]), range(done, len(prompts)), self.concurrency)

    def _another_judge(self, identity: Mapping[str, Any]) -> str | None:
        if not may_be_same(self._loaded, identity.get("loaded")):
            return "another model loaded on the server"
        if reason := super()._another_judge(
            without_secrets({**identity, "loaded": self._loaded, "margins": self.has_margins})
        ):
            return reason
        if identity["margins"] == self.has_margins:
            return None
        unless = " (unless its first replies show that it has no more to give)" if self._gives_margins is None else ""
        return f"this server when it gave {'verdicts only' if self.has_margins else 'margins'}{unless}"

    def _cut(self, texts: Sequence[str], tokens: int, asked: bool) -> list[Piece]:
        starts = [well_formed(text[: tokens * CHARACTERS_A_TOKEN]) for text in texts]
        if not asked:
            starts = [start.encode()[: tokens * BYTES_A_TOKEN].decode(errors="ignore") for start in starts]
        return [
            Piece(_defuse(start), _tokens(start), len(start) < len(text))
            for start, text in zip(starts, texts, strict=True)
        ]

    def _count(self, prompts: Sequence[str], size: int) -> list[int]:
        return estimate_tokens(prompts).tolist()

    def _ask_first(self, prompt: Prompt) -> Outcome:
        """Find the richest request that the server takes. Those that it refuses are not paid for."""
        search = FieldSearch(self._connection.extra_body, self._gives_margins)
        offers, refusal = search.offers(), None
        while (fields := next(offers, None)) is not None:
            try:
                outcome = self._insist(prompt, fields)
            except Refused as error:
                if _ABOUT_THE_TEXT.search(error.body):
                    return Unanswered(str(error))
                refusal = error
                if search.rule_out(fields, error.body):
                    offers = search.offers()
            else:
                if isinstance(outcome, Answer):
                    self._fields = fields
                return outcome
        if not (self._works or self._is_up(search.barest)):
            raise JudgeError(str(refusal))
        return Unanswered(str(refusal))

    def _ask(self, prompt: Prompt) -> Outcome:
        try:
            return self._insist(prompt, self._fields or {})
        except Refused as error:
            return Unanswered(str(error))

    def _insist(self, prompt: Prompt, fields: Fields) -> Outcome:
        """Ask until a reply is usable. A refusal, or a reply that chooses nothing, is believed the second time."""
        describe = self._connection.describe
        mishaps = denials = bare = crashes = 0
        while True:
            try:
                reply = self._complete(prompt, fields)
            except Refused:
                if (denials := denials + 1) > 1:
                    raise
            except Crashed as error:
                if (crashes := crashes + 1) > 1:
                    return Unanswered(str(error))
                if not self._is_up(fields):
                    raise
            except Garbled as error:
                if (mishaps := mishaps + 1) > self._connection.retries:
                    return Unanswered(describe("sent something that is not a chat completion", str(error)))
                time.sleep(min(FIRST_PAUSE * mishaps**2, LONGEST_PAUSE))
            else:
                if reply.verdict is None:
                    if (denials := denials + 1) > 1:
                        return Unanswered(describe(reply.fault, reply.text))
                elif self.has_margins and reply.graded is not None:
                    self._gives_margins = True
                    return reply.graded
                elif not self.has_margins or "logprobs" not in fields or (bare := bare + 1) == BARE_REPLIES:
                    if self._gives_margins:
                        advice = 'to use verdicts only, add "logprobs": null to extra_body'
                        return Unanswered(describe(f"gave no log-probabilities, though it did before ({advice})"))
                    self._gives_margins = False
                    return reply.verdict

    def _complete(self, prompt: Prompt, fields: Fields) -> Reply:
        (content,) = self.show([prompt])
        with self._slots:
            if stop_signal().is_set():
                raise _Stopped
            raw = self._connection.complete(self.model, content, fields)
        self._works = True
        return read_reply(raw, len(prompt.passages))

    def _is_up(self, fields: Fields) -> bool:
        """Whether a harmless prompt gets a reply, which tells a fault of one prompt from a fault of the judge."""
        try:
            self._complete(_HARMLESS, fields)
        except Refused:
            return False
        except Garbled:
            pass
        return True


def _tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_A_TOKEN)


def _in_threads(ask: Callable[[int], Outcome], positions: range, threads: int) -> Iterator[dict[int, Outcome]]:
    todo = iter(positions)
    replies: SimpleQueue[dict[int, Outcome] | Exception | None] = SimpleQueue()
    stop, lock = threading.Event(), threading.Lock()

    def work() -> None:
        try:
            while not stop.is_set():
                with lock:
                    position = next(todo, None)
                if position is None:
                    break
                replies.put({position: ask(position)})
        except _Stopped:
            replies.put(None)
        except Exception as error:
            stop.set()
            replies.put(error)
        else:
            replies.put(None)

    workers, failure = min(threads, len(positions)), None
    try:
        for _ in range(workers):
            # Daemons, so that Ctrl-C need not wait for them. The context carries the run's signal to stop.
            threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
        while workers:  # even after a failure, since the requests under way are paid for
            arrived = {}  # all that is queued goes out together, since the store syncs its disk once for each yield
            for reply in [replies.get() for _ in range(max(1, replies.qsize()))]:
                if isinstance(reply, dict):
                    arrived |= reply
                else:
                    workers, failure = workers - 1, failure or reply
            if arrived:
                yield arrived
    finally:
        stop.set()
    if failure:
        raise failure
