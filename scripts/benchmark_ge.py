#!/usr/bin/env python3
"""Time grammatical evolution on mux11 and parity5, alone or beside another library.

The peer is a command. It is run with `PROBLEM --generations N --seed S` appended, and must print
one line of JSON that holds "cpu_s_per_generation". Both sides leave out start-up and the first
population, and use plain lexicase on one core.
"""

import argparse
import json
import shlex
import subprocess
import time

from cgplex import ge


def own_seconds(problem: str, generations: int, seed: int) -> float:
    """CPU time of one generation."""
    ge.evolve(problem, selection="lexicase", generations=1)  # loads the compiled loops
    clock: list[float] = []
    ge.evolve(
        problem,
        selection="lexicase",
        generations=generations,
        seed=seed,
        on_generation=lambda _: clock.append(time.process_time()),
    )
    return (clock[-1] - clock[0]) / generations


def peer_seconds(peer: str, problem: str, generations: int, seed: int) -> float:
    """CPU time of one generation, as the peer reports it."""
    command = [*shlex.split(peer), problem, "--generations", str(generations), "--seed", str(seed)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])["cpu_s_per_generation"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="COMMAND")
    parser.add_argument("--generations", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for problem in ("mux11", "parity5"):
        own = own_seconds(problem, options.generations, options.seed)
        line = f"{problem}: {1000 * own:.2f} ms a generation"
        if options.peer:
            peer = peer_seconds(options.peer, problem, options.generations, options.seed)
            line += f"; the peer takes {1000 * peer:.0f} ms, {peer / own:.0f} times as long"
        print(line, flush=True)


if __name__ == "__main__":
    main()
