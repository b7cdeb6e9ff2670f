"""Times the questions across turns against `stats`, on one large folder: `python -m benchmarks.across`.

Every figure is for a whole process, start-up included. 3,000,000 spans take about 2 GB and some minutes to record;
`--spans 300000` is a quicker look.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.harness import ROOT, clean_environment, report
from benchmarks.reading import TURNTRACE, best_of, peak_megabytes, run

MAX_MEGABYTES = 500


def record(folder: Path, spans: int) -> None:
    """Two releases, one after the other, each in a process of its own."""
    for release in 41, 42:
        program = f"from benchmarks.reading import record; record({str(folder)!r}, {spans // 2})"
        labels = {"TURNTRACE_LABELS": f"release={release},env=production"}
        subprocess.run([sys.executable, "-c", program], env=clean_environment() | labels, cwd=ROOT, check=True)


def start_of_last_hundredth(folder: str, turns: int) -> str:
    listed = json.loads(run(*TURNTRACE, "list", "--json", "--limit", str(turns // 100), folder).output)
    return datetime.fromtimestamp(int(listed["turns"][0]["start_unix_nano"]) / 1e9, UTC).isoformat()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=3_000_000)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--keep", metavar="FOLDER", help="record here, or use what an earlier run recorded here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(arguments.keep or scratch, f"{arguments.spans}-labelled").absolute()
        if not path.exists():
            record(path, arguments.spans)
        folder = str(path)
        totals = json.loads(run(*TURNTRACE, "stats", "--json", folder).output)
        since = start_of_last_hundredth(folder, totals["turns"])
        questions = {
            "list": (1.5, "list", folder),
            "stats --by": (1.5, "stats", "--by", "session", folder),
            "diff": (1.5, "diff", "release=41", "release=42", "--in", folder),
            "export": (1.5, "export", "-o", str(Path(scratch, "spans.parquet")), folder),
            "advise": (3, "advise", folder),
            "stats --since, a hundredth": (0.1, "stats", "--since", since, folder),
        }
        commands = [(*TURNTRACE, *question[1:]) for question in questions.values()]
        stats, *runs = best_of(arguments.rounds, (*TURNTRACE, "stats", folder), *commands)
        print(f"stats takes {stats.seconds:.2f} s on {totals['spans']:,} spans in {totals['turns']:,} turns")
        for (name, (target, *_)), command, result in zip(questions.items(), commands, runs, strict=True):
            detail = f"{result.seconds:.2f} s; {result.cpu_seconds / stats.cpu_seconds:.2f} in processor time"
            report(f"{name}, over stats", result.seconds / stats.seconds, target, detail)
            report("  peak memory of all its processes, MB", peak_megabytes(*command), MAX_MEGABYTES)


if __name__ == "__main__":
    main()
