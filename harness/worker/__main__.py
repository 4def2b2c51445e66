import os
import sys

# Run as a script, without site-packages.
sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))

from harness.worker.main import main

main(sys.argv[1], sys.argv[2:])
