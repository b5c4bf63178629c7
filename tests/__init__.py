import os
import sys

# Container images often turn Python's cache of bytecode off. The tests start hundreds of processes, and without it
# each spends more time compiling than working.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
