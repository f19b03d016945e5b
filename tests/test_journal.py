from pathlib import Path

import pytest

from swarmboard.harness.errors import BadInput
from swarmboard.harness.journal import Journal, read_journal


def write(path, *entries):
    journal = Journal(path)
    for entry in entries:
        journal.append(entry)
    journal.close()


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_cut_at_any_byte_it_keeps_what_was_flushed_and_goes_on(name):
    path, entries, flushed = Path(name), [{"n": n, "text": "\u00e9\u2028\n" * n} for n in range(4)], []
    write(path, entries[0])
    journal = Journal(path)
    for entry in entries[1:]:
        journal.append(entry)
        flushed.append(path.stat().st_size)
    journal.close()
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        kept = list(read_journal(path))
        assert kept == entries[: len(kept)]
        assert len(kept) >= sum(size >= end for end in flushed) + (size >= flushed[0])
        write(path, {"n": "next"})
        assert list(read_journal(path)) == [*kept, {"n": "next"}]


def test_damage_in_the_middle_is_named():
    Path("log.jsonl").write_text('{"n": 1}\nnonsense\n{"n": 2}\n')
    with pytest.raises(BadInput, match="line 2"):
        list(read_journal(Path("log.jsonl")))
