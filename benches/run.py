"""Time covey beside its peers, on Linux. Each module in `cases` has a list `CASES`."""

import argparse
import json
import multiprocessing
import pkgutil
import re
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from harness import Measurement, Race, Survey, measure
from tables import MissingData

HERE = Path(__file__).parent
SAVED_PEERS = HERE.parent / "build" / "peers.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a pattern for the names of cases")
    parser.add_argument("--list", action="store_true", help="name the cases and run none")
    parser.add_argument("--patience", type=float, default=0.5, help="seconds of repeats for each")
    parser.add_argument("--reuse-peers", action="store_true", help="for tuning: time covey alone")
    options = parser.parse_args()

    modules = pkgutil.iter_modules([str(HERE / "cases")])
    cases = [case for module in modules for case in import_module(f"cases.{module.name}").CASES]
    for case in cases:
        if not re.search(options.filter, case.name):
            continue
        if options.list:
            print(case.name)
            continue
        # Once polars has run in a process, it hangs in the forks of that process.
        process = multiprocessing.get_context("fork").Process(target=run_case, args=(case, options))
        process.start()
        process.join()


def run_case(case: Race | Survey, options: argparse.Namespace) -> None:
    try:
        if isinstance(case, Survey):
            for line in case.lines():
                print(f"{case.name}: {line}", flush=True)
            return
        saved = json.loads(SAVED_PEERS.read_text()) if SAVED_PEERS.exists() else {}
        if not options.reuse_peers:
            saved.pop(case.name, None)
        print(run_race(case, saved.setdefault(case.name, {}), options.patience), flush=True)
        SAVED_PEERS.parent.mkdir(exist_ok=True)
        SAVED_PEERS.write_text(json.dumps(saved))
    except MissingData as error:
        print(f"{case.name}: skipped, {error}", flush=True)


def run_race(race: Race, peers: dict[str, dict[str, float]], patience: float) -> str:
    """One line of results. Peers that `peers` lacks are measured and added to it."""
    data = race.data()
    ours = measure(race.covey, data, race, patience)
    if isinstance(ours, str):
        return f"{race.name}: covey failed, {ours}"
    notes = ""
    for name in [name for name in race.peers if name not in peers]:
        theirs = measure(race.peers[name], data, race, patience)
        if isinstance(theirs, str):
            notes += f"\n    {name} failed, {theirs}"
        else:
            peers[name] = asdict(theirs)
    if not peers:
        return f"{race.name}: covey {describe(ours)}{notes}"
    name = min(peers, key=lambda name: peers[name]["seconds"])
    fastest = Measurement(**peers[name])
    ratio = fastest.seconds / ours.seconds
    verdict = "" if ratio >= race.goal else " SHORT"
    return (
        f"{race.name}: {ratio:.1f}x (goal {race.goal:g}x){verdict}"
        f" | covey {describe(ours)} | {name} {describe(fastest)}{notes}"
    )


def describe(result: Measurement) -> str:
    return (
        f"{result.seconds * 1e3:,.3f} ms, {result.peak_bytes / 1e6:.0f} MB, loss {result.loss:.7g}"
    )


if __name__ == "__main__":
    main()
