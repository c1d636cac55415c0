import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cgplex.errors import CgplexError
from cgplex.tables import read_table

CLEAN = "größe,note,class\n1,café,yes\n2,,no\n"
ROWS = [["1", "café", "yes"], ["2", "", "no"]]


@pytest.fixture
def read(tmp_path):
    def read(content, required=()):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, required)

    return read


@pytest.mark.parametrize("required", [(), ["CLASS"]])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "sep=|\n" + CLEAN.replace(",", "|"),
        "Survey, May\n\n" + CLEAN,
        "Survey;;\nSaved;today;\n" + CLEAN.replace(",", ";"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
    ],
)
def test_saved_forms_read_alike(read, content, required):
    table = read(content, required)
    assert (table.header, table.rows) == (["größe", "note", "class"], ROWS)


def test_lines_are_those_of_the_file(read):
    assert read('sep=,\nTitle\na,b\n\n1,"x\ny"\n2,z\n').lines == [5, 7]


def test_decimal_commas_are_not_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").rows == [["1,5", "2,5"], ["3,5", "4,5"]]


def test_columns_are_found_in_any_case(read):
    table = read("Input,a,A\n1,2,3\n")
    assert [table.column(name) for name in ("input", "a", "A")] == [0, 1, 2]
    with pytest.raises(CgplexError, match="Did you mean 'input'"):
        table.column("inputs")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("b,c\n1,2\n", "no column 'a'"),
        ("a,b\n1,2\n1,2,3\n", "line 3: has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "line 2: a quote"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x81", "not plain text"),
    ],
)
def test_mistakes_are_named(read, content, message):
    with pytest.raises(CgplexError, match=f"table.csv.*{message}"):
        read(content, ["a"])


@given(
    st.lists(st.lists(st.text('ab ,;"\né', min_size=1), min_size=3, max_size=3), max_size=5),
    st.sampled_from(",;\t"),
)
def test_reads_what_the_csv_module_writes(read, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["x", "y", "z"], *rows])
    stripped = [[cell.strip() for cell in row] for row in rows]
    assert read(text.getvalue(), ["y"]).rows == [row for row in stripped if any(row)]


@settings(max_examples=300)
@given(st.binary(max_size=40) | st.lists(st.sampled_from([*'a1,;\t"\n\r ', "sep="])).map("".join))
def test_any_file_gives_a_rectangle_or_a_message(read, content):
    try:
        table = read(content)
    except CgplexError as error:
        assert "table.csv" in str(error)
    else:
        assert {len(row) for row in table.rows} <= {len(table.header)}
