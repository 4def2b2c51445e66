"""`INPUT -o OUTPUT`: parses a module with llvmlite, verifies it, and prints it again.

It runs in a process of its own, because LLVM aborts on some bad IR and is not safe in threads.
With `serve` as the argument it loads LLVM once, and forks for each module.
"""

import os
import sys

UNREADABLE, BROKEN = 3, 4


def main(arguments: list[str]) -> int:
    from llvmlite import binding as llvm

    if arguments == ["serve"]:
        from harness.base.keeper import serve

        arguments = serve()
    source, _, output = arguments
    with open(source, "rb") as file:
        data = file.read()
    status = UNREADABLE
    try:
        is_bitcode = data.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b"))
        if is_bitcode:
            module = llvm.parse_bitcode(data)
        else:
            # llvmlite would stop at a NUL, and verify only what came before it.
            module = llvm.parse_assembly(data.decode(errors="replace").replace("\0", "\x01"))
        status = BROKEN
        module.verify()
    except RuntimeError as error:
        print(error, file=sys.stderr, flush=True)
        return status
    with open(output, "w", encoding="utf-8") as printed:
        printed.write(str(module))
    return 0


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))
