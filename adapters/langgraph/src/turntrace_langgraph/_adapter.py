"""Two libraries under the one name `langgraph`, since an app may use LangChain without a graph."""

from turntrace_adapterkit import Adapter

adapter = Adapter("langgraph", module="langgraph.pregel", distribution="langgraph", versions=">=1.3.1,<1.4")
chain_adapter = Adapter(
    "langgraph",
    module="langchain_core.language_models.chat_models",
    distribution="langchain-core",
    versions=">=1.8,<1.10",
)
