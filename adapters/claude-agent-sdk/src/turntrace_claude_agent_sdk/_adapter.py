from turntrace_adapterkit import Adapter

adapter = Adapter(
    "claude-agent-sdk", module="claude_agent_sdk", distribution="claude-agent-sdk", versions=">=0.2.205,<0.3"
)
