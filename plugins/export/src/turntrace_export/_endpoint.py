"""Where one signal goes: what became of each batch, and when the endpoint may be asked again."""

import contextvars
import importlib.util
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from opentelemetry import context

from ._late_imports import import_late, importing
from ._variables import OtlpVariables
lazy from ._answers import Answer, Verdict  # `load` imports it first, under the lock

_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.4, 15
_MAX_REFUSALS_IN_A_ROW = 32


class _Transport(Protocol):
    def post(self, body: bytes) -> Answer: ...


@dataclass
class Receipt[T]:
    """What became of one batch. Each record is in exactly one of the lists."""

    taken: list[T] = field(default_factory=list)
    partly_rejected: list[T] = field(default_factory=list)
    """Taken, but the endpoint dropped `rejected` of them, and does not say which."""
    to_retry: list[T] = field(default_factory=list)
    refused: list[T] = field(default_factory=list)
    rejected: int = 0
    rejection: str = ""


class Endpoint:
    """`url` stands in for the address in the variables. Raises ImportError if gRPC is asked for and not installed."""

    def __init__(self, variables: OtlpVariables, url: str | None = None, default_timeout: float = 10) -> None:
        self.variables = variables
        self.reason = "no answer"
        """Why it last declined."""
        self.failures = 0
        """How many requests in a row have had to be put off."""
        self.retry_at = 0.0
        self._asked_at: dict[int, float] = {}  # by process, while an answer is awaited
        self._asked_to_wait_until = 0.0
        self._url, self._timeout = url, variables.timeout(default_timeout)
        # By process, as a fork must neither use nor close its parent's connection.
        self._transports: dict[int, _Transport] = {}
        if variables.is_grpc:
            if not importlib.util.find_spec("grpc"):
                raise ImportError("OTLP over gRPC needs the extra `grpc` of turntrace-export")
            import_late("._grpc")

    @property
    def seconds_waiting(self) -> float:
        """For how long the current request has had no answer."""
        now = time.monotonic()
        return now - self._asked_at.get(os.getpid(), now)

    def load(self) -> Any:
        """Import all that a request needs, and return the encoders."""
        import_late("._grpc" if self.variables.is_grpc else "._http")
        return import_late(".otlp.protobuf")

    def skip_backoff(self) -> None:
        """Allow the next attempt now, unless the endpoint itself asked for a pause."""
        self.retry_at = self._asked_to_wait_until

    def offer[T](
        self,
        records: list[T],
        encode: Callable[[list[T]], bytes],
        *,
        max_records: int = 512,
        isolate_bad_data: bool = False,
    ) -> Receipt[T]:
        """Post a batch, and halve it while it is too large. `isolate_bad_data` also halves one that is invalid."""
        self.load()
        receipt: Receipt[T] = Receipt()
        parts = [records[start : start + max_records] for start in reversed(range(0, len(records), max_records))]
        too_large, refusals = float("inf"), 0
        while parts:
            part = parts.pop()
            body = encode(part)
            answer = self._post(body) if len(body) < too_large else None
            verdict = answer.verdict if answer else Verdict.TOO_LARGE
            if verdict is Verdict.TOO_LARGE:
                too_large = min(too_large, len(body))
            refusals = refusals + 1 if verdict is Verdict.BAD_DATA else 0
            is_isolating = isolate_bad_data and 0 < refusals < _MAX_REFUSALS_IN_A_ROW

            if answer and answer.rejected:
                receipt.partly_rejected += part
                receipt.rejected += min(answer.rejected, len(part))
                receipt.rejection = answer.reason
            elif verdict is Verdict.TAKEN:
                receipt.taken += part
            elif verdict is Verdict.TOO_LARGE or is_isolating:
                if len(part) > 1:
                    parts += part[len(part) // 2 :], part[: len(part) // 2]
                else:
                    receipt.refused += part
            else:  # the other parts would fare no better
                left = receipt.to_retry if verdict is Verdict.TRY_LATER else receipt.refused
                left += [record for each in (part, *reversed(parts)) for record in each]
                break
        return receipt

    def _post(self, body: bytes) -> Answer:
        try:
            answer = contextvars.Context().run(self._post_untraced, body)
        except Exception as error:  # such as a wrong header, or a credential provider that fails
            answer = Answer(Verdict.REFUSED, str(error) if isinstance(error, ImportError) else type(error).__name__)
        if answer.verdict is not Verdict.TAKEN:
            self.reason = answer.reason
        if answer.verdict is Verdict.TRY_LATER:
            backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** min(self.failures, 10), _MAX_BACKOFF_SECONDS)
            self._asked_to_wait_until = time.monotonic() + answer.retry_after
            jittered = backoff * random.SystemRandom().uniform(0.75, 1.25)
            self.retry_at = max(self._asked_to_wait_until, time.monotonic() + jittered)
            self.failures += 1
        else:
            self.failures = 0
        return answer

    def _post_untraced(self, body: bytes) -> Answer:
        context.attach(context.set_value("suppress_instrumentation", True))  # our own requests make no spans
        if os.getpid() not in self._transports:
            with importing():  # a credential provider is imported here
                if self.variables.is_grpc:
                    transport = import_late("._grpc").GrpcTransport
                else:
                    transport = import_late("._http").HttpTransport
                self._transports[os.getpid()] = transport(self.variables, self._url, self._timeout)
        self._asked_at[os.getpid()] = time.monotonic()
        try:
            return self._transports[os.getpid()].post(body)
        finally:
            del self._asked_at[os.getpid()]
