"""`distrl doctor`"""

import json
import sys
from dataclasses import asdict

from distrl.cli import command_parser
from distrl.configs.checks import check_device_name
from distrl.system.limits import available_memory, usable_cores

_DETAILS = "It takes under a minute on a CPU, needs no network, and exits with 1 if a check fails."


def main(arguments: list[str]) -> int:
    parser = command_parser("doctor", _DETAILS)
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N")
    parser.add_argument("--json", action="store_true", help="print the results as JSON, for a bug report")
    options = parser.parse_args(arguments)
    check_device_name(options.device)

    from distrl.runs.doctor.examination import Check, examine
    from distrl.system.provenance import describe_hardware, gpu_memory, package_versions

    out = sys.stderr if options.json else sys.stdout
    checks: list[Check] = []
    for check in examine(options.device):
        status = "FAILED" if check.status == "failed" else check.status
        print(f"{status:<8}{check.name:<22}{check.detail}", file=out, flush=True)
        if check.cure:
            print(f"{'':<30}{check.cure}.", file=out, flush=True)
        checks.append(check)
    failed = [check.name for check in checks if check.status == "failed"]
    print(f"Failed: {', '.join(failed)}." if failed else "No check failed.", file=out)
    if options.json:
        cards = [] if "device" in failed else gpu_memory()
        sizes = {"cores": usable_cores(), "free_memory": available_memory(), "gpu_memory": cards}
        hardware = describe_hardware() | sizes
        report = {"passed": not failed, "checks": list(map(asdict, checks))}
        print(json.dumps(report | {"hardware": hardware, "versions": package_versions()}, indent=2))
    return 1 if failed else 0
