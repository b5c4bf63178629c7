import csv
import io
import zipfile
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tables.support import cells_of, read, refusal, workbook
from tidings.tables import csv_lines

CLEAN = 'email,name,first_order\nfay@example.com,"Roe, Fée",007\ngus@example.com,Gus,\n'
COLUMNS = ["email", "name", "first_order"]
CELLS = [["fay@example.com", "Roe, Fée", "007"], ["gus@example.com", "Gus", ""]]
SEMICOLONS = "email;name;first_order\nfay@example.com;Roe, Fée;007\ngus@example.com;Gus;\n"


SAVED = {
    "clean": CLEAN,
    "a mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16 with tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "bars": SEMICOLONS.replace(";", "|"),
    "a separator hint": "sep=;\n" + SEMICOLONS,
    "a title": "Customers, March\n\n" + CLEAN,
    "a title that is a column's name": "Email\n" + SEMICOLONS,
    "a title that lists columns": "Name, email, orders, and more\n" + SEMICOLONS,
    "a contact above the header": "Email,owner@example.com,\n" + CLEAN,
    "header spelling": CLEAN.replace("email,name,first_order", " E-Mail Address , NAME,First Order"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n \n,,\n"),
    "spaces": CLEAN.replace(',"', ', "').replace('",', '" , '),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "short rows": CLEAN.replace("Gus,", "Gus"),
    "text kept as text": CLEAN.replace("007", '"=""007"""'),
    "two files joined": CLEAN.replace("gus@", "\ufeffemail,name,first_order\ngus@"),
    "an end-of-file mark": CLEAN + "\x1a",
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(how):
    assert cells_of(SAVED[how]) == (COLUMNS, CELLS)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_encoding_is_right_when_the_first_accent_comes_late_in_a_large_file(encoding):
    plain = "".join(f"user{n}@example.com,Customer\n" for n in range(10_000))
    accented = "".join(f"zoe{n}@example.com,Zoë Müller\n" for n in range(20_000))
    _, cells = cells_of(f"email,name\n{plain}{accented}".encode(encoding))
    assert [name for _, name in cells] == ["Customer"] * 10_000 + ["Zoë Müller"] * 20_000


@pytest.mark.parametrize("name", ["É", "ß", "李", "😀😀😀", "Ñ¿¡", "Åsa Öberg", "Иван", "½ ™ © ®", "O’Neil", "aÉbÉcÉ"])
def test_utf_8_is_never_taken_for_another_encoding(name):
    assert cells_of(f"id,name\n1,{name}\n")[1] == [["1", name]]


@pytest.mark.parametrize("name", ["Weiß", "Åsa Öberg", "O’Neil – 5 €"])
def test_windows_1252_is_read_from_one_name(name):
    assert cells_of(f"id,name\n1,{name}\n".encode("cp1252"))[1] == [["1", name]]


LEGACY = {
    "cp1250": ["Łukasz Wałęsa", "Małgorzata Dąbrowska", "Jiří Dvořák"],
    "iso8859-2": ["Łukasz Wałęsa", "Agnieszka Wiśniewska", "Paweł Dąbrowski"],
    "cp1251": ["Иван Петров", "Ольга Смирнова"],
    "cp1253": ["Γιώργος Παπαδόπουλος", "Μαρία Νικολάου"],
    "cp932": ["山田太郎", "佐藤花子", "田中さくら"],
    "cp949": ["김민준", "이서연", "박지훈"],
    "mac-roman": ["José García", "Zoë Müller", "François Lefèvre"],
    "utf-16": ["Иван", "李娜", "😀 Њ上", "Zoë"],
}


@pytest.mark.parametrize("plain", [0, 1000])
@pytest.mark.parametrize("encoding", LEGACY)
def test_a_legacy_code_page_is_read_even_from_a_few_names_among_plain_ones(encoding, plain):
    names = [each for name in LEGACY[encoding] for each in (*["Ann Lee"] * plain, name)]
    content = "id,name\n" + "".join(f"{number},{name}\n" for number, name in enumerate(names))
    assert [name for _, name in cells_of(content.encode(encoding))[1]] == names


@pytest.mark.parametrize(("name", "encoding"), [("É", "cp1252"), ("½ ™ © ®", "Windows-1252"), ("Zoë", "utf-16-le")])
def test_an_encoding_that_is_given_needs_no_guess(name, encoding):
    assert cells_of(f"id,name\n1,{name}\n".encode(encoding), encoding=encoding)[1] == [["1", name]]


@pytest.mark.parametrize("encoding", ["klingon", "base64", "unicode_escape", "a\0b"])
def test_an_unknown_encoding_is_refused(encoding):
    assert "is not known" in refusal(CLEAN, encoding=encoding)


def test_a_file_that_is_not_in_the_given_encoding_is_refused():
    assert "is not in utf-8" in refusal(CLEAN.encode("cp1252"), encoding="UTF8")


def test_headings_that_differ_only_in_their_vowel_signs_are_two_columns():
    assert cells_of("id,दिन,दान\n1,a,b\n")[0] == ["id", "दिन", "दान"]


def test_a_row_is_known_by_the_line_on_which_it_starts():
    _, rows = read('Title\n\nid,name\n1,"two\r\nlines"\n\n2,b\n')
    assert rows == [(4, ["1", "two\nlines"], None), (7, ["2", "b"], None)]


def test_a_data_row_is_never_taken_for_the_header():
    assert cells_of("id,first,second\n1,email,name\n") == (["id", "first", "second"], [["1", "email", "name"]])


@pytest.mark.parametrize(("row", "cause"), [("1,#N/A", "#N/A"), ("1,#NV", "#NV"), ("1,a\0b", "NUL")])
def test_a_bad_cell_names_its_cause_and_spoils_no_other(row, cause):
    _, [(line, cells, flaws), good] = read(f"id,name\n{row}\n2,b\n")
    assert (line, cells, good) == (2, ["1", ""], (3, ["2", "b"], None))
    assert cause in flaws.unreadable[1]


AMBIGUOUS = {
    "empty": ("", "no header"),
    "no header": ("fay@example.com,Fay\n", "no header"),
    "a column twice": ("email,Name,name\n", "`name` twice"),
    "an open quote": ('id,name\n1,"Fay\n2,Gus\n', "Line 2 opens a quote"),
    "a quote that another row closes": ('id,name\n1,"Fay\n2,Gus\n3,"Hal"\n', "Line 2 opens a quote"),
    "a long cell": ("id,name\n1," + "x" * 40_000, "Line 2 has a cell of over 32,767"),
    "a long line": ("id,name\n1," + "x" * 1_000_000, "Line 2 is over 200,000"),
    "many columns": ("id," + ",".join(f"c{n}" for n in range(500)), "more than 500 columns"),
    "two encodings": (b"id,name\n" + "1,Zoë\n".encode() * 100_000 + b"2,Zo\xeb\n", "changes its encoding"),
    "a picture": (b"\x89PNG\r\n\x1a\n\0\0" + bytes(range(256)), "not text"),
    "a damaged workbook": (b"PK\x03\x04 and no more", "damaged"),
}


@pytest.mark.parametrize("how", AMBIGUOUS)
def test_a_file_that_cannot_be_read_with_certainty_is_refused_with_the_cause(how):
    content, cause = AMBIGUOUS[how]
    assert cause in refusal(content)


def test_a_workbook_reads_as_the_same_table_whatever_else_it_holds():
    rows = [[], [None, "Customers"], [], *([None, *row] for row in (["Email", "Name", "First order"], *CELLS))]
    columns, found = read(workbook(Notes=[["Read me"]], Empty=[], Old=[["id"], [1]], People=rows, hidden=["Old"]))
    assert (columns, found) == (COLUMNS, [(5, CELLS[0], None), (6, CELLS[1], None)])


def test_every_cell_of_a_workbook_is_text():
    rows = [[*"abcde", "id"], [12025550142, 0.1 + 0.2, date(2030, 1, 31), True, 1234567890123456789, 7]]
    assert cells_of(workbook(S=rows))[1] == [["12025550142", "0.3", "2030-01-31", "TRUE", "1.23456789012346E+18", "7"]]


def test_of_two_likely_sheets_one_must_be_named():
    book = workbook(March=[["id"], [1]], April=[["id"], [2]])
    assert "'March', 'April'" in refusal(book)
    assert cells_of(book, "april")[1] == [["2"]]
    assert "no sheet 'May'" in refusal(book, "May")


def test_a_workbook_that_unpacks_to_far_more_than_its_size_is_refused():
    packed = io.BytesIO(workbook(S=[["id"], [1]]))
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 20_000_000)
    assert "unpacks to 19 MB" in refusal(packed.getvalue())


def test_a_sheet_with_a_cell_in_its_far_corner_is_refused_and_takes_nothing_down():
    assert "too large" in refusal(workbook(S={"A1": "id", "XFD1048576": "x"}))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"])
def test_what_a_spreadsheet_would_run_is_written_as_text(text):
    assert next(csv.reader([csv_lines([[text]]).decode()])) == [f"'{text}"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.text('ab é,;|"\n=+', min_size=1).map(lambda text: f"x{text}x"), min_size=1), st.sampled_from(",;\t|")
)
def test_any_text_survives_being_written_and_read(names, separator):
    rows = [[str(number), name] for number, name in enumerate(names)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([["id", "name"], *rows])
    assert cells_of(text.getvalue())[1] == rows
