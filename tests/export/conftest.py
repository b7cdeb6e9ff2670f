import shutil
import ssl
import subprocess

import pytest

from tests.export.collector import Collector
from tests.export.sandbox import Sandbox


@pytest.fixture
def box(tmp_path):
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()


@pytest.fixture
def collector():
    server = Collector()
    yield server
    server.close()


@pytest.fixture
def tls_collector(box):
    """A collector that asks for a client certificate. `certificates` holds the variables that it takes."""
    openssl = shutil.which("openssl") or pytest.skip("needs openssl")
    certificate, key = box.path / "certificate.pem", box.path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([openssl, *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    tls.load_verify_locations(certificate)
    tls.verify_mode = ssl.CERT_REQUIRED
    server = Collector(tls=tls)
    files = {"CERTIFICATE": certificate, "CLIENT_CERTIFICATE": certificate, "CLIENT_KEY": key}
    server.certificates = {f"OTEL_EXPORTER_OTLP_{name}": str(path) for name, path in files.items()}
    for name in "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE":  # with these, the official exporter ignores its own variable
        box.env.pop(name, None)
    yield server
    server.close()
