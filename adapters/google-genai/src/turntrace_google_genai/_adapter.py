"""The adapter itself, apart from its patches so that each of them can import it."""

from turntrace_adapterkit import Adapter

adapter = Adapter("google-genai", module="google.genai", distribution="google-genai", versions=">=1.30,<4")
