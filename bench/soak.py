"""Half an hour with every feature on, under kills, reloads, policy changes and crashes."""

import argparse

from common import print_table
from harness import Server
from harness.soak import Soak

GROWTH_KILOBYTES = 1024  # a round eleven times as long has that much more history to save


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with Server() as server:
        server.sql("CREATE EXTENSION pool_manager")
        soak = Soak(server, options.seed)
        # The worker's memory after a short round and after a long one shows whether it grows.
        for share in (0.01, 0.04, 0.45):
            outcome = soak.run(rounds=2, seconds=options.minutes * 60 * share)
        server.stop()
        server.check_log()
    print_table(["soak", "count"], [
        ["crashes", outcome.rounds], *outcome.upsets.items(),
        ["transactions counted by both sides", sum(outcome.transactions.values())],
        ["worker's private kB after a short, a middling and a long round",
         outcome.worker_kilobytes]])
    *_, middling, long = outcome.worker_kilobytes
    if long > middling + GROWTH_KILOBYTES:
        raise SystemExit("the worker's memory grew")


if __name__ == "__main__":
    main()
