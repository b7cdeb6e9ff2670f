import pytest

from tests.export.sandbox import attributes


@pytest.mark.parametrize("variable", ["OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT"])
def test_a_limit_that_is_set_applies_to_our_spans(box, variable):
    box.run("configure()\ntool('x' * 100).end()", **{variable: "30"})
    assert attributes(box.spans()[0])["gen_ai.tool.name"] == "x" * 30
