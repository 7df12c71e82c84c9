"""The journal: a SQLite file of every result. docs/long-runs.md specifies its format."""

from skeda.journal._file import JournalError
from skeda.journal._reading import read_journal

__all__ = ["JournalError", "read_journal"]
