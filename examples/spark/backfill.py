"""Runs a Weir backfill on the executors of a Spark cluster.

    spark-submit backfill.py job.yaml --plan s3://lake/plans/march --tasks 64 --ship \\
        -- --param DAY=2026-03-01

The driver plans and commits. Each Spark task runs one `weir backfill task`, so no row
passes through Spark. Run the same command again to go on after a failure.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace

from pyspark import SparkFiles, TaskContext
from pyspark.sql import SparkSession


@dataclass(frozen=True)
class Backfill:
    """What every step is told."""

    weir: str
    job: str
    plan: str
    flags: list[str]
    ship: bool

    def command(self, step: str, *more: str) -> list[str]:
        return [self.weir, "backfill", step, self.job, "--plan", self.plan, *self.flags, *more]

    def on_executor(self) -> "Backfill":
        if not self.ship:
            return self
        weir, job = (SparkFiles.get(os.path.basename(path)) for path in (self.weir, self.job))
        return replace(self, weir=os.path.abspath(weir), job=job)

    def run_task(self, index: int) -> None:
        """Raises an error if the task fails, so that Spark tries it again."""
        env = dict(os.environ)
        if context := TaskContext.get():
            # Weir would otherwise take every core of the machine.
            env.setdefault("GOMAXPROCS", str(context.cpus()))
        command = self.on_executor().command("task", f"--index={index}")
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
        sys.stderr.write(done.stderr + done.stdout)
        if done.returncode != 0:
            raise RuntimeError(f"task {index} exited with {done.returncode}: {done.stderr[-4000:]}")


def parse(argv: list[str]) -> tuple[Backfill, int | None]:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Whatever follows -- is passed to every step.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("job", help="the job file")
    parser.add_argument("--plan", required=True, help="a folder that every machine shares")
    parser.add_argument("--tasks", type=int, help="by default one for each ten million offsets")
    parser.add_argument("--weir", default="weir", help="the binary; by default the one on PATH")
    parser.add_argument(
        "--ship", action="store_true", help="send the binary and the job file to the executors"
    )
    end = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_args(argv[:end])
    found = shutil.which(args.weir)
    if found is None:
        parser.error(f"cannot run {args.weir}; give the binary's path with --weir")
    # An executor starts in a folder of its own.
    weir = os.path.abspath(found) if args.ship or os.sep in args.weir else args.weir
    plan = args.plan if ":/" in args.plan else os.path.abspath(args.plan)
    return Backfill(weir, os.path.abspath(args.job), plan, argv[end + 1 :], args.ship), args.tasks


def main(argv: list[str]) -> int:
    backfill, wanted = parse(argv)
    size = [] if wanted is None else [f"--tasks={wanted}"]
    planned = subprocess.run(backfill.command("plan", "--json", *size), stdout=subprocess.PIPE)
    if planned.returncode != 0:
        return planned.returncode
    plan = json.loads(planned.stdout)
    tasks: int = plan["tasks"]
    print(f"Backfill {plan['job']} has {plan['offsets']:,} offsets in {tasks} tasks.", flush=True)

    spark = SparkSession.builder.appName(f"weir backfill {plan['job']}").getOrCreate()
    try:
        if backfill.ship:
            spark.sparkContext.addFile(backfill.weir)
            spark.sparkContext.addFile(backfill.job)
        spark.sparkContext.parallelize(range(tasks), tasks).foreach(backfill.run_task)
    finally:
        spark.stop()
    return subprocess.run(backfill.command("commit")).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
