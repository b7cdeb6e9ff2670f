"""`show --follow`: prints each turn once it has ended and, on a terminal, redraws the running ones beneath."""

import contextlib
import os
import sys
import time
from collections.abc import Sequence

import click
from turntrace_analysis import (
    EVERY_TURN,
    Filter,
    InputError,
    Reader,
    Turn,
    Without,
    default_folder,
    last_turn,
    turns_since,
)
from turntrace_analysis.reading.files import files_in
from turntrace_analysis.scanning import Census

from turntrace_cli.reading import warn
from turntrace_cli.views.terminal import Line, Terminal, fit
from turntrace_cli.views.turn import rule, turn_lines
from turntrace_cli.views.turn_json import turns_as_json

_POLL_SECONDS = 0.25
_LATE_NS = 10 * 10**9  # how long after its end a turn may reach a recording


class Follower:
    """Each `poll` returns the turns that have ended since the last one, and keeps `running` up to date."""

    def __init__(self, paths: Sequence[str], everything: bool, wanted: Filter = EVERY_TURN) -> None:
        self.paths, self.wanted = paths, wanted
        self.running: list[Turn] = []
        self._starts_at_last_turn = not everything and wanted == EVERY_TURN
        self._since = 0
        self._state: object = None
        self._warned: set[str] = set()
        self._given: dict[tuple[str, str], int] = {}  # a paused or swept turn is given again once it has gone on

    def poll(self) -> list[Turn]:
        now, before, self._state = time.time_ns(), self._state, self._files()
        if not self._state or (self._state == before and not self.running):
            return []
        reader = Reader([path for path in self.paths if os.path.exists(path)], on_warning=self._warn_once)
        # Only a recorder writes promptly; any other file can be given old spans at any time.
        horizon = now - _LATE_NS if all(file.process for file in reader.files) else 0
        if self._starts_at_last_turn and before is None:
            turns = turns_since(reader, horizon)
            self._new(turns)
            with contextlib.suppress(InputError):
                last = {_key(turn): turn for turn in last_turn(reader)}
                self._given = {key: end for key, end in self._given.items() if key not in last}
                turns = [turn for turn in turns if _key(turn) not in last] + list(last.values())
        else:
            turns = turns_since(reader, min(self._since, horizon))
        self._since = horizon
        if before is None:  # later polls see only the newest turns, which may well lack a key
            self._check_keys(turns)
        turns = [turn for turn in turns if self.wanted.matches(turn)]
        self.running = [turn for turn in turns if turn.root.outcome == "running"]
        return self._new(turns)

    def _check_keys(self, turns: list[Turn]) -> None:
        census = Census(self.wanted.keys)
        for turn in turns:
            census.count(turn)
        census.check_keys()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    def _new(self, turns: list[Turn]) -> list[Turn]:
        # A span whose parent has not arrived is most likely part of a turn that has not ended.
        ended = [turn for turn in turns if turn.root.outcome != "running" and not _awaits_parent(turn)]
        new = [turn for turn in ended if self._given.get(_key(turn)) != turn.root.end]
        self._given.update((_key(turn), turn.root.end) for turn in new)
        return new

    def _files(self) -> list[tuple[str, int, int]]:
        state = []
        for path in self.paths or [default_folder()]:
            for name in files_in(path) if os.path.isdir(path) else [path]:
                with contextlib.suppress(FileNotFoundError):
                    stat = os.stat(name)
                    state.append((name, stat.st_size, stat.st_mtime_ns))
        return state


def _key(turn: Turn) -> tuple[str, str]:
    return turn.trace_id, turn.root.span_id


def _awaits_parent(turn: Turn) -> bool:
    root = turn.root
    return bool(root.parent_id) and root.parent is None and root.type != "interaction"


def follow(follower: Follower, as_json: bool, colour: bool | None, fold: bool, without: Without) -> None:
    """Runs until it is interrupted."""
    terminal = Terminal(sys.stdout, colour)
    live_lines = printed = 0
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            ended = follower.poll()
            if as_json:
                click.echo("".join(text for turn in ended for text in turns_as_json([turn], without)), nl=False)
            else:
                if live_lines:
                    sys.stdout.write(f"\x1b[{live_lines}F\x1b[J")
                for turn in ended:
                    separator = rule(terminal.width) if printed else []
                    terminal.write([*separator, *turn_lines(turn, terminal.width, fold, without)])
                    printed += 1
                if terminal.is_screen:
                    live = _live(follower.running, terminal)
                    terminal.write(live)
                    live_lines = len(live)
            time.sleep(_POLL_SECONDS)


def _live(running: list[Turn], terminal: Terminal) -> list[Line]:
    """Never more than a screenful, or it could not be erased."""
    lines = [line for turn in running for line in (*rule(terminal.width), *turn_lines(turn, terminal.width))]
    lines = lines or [[], [("Waiting for a turn. Ctrl-C stops.", "dim")]]
    columns, rows = terminal.size
    if len(lines) > rows - 1:
        lines = [*lines[:4], [("┆", "dim")], *lines[6 - max(rows, 7) :]]
    return [fit(line, columns) for line in lines]
