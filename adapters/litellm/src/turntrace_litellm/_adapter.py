"""The adapter itself, apart from its patches so that each of them can import it."""

from turntrace_adapterkit import Adapter

adapter = Adapter("litellm", module="litellm", distribution="litellm", versions=">=1.109,<2")
