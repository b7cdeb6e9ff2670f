"""Posting OTLP over HTTP."""

# The first request would import `idna` and `netrc`, at a moment when the process may fork.
import encodings.idna  # noqa: F401
import gzip
import math
import netrc  # noqa: F401
import ssl
import time
import zlib
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import requests

from ._answers import Answer, Verdict, success
from ._variables import OtlpVariables

_VERDICTS = {
    400: Verdict.BAD_DATA,
    413: Verdict.TOO_LARGE,
    422: Verdict.BAD_DATA,
    **dict.fromkeys((429, 502, 503, 504), Verdict.TRY_LATER),
}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_MAX_ANSWER_BYTES = 2**20


class HttpTransport:
    """`url` is the whole address, in place of the one in the variables."""

    def __init__(self, variables: OtlpVariables, url: str | None, timeout: float | None) -> None:
        base = variables.get("ENDPOINT") or "http://localhost:4318"
        self._url = url or variables.own("ENDPOINT") or f"{base.removesuffix('/')}/v1/{variables.signal}"
        self._timeout = timeout
        self._compression = variables.get("COMPRESSION").lower()
        self._headers = {"content-type": "application/x-protobuf", "user-agent": "turntrace", **variables.headers}
        if self._compression in ("gzip", "deflate"):
            self._headers["content-encoding"] = self._compression

        session = variables.credential_provider("HTTP") or _new_session()
        if not isinstance(session, requests.Session):
            raise ImportError("the credential provider gave no requests.Session")
        self._session = session
        # Given with each request, since `REQUESTS_CA_BUNDLE` would override the session's.
        self._trusted = variables.get("CERTIFICATE") or None
        if certificate := variables.get("CLIENT_CERTIFICATE"):
            key = variables.get("CLIENT_KEY")
            session.cert = (certificate, key) if key else certificate

    def post(self, body: bytes) -> Answer:
        if self._compression == "gzip":
            body = gzip.compress(body, 3)
        elif self._compression == "deflate":
            body = zlib.compress(body, 3)
        try:
            with self._session.post(
                self._url,
                body,
                headers=self._headers,
                timeout=self._timeout,
                verify=self._trusted,
                allow_redirects=False,
                stream=True,
            ) as response:
                return _answer(response)
        except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
            return Answer(Verdict.TRY_LATER, _cause(error))
        except requests.RequestException as error:  # its text would quote the address or a header
            return Answer(Verdict.REFUSED, type(error).__name__)
        except OSError as error:  # a certificate's file is missing
            return Answer(Verdict.REFUSED, str(error))


class _TlsAdapter(requests.adapters.HTTPAdapter):
    """If urllib3 was imported before gevent or eventlet patched `ssl`, the context that it makes itself cannot work."""

    def __init__(self) -> None:
        super().__init__()
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, options = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, {**options, "ssl_context": self._context}


def _new_session() -> requests.Session:
    session = requests.Session()
    session.mount("https://", _TlsAdapter())
    return session


def _answer(response: requests.Response) -> Answer:
    body = b""
    for chunk in response.iter_content(2**16):  # read to its end, so that the connection is kept
        body += chunk
        if len(body) > _MAX_ANSWER_BYTES:
            break
    status = response.status_code
    if 200 <= status < 300:
        return success(body, is_json="json" in response.headers.get("content-type", ""))
    reason = f"{status} {_PHRASES.get(status, '')}".strip() + (", a redirect" if 300 <= status < 400 else "")
    return Answer(_VERDICTS.get(status, Verdict.REFUSED), reason, _seconds(response.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float:
    """The header holds a number of seconds, or a date."""
    with suppress(ValueError):
        return float(retry_after) if math.isfinite(float(retry_after)) else 0
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(retry_after)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    return 0


def _cause(error: BaseException) -> str:
    """The system's own words, from beneath the wrappers of requests and urllib3."""
    if isinstance(error, requests.Timeout):
        return "no answer"
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLError):
        return f"TLS: {getattr(error, 'verify_message', None) or getattr(error, 'reason', None) or 'failed'}"
    return getattr(error, "strerror", None) or "no answer"
