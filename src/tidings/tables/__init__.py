"""Reads CSV files and workbooks as people really save them. Every cell is text."""

from tidings.tables.columns import Column, Vocabulary, fold
from tidings.tables.limits import MAX_FILE, BadFile
from tidings.tables.table import Flaws, Row, Table, open_table
from tidings.tables.writing import csv_lines

__all__ = ["MAX_FILE", "BadFile", "Column", "Flaws", "Row", "Table", "Vocabulary", "csv_lines", "fold", "open_table"]
