from turntrace_adapterkit import Adapter

adapter = Adapter("pydantic-ai", module="pydantic_ai", distribution="pydantic-ai-slim", versions=">=2.85,<2.86")
