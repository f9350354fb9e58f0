"""Prints the devices and compilers found, and why any is missing."""

from . import __version__, _native

if __name__ == "__main__":
    print(f"warpfold {__version__}")
    print(_native.describe_devices(), end="")
