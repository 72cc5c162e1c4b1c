"""What `./dev` does: set-up, builds, linters, tests and packages."""
