from turntrace_adapterkit import Adapter

adapter = Adapter("pydantic-ai", module="pydantic_ai", distribution="pydantic-ai-slim", versions=">=2.84,<2.86")
