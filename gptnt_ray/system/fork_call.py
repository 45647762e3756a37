"""A script for a fork: it calls the function pickled on its standard input, and pickles the result to its output."""

import os
import pickle
import sys

if __name__ == "__main__" and "gptnt_ray" in sys.modules:  # a new process might find another copy of the package
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # so that nothing printed gets into the answer
        pickle.dump(pickle.load(sys.stdin.buffer)(), answer)
    os._exit(0)  # the caller waits for the end, and unloading the libraries is slow
