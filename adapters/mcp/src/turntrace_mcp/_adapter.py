from turntrace_adapterkit import Adapter

adapter = Adapter("mcp", module="mcp", distribution="mcp", versions=">=1.24,<3")
