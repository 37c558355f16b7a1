"""Tables as people save them give the model of the clean one, or a message that names the place."""

import gzip
import json
import unicodedata
from pathlib import Path

import pytest

import onnx

TRAIN = "train table.csv --target sold --epochs 2"


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def each(rows, change):
    return [[change(cell) for cell in row] for row in rows]


def with_cell(rows, line, column, cell):
    rows = [list(row) for row in rows]
    rows[line - 1][column - 1] = cell
    return rows


def with_column(rows, name, cell_of):
    return [[*row, cell_of(i) if i else name] for i, row in enumerate(rows)]


def grouped(rows, spec):
    return [rows[0], *([a, b, f"{float(price):{spec}}", c] for a, b, price, c in rows[1:])]


def commas(rows):
    return each(rows, lambda cell: cell.translate(str.maketrans(".,", ",.")))


def write(content):
    content = text(content) if isinstance(content, list) else content
    Path("table.csv").write_bytes(content.encode() if isinstance(content, str) else content)


SAME = {
    "byte-order mark": lambda r: "\ufeff" + text(r),
    "CRLF": lambda r: text(r, end="\r\n"),
    "CR": lambda r: text(r, end="\r"),
    "CRLF across reads": lambda r: text(r, end=" " * 700 + "\r\n") + "\r\n" * 70_000,
    "no last line end": lambda r: text(r).rstrip(),
    "quotes": lambda r: each(r, '"{}"'.format),
    "tabs": lambda r: text(r, "\t"),
    "tabs and quotes": lambda r: text(each(r, '"{}"'.format), "\t"),
    "bars": lambda r: text(r, "|"),
    "semicolons": lambda r: text(r, ";"),
    "decimal commas": lambda r: text(commas(r), ";"),
    "quoted decimal commas": lambda r: each(commas(r), '"{}"'.format),
    "spaces": lambda r: each(r, " {}  ".format),
    "spaces in quotes": lambda r: each(r, '"\u00a0{} "'.format),
    "empty rows": lambda r: [r[0], [], *r[1:9], ["  "], [""] * 4, *r[9:], [""] * 4, []],
    "title": lambda r: 'Sales, "Q1"; all\nSold\n\n' + text(r),
    "padded title": lambda r: [["Sold", "", "", ""], *r],
    "sep line": lambda r: "sep=;\n" + text(r, ";"),
    "capitals": lambda r: [[name.upper() for name in r[0]], *r[1:]],
    "separator at the end": lambda r: text(r, end=",\n"),
    "column order": lambda r: [row[::-1] for row in r],
    "row numbers": lambda r: with_column(r, "Id", str),
    "unnamed index": lambda r: [[str(i) if i else "", *row] for i, row in enumerate(r)],
    "free text": lambda r: with_column(r, "note", '"Line {},\n""said"" she"'.format),
    "decomposed accents": lambda r: text(r[:99]) + unicodedata.normalize("NFD", text(r[99:])),
    "no-break spaces": lambda r: text(r[:99]) + text(r[99:]).replace(" ", "\u00a0"),
    "dates": lambda r: with_column(r, "day", lambda i: f"2024-{i % 12 + 1:02}-{i // 12 + 1:02}"),
    "dotted dates": lambda r: with_column(r, "day", lambda i: f"{i // 12 + 1}.{i % 12 + 1}.2024"),
    "minus signs": lambda r: text(r).replace("-", "\u2212"),
    "UTF-16": lambda r: text(r, "\t", " " * 400 + "\r\n").encode("utf-16"),
    "gzip": lambda r: gzip.compress(text(r).encode()),
}
WITH_OPTIONS = {
    "windows-1252": (lambda r: text(r).encode("cp1252"), "--encoding windows-1252"),
    "thousands": (lambda r: text(grouped(r, ",.1f"), "\t"), "--decimal ."),
    "European thousands": (lambda r: text(commas(grouped(r, ",.1f")), ";"), "--decimal ,"),
}


@pytest.mark.parametrize("name", [*SAME, *WITH_OPTIONS])
def test_gives_the_same_model_and_predictions(name, tensel, shop):
    save, options = WITH_OPTIONS.get(name) or (SAME[name], "")
    tensel("train shop.csv --target sold --epochs 2 --out clean.onnx")
    expected = tensel("predict clean.onnx shop.csv").stdout
    write(save(shop))
    tensel(f"{TRAIN} {options}")
    assert tensel("predict model.onnx shop.csv").stdout == expected
    assert tensel(f"predict clean.onnx table.csv {options}").stdout == expected


SIZE_7 = "table.csv, line 7, column 1 ('size'): "
REFUSED = {
    "stray word": (lambda r: with_cell(r, 7, 1, "big"), SIZE_7 + "'big' is not a number"),
    "stray word first": (lambda r: with_cell(r, 2, 1, "cm"), "line 2, column 1 ('size'): 'cm'"),
    "line after a title and a long cell": (
        lambda r: "Title\r\n\r\n" + text(with_cell(with_cell(r, 3, 2, '"a\nb"'), 4, 1, "x")),
        SIZE_7 + "'x'",
    ),
    "infinity": (lambda r: with_cell(r, 7, 1, "inf"), SIZE_7 + "'inf' is infinite"),
    "overflow": (lambda r: with_cell(r, 7, 1, "1e39"), "too large for float32"),
    "control codes": (lambda r: with_cell(r, 7, 1, "\x1b[2J"), r"'\x1b[2J'"),
    "stray number": (lambda r: with_cell(r, 7, 2, "3"), "line 7, column 2 ('colour'): '3' is a"),
    "units": (lambda r: with_column(r, "mass", "{} kg".format), "line 2, column 5 ('mass')"),
    "money": (lambda r: with_column(r, "tax", lambda i: f"${i % 30}"), "'$1' is not a number"),
    "thousands": (lambda r: text(grouped(r, ",.1f"), "\t"), "only with --decimal '.'"),
    "thousands or decimals": (
        lambda r: text([row[1:] for row in grouped(r, ",.0f")], ";"),
        "may have three decimals",
    ),
    "points for thousands": (
        lambda r: text([row[1:] for row in commas(grouped(r, ",.0f"))], ";"),
        "may have three decimals",
    ),
    "both marks": (lambda r: text(with_cell(r, 7, 1, "1,5"), ";"), SIZE_7 + "'1,5' has a comma"),
    "nearly one category": (lambda r: with_cell(r, 7, 2, "Red"), "line 7, column 2 ('colour')"),
    "nearly one class": (lambda r: with_cell(r, 7, 4, "yes."), "'yes.' is nearly 'yes'"),
    "missing target": (lambda r: with_cell(r, 7, 4, ""), "line 7, column 4 ('sold'): the target"),
    "totals": (lambda r: [*r, ["12", "Total", "9000", "no"], []], "line 202, column 2"),
    "short row": (lambda r: [*r[:6], ["1", "red"], *r[6:]], "line 7: the row has 2 cells"),
    "long row": (lambda r: with_cell(r, 7, 3, "1,200"), "line 7: the row has 5 cells"),
    "open quote": (lambda r: with_cell(r, 7, 1, '"1'), SIZE_7 + "a quote opens"),
    "stray quote": (lambda r: with_cell(r, 7, 1, '1"'), SIZE_7 + "a quote is out of place"),
    "same name": (lambda r: with_cell(r, 1, 3, "size"), "2 columns are named 'size'"),
    "alike names": (
        lambda r: with_cell(with_cell(r, 1, 3, "SOLD"), 1, 4, "Sold"),
        "2 columns are named 'sold'",
    ),
    "no target": (lambda r: with_cell(r, 1, 4, "paid"), "no column 'sold'; the header has 'size'"),
    "target alone": (lambda r: [row[3:] for row in r], "no column to learn from"),
    "one class": (lambda r: [row for row in r if row[3] != "no"], "'yes' in every row"),
    "no rows": (lambda r: r[:1], "has a header and no rows"),
    "empty": (lambda r: "", "table.csv is empty"),
    "Latin-1": (lambda r: text(r).encode("latin-1"), "--encoding windows-1252"),
    "workbook": (lambda r: b"PK\3\4" + bytes(99), "save the table as CSV"),
    "binary": (lambda r: bytes(range(256)) * 9, "is not a table"),
    "cut gzip": (lambda r: gzip.compress(text(r).encode())[:-20], "unexpected end of file"),
    "endless line": (lambda r: text(r) + "1" * 17_000_000, "line 202: a line must be shorter"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_is_refused_with_the_place_and_the_cause(name, tensel, shop):
    save, message = REFUSED[name]
    write(save(shop))
    assert message in tensel.error(TRAIN)
    assert not Path("model.onnx").exists()


def schema():
    return json.loads(onnx.load("model.onnx").metadata_props[0].value)


def test_says_what_it_leaves_out(tensel, shop):
    write([["Report"], *with_column(with_column(shop, "id", str), "who", "name {}".format)])
    messages = tensel(f"{TRAIN} --quiet --ignore PRICE").stderr.splitlines()
    assert len(messages) == 3
    assert "the header is on line 2" in messages[0]
    assert "('id') is left out" in messages[1]
    assert "('who') is left out" in messages[2]
    assert [column["name"] for column in schema()["columns"]] == ["size", "colour"]


def test_categorical_takes_cells_as_written(tensel, shop):
    write(with_column(shop, "rooms", lambda i: ["10", "2", "2.0", "3+", "NA", "a", "A", ""][i % 8]))
    tensel(f"{TRAIN} --categorical rooms")
    assert schema()["columns"][3]["categories"] == ["2", "10", "3+", "A", "NA", "a"]


def test_says_that_a_code_becomes_a_number(tensel, shop):
    write(with_column(shop, "zip", lambda i: ["01067", "20095"][i % 2]))
    warning = "line 3, column 5 ('zip'): '01067' is read as a number"
    for target in ("sold", "zip"):
        train = f"train table.csv --target {target} --epochs 1"
        assert warning in tensel(train).stderr
        assert warning not in tensel(f"{train} --categorical zip").stderr
    assert schema()["labels"] == ["01067", "20095"]


def test_matches_the_names_of_a_wide_table(tensel):
    names = [f"gene {i}" for i in range(20_000)]
    rows = [[str((i * row) % 7) for i in range(len(names))] for row in range(8)]
    write(with_column([names, *rows], "sold", lambda i: str(i % 2)))
    tensel(f"{TRAIN} --hidden 4")
    expected = tensel("predict model.onnx table.csv").stdout
    write([row[::-1] for row in [[name.upper() for name in names], *rows]])
    assert tensel("predict model.onnx table.csv").stdout == expected


def test_reads_a_pipe(tensel, shop):
    tensel("train - --target sold", input=text(shop))
    piped = tensel("predict model.onnx /dev/stdin", input=text(shop))
    assert piped.stdout == tensel("predict model.onnx shop.csv").stdout


def test_predict_matches_columns_by_name(tensel, shop):
    tensel("train shop.csv --target sold --ignore price")
    write("extra,COLOUR,Size\nx,RED,2\ny,red,2\nz,,2\nw,pink,2\nv,red,n/a\nu,red,\n")
    rows = tensel.predict("model.onnx table.csv")
    assert rows[0] == rows[1] != rows[2] == rows[3]
    assert rows[4] == rows[5] != rows[0]
    warning = tensel("predict model.onnx table.csv").stderr
    assert "line 5, column 2 ('COLOUR'): the model does not know the category 'pink'" in warning

    write("colour,weight\nred,2\n")
    assert "there is no column 'size'" in tensel.error("predict model.onnx table.csv")
    write("colour,size\nred,2\nred,big\n")
    assert "line 3, column 2 ('size')" in tensel.error("predict model.onnx table.csv")
