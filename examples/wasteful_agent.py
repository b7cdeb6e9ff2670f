"""An agent with the six faults that `turntrace advise` finds. It needs no network: the model and the tools only wait.

turntrace run examples/wasteful_agent.py
turntrace advise
turntrace run examples/wasteful_agent.py --fix slow_hook
"""

import argparse
import asyncio
import os
import random

import turntrace
from turntrace_hooks import hook
from turntrace_llm import llm_request
from turntrace_llm.pricing import price
from turntrace_subagent import subagent
from turntrace_tools import blocked_on_user, execution, tool

FAULTS = ("retries", "serial_tools", "repeated_calls", "cache_misses", "approvals_always_granted", "slow_hook")


class RateLimited(Exception):
    status_code = 429


class Agent:
    """Answers one customer. The same number gives the same delays, whatever is fixed."""

    def __init__(self, number: int, fixed: list[str]) -> None:
        self.number, self.fixed = number, fixed
        self.prompt = "You are a support agent. " * 600
        self.last_sent = ""
        self.results: dict[tuple[str, str], str] = {}

    async def wait(self, step: str, seconds: float) -> None:
        await asyncio.sleep(seconds * random.Random(f"{self.number} {step}").lognormvariate(0, 0.25))

    async def ask(self, step: str, is_limited: bool = False) -> None:
        # A time stamp at the head of the prompt keeps the provider from finding it in its cache.
        text = self.prompt if "cache_misses" in self.fixed else f"{step} {self.prompt}"
        if is_limited and "retries" not in self.fixed:
            try:
                with llm_request("gpt-4.1", provider="openai", input_tokens=0, output_tokens=0):
                    await self.wait("refusal", 0.05)
                    raise RateLimited("Too many requests")
            except RateLimited:
                await self.wait("back-off", 0.6)
        with llm_request("gpt-4.1", provider="openai") as call:
            await self.wait(step, 0.3)
            cached = len(os.path.commonprefix([text, self.last_sent])) // 4 // 128 * 128  # noqa: RUF071
            call.set(input_tokens=len(text) // 4, output_tokens=120, cache_read_tokens=cached)
        self.last_sent = text
        self.prompt += "An answer, and what the tools found. " * 60

    async def use(self, name: str, arguments: str, seconds: float) -> None:
        if "repeated_calls" in self.fixed and (name, arguments) in self.results:
            return
        with tool(name, arguments=arguments):
            if name == "refund":
                if "approvals_always_granted" not in self.fixed:
                    with blocked_on_user() as approval:
                        await self.wait("approval", 0.7)
                        approval.set(decision="proceed_once")
                with hook("PreToolUse", name="audit"):
                    if "slow_hook" not in self.fixed:
                        await self.wait("audit", 0.4)
            with execution():
                await self.wait(name, seconds)
        self.results[name, arguments] = "done"

    async def refund(self) -> None:
        await self.ask("decide")
        await self.use("refund", "order 7", 0.1)

    async def check_for_fraud(self) -> None:
        """Runs beside the refund, so a quicker refund helps only until this is the slower of the two."""
        with subagent("fraud check"):
            await self.use("score", "customer 3", 1.1)

    async def answer(self) -> None:
        user = "ann" if self.number % 3 else "bob"
        with turntrace.label(ticket=str(self.number), user=user), turntrace.interaction():
            await self.ask("plan", is_limited=self.number % 2 == 0)
            lookups = [self.use("orders", "customer 3", 0.25), self.use("search", "refund policy", 0.35)]
            if "serial_tools" in self.fixed:
                await asyncio.gather(*lookups)
            else:
                for lookup in lookups:
                    await lookup
            await self.ask("reconsider")
            await self.use("search", "refund policy", 0.35)
            await asyncio.gather(self.refund(), self.check_for_fraud())
            await self.ask("reply")


async def main(turns: int, fixed: list[str]) -> None:
    async def answer(number: int) -> None:
        await asyncio.sleep(number * 0.05)
        await Agent(number, fixed).answer()

    await asyncio.gather(*map(answer, range(turns)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="An agent with six faults.")
    parser.add_argument("--fix", action="append", default=[], choices=FAULTS)
    parser.add_argument("--turns", type=int, default=20)
    arguments = parser.parse_args()
    turntrace.configure()
    price("gpt-4.1", "openai", {"input_tokens": 1, "output_tokens": 1})  # loads the price list before the first turn
    asyncio.run(main(arguments.turns, arguments.fix))
