"""What `./dev demo` runs: the semantic search, or the digit classifier if the model cannot be downloaded."""

import sys

import classify
import search

try:
    files = search.download()
except Exception as error:  # The hub client's errors have no common base.
    print(f"Cannot download {search.REPOSITORY} from huggingface.co ({type(error).__name__}).")
    print("Running the bundled digit classifier instead.\n")
    classify.main()
else:
    search.search(*files, sys.argv[1:] or search.QUERIES)
