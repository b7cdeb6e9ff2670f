import pytest
import turntrace
from opentelemetry.trace import StatusCode
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, tool


class Handoff(Exception):
    pass


class HandoffToAPerson(Handoff):
    pass


def test_an_outcome_that_is_given_with_an_error_is_kept(traces):
    tool("given").end("aborted", error=OSError())
    tool("default").end(error=OSError())

    assert traces.tree("error.type").splitlines() == [
        "tool given [aborted] error.type=OSError",
        "tool default [failed] error.type=OSError",
    ]
    assert [span.status.status_code for span in traces.spans] == [StatusCode.UNSET, StatusCode.ERROR]


def test_an_exception_can_be_declared_to_be_control_flow_and_its_nearest_class_decides(traces):
    turntrace.treat_as(Handoff, "completed")
    turntrace.treat_as(HandoffToAPerson, "paused")
    for error in (Handoff(), HandoffToAPerson(), ExceptionGroup("", [Handoff()])):
        with pytest.raises(type(error)), tool("t"):
            raise error
    tool("t").end(error=Handoff())

    assert traces.tree("error.type") == "tool t\ntool t [paused]\ntool t\ntool t"


@pytest.mark.parametrize("arguments", [(Handoff, "done"), (Handoff(), "completed"), (int, "completed")])
def test_a_wrong_declaration_is_refused(arguments):
    with pytest.raises((TypeError, ValueError), match="turntrace"):
        turntrace.treat_as(*arguments)


def test_a_blocking_hook_inside_a_wait_without_a_decision_denies_the_tool(traces):
    with tool("bash"), blocked_on_user():
        hook("PermissionRequest").end(blocking=True)

    assert traces.one("tool").attributes["turntrace.outcome"] == "denied"


def test_a_wait_needs_no_tool(traces):
    with interaction():
        blocked_on_user().end()

    assert traces.tree() == "interaction\n  tool.blocked_on_user"


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_a_turn_inside_a_subagent_is_part_of_the_same_turn_in_every_phase(traces, phase):
    traces.configure(phase=phase)
    with interaction(), tool("agent"), subagent("A"), interaction():
        pass

    assert len({span.context.trace_id for span in traces.spans}) == 1
    assert (
        traces.find("interaction")[1].parent.span_id == traces.one("subagent" if phase == 3 else "tool").context.span_id
    )
