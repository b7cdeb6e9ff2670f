"""Where the adapter attaches."""

from turntrace_adapterkit import Adapter, when_imported


def _install() -> None:
    from langchain_core.language_models import BaseChatModel
    from langgraph.pregel import Pregel
    from wrapt import wrap_function_wrapper

    from . import _graphs, _middleware, _models, _tools

    # `invoke`, `batch` and `astream_events` all go through these.
    wrap_function_wrapper(Pregel, "stream", _graphs.stream)
    wrap_function_wrapper(Pregel, "astream", _graphs.astream)
    _tools.trace_tools()
    for name in ("generate", "agenerate", "stream", "astream"):
        wrap_function_wrapper(BaseChatModel, name, getattr(_models, name))

    @adapter.guarded
    def trace_tool_nodes(module: object) -> None:
        wrap_function_wrapper(module, "ToolNode.__init__", _middleware.new_tool_node)

    when_imported("langgraph.prebuilt.tool_node", trace_tool_nodes)


adapter = Adapter(
    "langgraph", module="langgraph.pregel", distribution="langgraph", versions=">=1.3.1,<2", install=_install
)
