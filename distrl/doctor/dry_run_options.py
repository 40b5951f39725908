from distrl.benchmark.request.dry_run_options import *  # noqa: F403
