"""llvm-reduce's test: `probe.py FOLDER MODULE`. The harness judges, since its workers are warm."""

import os
import sys

if __name__ == "__main__":
    folder, module = sys.argv[1:]
    # Neither waits for a harness that has gone: the first reads nothing, and the second fails.
    answers = os.open(os.path.join(folder, "answers"), os.O_RDONLY | os.O_NONBLOCK)
    questions = os.open(os.path.join(folder, "questions"), os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(answers, True)
    os.write(questions, os.fsencode(os.path.abspath(module)))
    os._exit(0 if os.read(answers, 1) == b"y" else 1)
