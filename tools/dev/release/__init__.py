"""`./dev release`: the library for every platform, the packages that carry it, and the checks on both."""
