"""Who set an attribute on one of our spans decides whether its text is written."""

import json

SECRET = "the patient has asthma"
LIBRARY = f"""
from opentelemetry import trace

def ask():
    span = trace.get_current_span()
    span.set_attribute("acme.question", {SECRET!r})
    span.set_attributes(attributes={{"acme.context": {SECRET!r}, "acme.hits": 3, "acme.index_id": "i-1"}})
    span.add_event("retrieved", {{"acme.passage": {SECRET!r}}})
"""


def test_a_librarys_text_on_our_span_is_withheld_and_the_applications_is_written(python, tmp_path):
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "acme.py").write_text(LIBRARY)

    python(
        """
        import acme, turntrace
        from opentelemetry import trace

        turntrace.configure()
        with turntrace.interaction() as turn:
            turn.set_attribute("shop.plan", "gold tier")
            trace.get_current_span().set_attribute("shop.region", "north east")
            acme.ask()
        """,
        env={"PYTHONPATH": str(installed)},
    )

    (recording,) = (tmp_path / ".turntrace").glob("*.jsonl")
    (span,) = json.loads(recording.read_text())["resourceSpans"][0]["scopeSpans"][0]["spans"]
    written = {each["key"]: next(iter(each["value"].values())) for each in span["attributes"]}
    assert SECRET not in recording.read_text()
    assert {key: value for key, value in written.items() if key.startswith(("acme", "shop"))} == {
        "shop.plan": "gold tier",
        "shop.region": "north east",
        "acme.question": "…",
        "acme.context": "…",
        "acme.hits": "3",
        "acme.index_id": "i-1",
    }
