"""Reads CSV files and workbooks as people really save them. Every cell is text."""

from tidings.tables.columns import Vocabulary, fold
from tidings.tables.limits import MAX_FILE
from tidings.tables.table import Row, Table, open_table
from tidings.tables.writing import csv_lines

__all__ = ["MAX_FILE", "Row", "Table", "Vocabulary", "csv_lines", "fold", "open_table"]
