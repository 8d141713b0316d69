"""One function per command, callable from Python."""
