import itertools

import pytest
import turntrace
from turntrace import interaction
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool

TYPES = ["llm_request", "tool", "tool.blocked_on_user", "tool.execution", "hook", "subagent"]


def full_turn():
    with interaction(), tool("agent"):
        blocked_on_user().end()
        hook("Pre").end()
        with execution():
            for kind in ("foreground", "fork"):
                with subagent("A", kind=kind):
                    llm_request("m").end()


def types_of(traces):
    return {span.attributes["turntrace.type"] for span in traces.spans} - {"interaction"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"phase": 1}, TYPES[:2]),
        ({"profile": "phase2"}, TYPES[:5]),
        ({"profile": "phase1", "phase": 3}, TYPES),
        ({"phase": 1, "enable": ["subagent"]}, [*TYPES[:2], "subagent"]),
        ({"phase": 1, "enable": ["tools"]}, TYPES[:4]),
        ({"disable": "tools, llm"}, TYPES[4:]),
        ({"disable": ["tool"], "enable": ["tool.execution"]}, ["llm_request", "hook", "subagent"]),
    ],
)
def test_phases_and_switches_choose_the_types(traces, settings, expected):
    traces.configure(**settings)
    full_turn()

    assert types_of(traces) == set(expected)


def test_a_turn_is_a_connected_tree_whichever_types_are_off(traces):
    for size in range(len(TYPES) + 1):
        for off in itertools.combinations(TYPES, size):
            traces.configure(disable=off)
            before = len(traces.spans)
            full_turn()
            spans = traces.spans[before:]
            ids = {span.context.span_id for span in spans}
            assert all(span.parent.span_id in ids for span in spans if span.parent)
            assert sum(span.parent is None for span in spans) == (1 if "subagent" in off else 2)


def test_a_parent_that_is_off_passes_its_children_on_to_its_own(traces):
    traces.configure(disable=["tool"])
    turn = interaction().start()
    llm_request("m", parent=tool("t", parent=turn).start()).end()
    turn.end()

    assert traces.tree() == "interaction\n  llm_request m"


def test_a_name_that_is_both_means_the_type(traces):
    config = turntrace.Setup(disable=["subagent"])

    assert config.decide_plugin("subagent") == (True, "installed")
    assert config.decide_type("subagent") == (False, "disable (the arguments of configure())")


def test_configuring_again_disturbs_no_open_span(traces):
    with interaction(), tool("t"):
        traces.configure(namespace="acme", disable=["tool"])
        tool("off").end()
        llm_request("m").end(input_tokens=1)

    assert [span.name for span in traces.spans] == ["turntrace.interaction", "turntrace.tool", "acme.llm_request"]
    assert traces.spans[0].attributes["turntrace.usage.input_tokens"] == 1


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ({"phaze": 2}, {}, r"unknown setting 'phaze' in the arguments of configure\(\); did you mean 'phase'"),
        ({}, {"TURNTRACE_TTL": "5"}, "unknown setting 'ttl' in TURNTRACE_TTL"),
        ({}, {"TURNTRACE_PHASE": "4"}, "phase = '4' in TURNTRACE_PHASE: expected one of 1, 2, 3"),
        ({"phase": True}, {}, "expected one of 1, 2, 3"),
        ({"conventions": "gen_ai"}, {}, "did you mean 'genai'"),
        ({"disable": ["subagents"]}, {}, "did you mean 'subagent'"),
        ({"disable": ["hook"], "enable": ["hook"]}, {}, "both enable and disable"),
        ({"profile": "phase_1"}, {}, "did you mean 'phase1'"),
        ({"ttl_seconds": float("nan")}, {}, "a number above 0"),
        ({"namespace": "a b"}, {}, "expected letters"),
        ({"tracer_provider": "mine"}, {}, "expected a TracerProvider"),
        ({}, {"TURNTRACE_CAPTURE_CONTENT": "maybe"}, "TURNTRACE_CAPTURE_CONTENT"),
    ],
)
def test_a_wrong_setting_names_its_source_and_the_likely_fix(traces, monkeypatch, arguments, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(ValueError, match=message):
        turntrace.configure(**arguments)


@pytest.mark.parametrize(("mode", "on"), [("span_only", True), ("SPAN_AND_EVENT", True), ("EVENT_ONLY", False)])
def test_the_standard_variable_switches_content(traces, monkeypatch, mode, on):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", mode)

    assert turntrace.Setup().config.settings["capture_content"] is on


def test_the_stronger_source_wins_between_enable_and_disable(traces, monkeypatch):
    monkeypatch.setenv("TURNTRACE_DISABLE", "hook")
    assert turntrace.Setup(enable=["hook"]).config.is_on("hook")
    monkeypatch.setenv("TURNTRACE_ENABLE", "tool")
    assert not turntrace.Setup(disable=["tool"]).config.is_on("tool")


def install(folder, entry_points, **modules):
    (folder / "acme-1.dist-info").mkdir(parents=True)
    (folder / "acme-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (folder / "acme-1.dist-info/entry_points.txt").write_text(entry_points)
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(source)


def test_each_layer_wins_over_the_one_before_and_the_working_directory_is_none(python, tmp_path):
    names = ["ttl_seconds", "background_ttl_seconds", "content_max_chars", "phase", "namespace"]
    values = [dict.fromkeys(names[level:], "3" if level % 2 else "2") for level in range(5)]
    app = tmp_path / "app/src"
    install(app, "[turntrace.config]\ndefault = p:A\nmine = p:B", p=f"A, B = {values[0]}, {values[1]}")
    table = "".join(f"{name} = '2'\r\n" for name in values[2])
    (app.parent / "pyproject.toml").write_text(f"[tool.turntrace]\r\nprofile = 'mine'\r\n{table}", "utf-8-sig")
    (tmp_path / "pyproject.toml").write_text("[tool.turntrace]\ncapture_content = true\n")

    done = python(
        f"""
        import turntrace
        config = turntrace.Setup(namespace="given").config
        for name in {[*names, "capture_content"]}:
            print(config.settings[name], config.sources[name])
        """,
        env={"TURNTRACE_PHASE": "3", "TURNTRACE_NAMESPACE": "variable"},
        folder=app,
    )

    assert done.stdout.splitlines() == [
        "2.0 the profile 'default'",
        "3.0 the profile 'mine'",
        f"2.0 [tool.turntrace] of {app.parent / 'pyproject.toml'}",
        "3 TURNTRACE_PHASE",
        "given the arguments of configure()",
        "False default",
    ]


def test_a_plugin_that_fails_to_import_is_named_and_its_settings_only_warn(python, tmp_path):
    install(tmp_path, "[turntrace]\nacme = broken", broken="raise RuntimeError")

    done = python("""
        import turntrace
        from opentelemetry.sdk.trace import TracerProvider
        for _ in range(2):
            turntrace.configure(tracer_provider=TracerProvider(), acme_colour="red")
        print(turntrace.interaction().start().on)
    """)

    assert done.stdout == "True\n"
    assert done.stderr.count("plugin 'acme' raised RuntimeError") == done.stderr.count("'acme_colour'") == 1


def test_a_custom_type_works_without_being_registered(traces):
    lookup = turntrace.SpanType("lookup", parents=("tool",), phase=2)
    with tool("t"), execution(), lookup(index="docs"):
        pass
    for settings in ({"phase": 1}, {"disable": ["lookup"]}):
        traces.configure(**settings)
        lookup().end()

    assert traces.tree("turntrace.lookup.index") == "tool t\n  tool.execution\n  lookup turntrace.lookup.index=docs"
    assert traces.one("lookup").name == "turntrace.lookup"


def test_a_plugin_can_declare_a_setting_hand_attributes_down_and_set_some_at_the_end(traces):
    class Tenant:
        @turntrace.hookimpl
        def turntrace_settings(self):
            return [turntrace.Setting("tenant", "nobody", str)]

        @turntrace.hookimpl
        def turntrace_span_start(self, span):
            if span.type.name == "tool":
                span.hand_down({"tenant": span.config.settings["tenant"]})

        @turntrace.hookimpl
        def turntrace_span_end(self, span):
            span.set_attribute("seen", span.outcome)

    traces.configure(plugins=[Tenant()], tenant="acme")
    with interaction(), tool("t"):
        subagent("A", kind="fork").end("denied")

    traces.assert_tree(
        """
        interaction seen=completed
          tool t tenant=acme seen=completed
        subagent A (linked) [denied] tenant=acme seen=denied
        """,
        "tenant",
        "seen",
    )


def test_a_custom_scope_says_so_keeps_late_work_and_gets_the_roll_up(traces):
    with turntrace.SpanType("job", scope=True)() as job:
        llm_request("m").end(input_tokens=3)
    with job.activate():
        tool("late").end()

    tree = traces.tree("turntrace.scope", "turntrace.usage.input_tokens")
    assert tree == "job turntrace.scope=True turntrace.usage.input_tokens=3\n  llm_request m\n  tool late"


def test_an_unknown_value_of_the_standard_variable_warns_and_leaves_content_off(traces, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "everything")
    traces.configure()

    assert interaction().start().config.settings["capture_content"] is False
    assert "content stays off" in caplog.text


def test_a_disabled_plugin_does_no_work(python):
    done = python("""
        import sys, turntrace
        from opentelemetry.sdk.trace import TracerProvider
        from turntrace_llm import llm_request

        turntrace.configure(tracer_provider=TracerProvider(), disable=["llm"])
        with turntrace.interaction() as turn:
            llm_request("gpt-4o", "openai").end(input_tokens=1, output_tokens=1)
        print("genai_prices" in sys.modules, "turntrace.usage.input_tokens" in turn.attributes)
    """)

    assert done.stdout == "False False\n"


def test_a_child_that_lacks_a_plugin_runs_and_keeps_the_inherited_baggage(traces, python, monkeypatch):
    class OnlyInTheParent:
        @turntrace.hookimpl
        def turntrace_child_env(self):
            return {"TURNTRACE_ACME_FOLDER": "somewhere"}

    monkeypatch.setenv("BAGGAGE", "tenant=a%20b;ttl=1,turntrace=stale")
    traces.configure(plugins=[OnlyInTheParent()])
    with interaction("s"):
        env = turntrace.child_env()
    program = "import turntrace; turntrace.configure(); print(turntrace.interaction().start().attributes['session.id'])"

    assert env["BAGGAGE"].startswith("tenant=a%20b;ttl=1,turntrace=") and "stale" not in env["BAGGAGE"]
    assert python(program, env=env).stdout == "s\n"
    assert "unknown setting 'phaze'" in python(program, env=env | {"TURNTRACE_PHAZE": "1"}, check=False).stderr


def test_a_turn_says_which_types_are_off(traces):
    traces.configure(phase=2, disable=["hook"])
    interaction().end()

    assert set(traces.spans[0].attributes["turntrace.types_off"]) == {"hook", "subagent"}


def test_a_plugin_can_give_an_orphan_a_parent(traces):
    class Adopter:
        @turntrace.hookimpl
        def turntrace_orphan_parent(self, span):
            return turn if span.fields["name"] == "mine" else None

    traces.configure(plugins=[Adopter()])
    turn = interaction().start()
    tool("mine").end(), tool("other").end(), turn.end()

    assert traces.tree() == "interaction\n  tool mine\ntool other"


def test_a_hook_that_a_plugin_imports_lazily_is_called(python, tmp_path):
    (tmp_path / "hooks.py").write_text(
        "import turntrace\n@turntrace.hookimpl\ndef turntrace_span_end(span): print(span.type.name)"
    )
    (tmp_path / "plugin.py").write_text("lazy from hooks import turntrace_span_end")

    done = python("""
    import plugin, turntrace

    turntrace.configure(plugins=[plugin])
    turntrace.interaction().end()
    """)

    assert done.stdout == "interaction\n"


def test_two_installed_plugins_with_one_name_both_work(python, tmp_path):
    for module in ("first", "second"):
        (tmp_path / f"{module}.py").write_text(
            "import turntrace\n@turntrace.hookimpl\ndef turntrace_span_end(span): print(__name__)"
        )
        (metadata := tmp_path / f"{module}-1.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: {module}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[turntrace]\nacme = {module}\n")

    done = python("import turntrace; turntrace.configure(); turntrace.interaction().end()")

    assert sorted(done.stdout.split()) == ["first", "second"]
