from pathlib import Path

import pytest

from swarmboard.harness.errors import BadInput
from swarmboard.harness.storage.journal import Journal, parts_of, read_journal
from swarmboard.harness.util.hashing import digest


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
        for part in parts_of(path):
            part.unlink()
        path.write_bytes(whole[:size])
        kept = list(read_journal(path))
        assert kept == entries[: len(kept)]
        assert len(kept) >= sum(size >= end for end in flushed) + (size >= flushed[0])
        write(path, {"n": "next"})
        assert list(read_journal(path)) == [*kept, {"n": "next"}]


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_the_zeros_that_a_crashed_machine_leaves_are_a_torn_end(name):
    journal = Journal(path := Path(name))
    journal.append({"n": 1})
    path.with_name("crashed-" + name).write_bytes(path.read_bytes() + bytes(4096))
    journal.close()
    write(path := path.with_name("crashed-" + name), {"n": 2})
    assert list(read_journal(path)) == [{"n": 1}, {"n": 2}]


def test_damage_within_a_packed_file_is_named_and_cuts_nothing_off():
    write(path := Path("log.jsonl.gz"), {"n": 1})
    damaged = bytearray(path.read_bytes())
    damaged[-6] ^= 1  # in its checksum
    path.write_bytes(damaged * 2)
    write(path, {"n": 2})
    with pytest.raises(BadInput, match=r"log\.jsonl\.gz is damaged"):
        list(read_journal(path))
    assert path.read_bytes().startswith(damaged * 2)


def test_a_new_part_is_begun_only_when_the_last_is_full_or_was_cut_off(monkeypatch):
    monkeypatch.setattr("swarmboard.harness.storage.journal.PART_BYTES", 300)
    path, entries = Path("log.jsonl.gz"), [{"n": digest(n)} for n in range(120)]
    write(path, entries[0])
    write(path, entries[1])
    assert parts_of(path) == [path]
    path.write_bytes(cut := path.read_bytes()[:-10])
    write(path, *entries[2:])
    assert (path.read_bytes(), list(read_journal(path))) == (cut, entries)
    assert [part.name for part in parts_of(path)[1:12]] == [f"log.{n}.jsonl.gz" for n in range(2, 13)]
    assert max(part.stat().st_size for part in parts_of(path)) < 360


def test_a_line_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("swarmboard.harness.storage.journal.LINE_LIMIT_MB", 1)
    write(path := Path("log.jsonl.gz"), {"text": "x" * 2**20})
    with pytest.raises(BadInput, match="limit of 1 MB"):
        list(read_journal(path))


def test_damage_in_the_middle_is_named():
    Path("log.jsonl").write_text('{"n": 1}\nnonsense\n{"n": 2}\n')
    with pytest.raises(BadInput, match="line 2"):
        list(read_journal(Path("log.jsonl")))
