from turntrace_adapterkit import Adapter

adapter = Adapter("openai-agents", module="agents", distribution="openai-agents", versions=">=0.30,<0.31")
