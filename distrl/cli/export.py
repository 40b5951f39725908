"""`distrl export`"""

from pathlib import Path

from distrl.cli import command_parser
from distrl.cli.evaluate import add_network_options
from distrl.errors import DistrlError, require_extra
from distrl.stored import RunFolder
from distrl.system.outputs import check_replaceable
from distrl.system.paths import write_atomically


def main(arguments: list[str]) -> int:
    parser = command_parser("export", "It needs the extra `export`.")
    add_network_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an .onnx file")
    options = parser.parse_args(arguments)
    if options.out.suffix.lower() != ".onnx" or options.out.is_dir():
        raise DistrlError(f"--out must be a file that ends in .onnx, not {options.out}")
    check_replaceable(options.out)
    folder = RunFolder(options.run_dir)
    folder.check_readable()  # A wrong folder is refused without waiting for torch.
    require_extra("export", "distrl export", "onnx", "onnxscript", "onnxruntime")

    from distrl.policy.export import OUTPUTS, export
    from distrl.policy.policy import Policy

    exported = export(Policy(folder, "cpu", options.trust_code, options.checkpoint))
    options.out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(options.out, exported.content)
    outputs = OUTPUTS[:1] if exported.no_distribution_because else OUTPUTS
    print(f"Wrote {options.out}: observations -> {', '.join(outputs)}.")
    if exported.no_distribution_because:
        print(f"It has no distribution: {exported.no_distribution_because}.")
    if exported.is_random:
        print("It draws random numbers at every call, as the run's evaluations do.")
    return 0
