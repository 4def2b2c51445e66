"""`INPUT -o OUTPUT [-O=N]`: an llc on llvmlite, for a toolchain that has no LLVM to lend.

It runs as a script in a process of its own, because LLVM aborts on what it cannot compile.
"""

import sys
from pathlib import Path

UNREADABLE = 3


def main(arguments: list[str]) -> int:
    from llvmlite import binding as llvm

    source, _, output, *options = arguments
    levels = [int(option[3:]) for option in options if option.startswith("-O=")]
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    llvm.set_option("llc", "-trap-unreachable")
    try:
        module = llvm.parse_assembly(Path(source).read_text(errors="replace"))
        module.verify()
        target = llvm.Target.from_triple(module.triple or llvm.get_process_triple())
    except RuntimeError as error:
        lines = str(error).splitlines()
        cause = next((line.partition("error: ")[2] for line in lines if "error: " in line), error)
        print(f"LLVM {llvm.llvm_version_info[0]}: {cause}", file=sys.stderr)
        return UNREADABLE
    machine = target.create_target_machine(opt=[2, *levels][-1], reloc="pic", codemodel="default")
    Path(output).write_bytes(machine.emit_object(module))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
