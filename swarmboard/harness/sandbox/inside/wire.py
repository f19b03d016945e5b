"""What passes between the harness, the supervisor and the program."""

import struct

JOB = struct.Struct("dII")
"""The seconds allowed, the number of steps, and the size of the marshalled steps that follow."""
MARK = b"\0report\0"
SUMMARY = 256
"""A report is the mark, this many bytes of JSON, and a slot for each step."""
SLOT = 2048
"""One of the outcomes below, then the text of any error."""
UNFINISHED, PASSED, FAILED = range(3)

OUT_OF_TIME = "it ran out of time"
OUT_OF_MEMORY = "it ran out of memory"
TOO_MANY = "it started too many processes"
EXITED = "the program exited early"
KILLED = "the program was killed"
