"""Records what arrives, without its content. `listen` and `run` both keep their batches through this."""

from turntrace_analysis import safe_facts
from turntrace_export.otlp import LogRecord, Record, wrapped
from turntrace_export.privacy import RecordScreen

from turntrace_cli.receiver.batches import Batch, Store


class Recorder:
    def __init__(self, store: Store, *, capture_content: bool = False) -> None:
        self._store = store
        self._screen = RecordScreen(capture_content=capture_content)

    def keep(self, batch: Batch) -> None:
        """Changes the batch's records to what is written. Raises OSError."""
        records: list[Record | LogRecord] = [*batch.spans, *batch.logs]
        for record in records:
            # Some facts, such as a command's exit code, stand inside content, and would be withheld with it.
            if facts := safe_facts(record):
                record.attributes = [*(record.attributes or ()), *wrapped(facts)]
        self._screen.screen(batch.spans, batch.logs)
        self._store.write(batch.spans, batch.logs)

    def mention_withheld(self) -> None:
        """Says which keys were withheld although they are not known to hold content, if any."""
        self._screen.mention_withheld()
