"""The journal: the table's file. docs/journal.md specifies its format."""

from skeda.journal._connection import JournalError
from skeda.journal._reading import list_runs, read_journal

__all__ = ["JournalError", "list_runs", "read_journal"]
