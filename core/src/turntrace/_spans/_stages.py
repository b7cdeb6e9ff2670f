"""The states of a span. CONTRIBUTING.md has a drawing of the ways between them."""

import enum


class Stage(enum.Enum):
    NEW = "not started"
    UNTRACED = "running, untraced"
    STARTING = "starting"
    OPEN = "running"
    SWEPT = "swept"
    ENDING = "ending"
    ENDED = "ended"


# Reading a module's name is several times quicker than reading an enum's member.
NEW, UNTRACED, STARTING, OPEN, SWEPT, ENDING, ENDED = Stage


class EndedBy(enum.Enum):
    CALLER = enum.auto()
    SWEEP = enum.auto()
    CALLER_AFTER_SWEEP = enum.auto()
    PAUSE = enum.auto()


CALLER, SWEEP, CALLER_AFTER_SWEEP, PAUSE = EndedBy
