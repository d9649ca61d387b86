"""The version, which the build and pickles both read."""

VERSION = "0.1.0"
