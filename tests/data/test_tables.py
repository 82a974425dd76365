from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from dscbdc_jax.data import tables
from dscbdc_jax.data.delimited import Text
from dscbdc_jax.data.inputs import read_inputs, read_labels
from dscbdc_jax.data.sources import ReadOptions

CLEAN = "id,a,b,c\n001,1.5,-2.25,1200.5\nNA,0.5,3.125,7.5\n1e5,2.5,4,-0.001\n"
VALUES = [[1.5, -2.25, 1200.5], [0.5, 3.125, 7.5], [2.5, 4, -0.001]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "grouped thousands": GERMAN.replace("1200,5", "1.200,5"),
    "quoted thousands": CLEAN.replace("1200.5", '"1,200.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "title": "Results, second run\n\n" + CLEAN,
    "padded title": "Results,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\nNA", "\n\n,,,\nNA") + "\n\n",
    "no header": CLEAN.partition("\n")[2],
    "upper case": CLEAN.replace("id,a", "ID,A"),
    "row names as R writes them": CLEAN.removeprefix("id,"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "an index beside the ids": "".join(
        f"{i},{line}\n" for i, line in zip(["", 0, 1, 2], CLEAN.splitlines(), strict=True)
    ),
    "numbered columns": CLEAN.replace("id,a,b,c", ",0,1,2"),
}
REFUSED = {
    "text": (CLEAN.replace("3.125", "high"), r"'b' holds 'high' on line 3.*--ignore_columns"),
    "empty cell": (CLEAN.replace("3.125", ""), r"'b' has no value on line 3.*--fill_missing"),
    "infinity": (CLEAN.replace("3.125", "inf"), "'b' holds 'inf'"),
    "class": ("a,b,Label\n.5,.1,1\n.2,.3,2\n", r"'Label' looks like a class.*--label_column"),
    "unnamed class": (
        "".join(f"{i}.5,{-i}.25,{i % 2}\n" for i in (3, 1, 4, 1, 5, 9)),
        "'3' looks like a class",
    ),
    "ambiguous mark": ("a;b\n1.234;5\n2.345;6\n", "--decimal"),
    "mixed marks": ("a;b\n1.5;2,5\n2.5;3,5\n", "mixes decimal"),
    "short row": (CLEAN + "x,1\n", "line 5 has 2 cells"),
    "open quote": (CLEAN.replace("NA", '"NA'), "not valid CSV"),
    "total": (CLEAN + "Total,4.5,4.875,1208\n", "summary"),
    "wavelengths": ("400,402,404,406\n.1,.5,.2,.9\n.3,.1,.7,.2\n", "--header"),
    "units": (CLEAN.replace("c\n", "c\n,-,-,-\n"), "line 2 has neither"),
    "bad cell with no header": ("x,1.5,#DIV/0!,2\ny,2.5,3,1\nz,1,4,2\n", "first row.*#DIV/0!"),
    "second id": ("a,patient_id\n.5,17\n.2,4\n", "'patient_id' looks like an id"),
    "empty": ("\n", "empty"),
    "header only": ("a,b\n", "no rows"),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(*texts, **options):
        paths = [tmp_path / f"{i}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_inputs(paths, ReadOptions(**options))

    return write_and_read


@pytest.mark.parametrize("case", SAME)
def test_files_as_people_save_them(read, case):
    inputs = read(SAME[case])
    assert inputs.ids == ["001", "NA", "1e5"]
    assert inputs.views[0].tolist() == VALUES


@pytest.mark.parametrize("case", REFUSED)
def test_doubt_gets_a_message(read, case):
    with pytest.raises(ValueError, match=REFUSED[case][1]):
        read(REFUSED[case][0])


def test_flags_settle_the_doubts(read):
    assert read(REFUSED["empty cell"][0], fill_missing=True).views[0][1, 1] == 0.875
    assert read(REFUSED["text"][0], ignore_columns=["B"]).sources[0].columns == ["a", "c"]
    labelled = read(REFUSED["class"][0], label_column="label")
    assert (labelled.labels.tolist(), labelled.views[0].shape) == (["1", "2"], (2, 2))
    assert read(REFUSED["class"][0], keep_columns=["label"]).views[0].shape == (2, 3)
    assert read(REFUSED["ambiguous mark"][0], decimal=",").views[0][0, 0] == 1234
    assert len(read(REFUSED["wavelengths"][0], header=True).ids) == 2
    with pytest.raises(ValueError, match="--encoding"):
        read(CLEAN.encode("utf-16"))
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").views[0].tolist() == VALUES


def test_a_workbook(tmp_path):
    frame = pd.DataFrame(VALUES, ["001", "NA", "1e5"], list("abc")).rename_axis("id")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        frame.to_excel(book, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "A title"
    inputs = read_inputs([tmp_path / "t.xlsx"])
    assert (inputs.ids, inputs.views[0].tolist()) == (["001", "NA", "1e5"], VALUES)


def test_views_are_joined_by_id(read):
    inputs = read(CLEAN, "id,x,z\n1e5,5.5,6.5\nnew,7.5,8.5\n001,1.5,2.5\n")
    assert inputs.ids == ["001", "NA", "1e5", "new"]
    np.testing.assert_array_equal(inputs.views[1][:, 0], [1.5, np.nan, 5.5, 7.5])
    assert "lacks 1 of the samples: 'NA'" in "".join(inputs.describe())
    with pytest.raises(ValueError, match="no ids in common"):
        read(CLEAN, "id,x\nq,1.5\nr,2.5\n")
    with pytest.raises(ValueError, match="repeats the ids '001'"):
        read(CLEAN, "id,x\n001,1.5\n001,2.5\n")


def test_genes_in_rows(read):
    genes = "gene,NA,001,1e5\ng1,.1,.2,.3\ng2,.4,.5,.6\n"
    assert read(CLEAN, genes).views[1].tolist() == [[0.2, 0.5], [0.1, 0.4], [0.3, 0.6]]
    assert read(genes, CLEAN).ids == read(genes, transpose=True).ids == ["NA", "001", "1e5"]
    with pytest.raises(ValueError, match="--transpose"):
        read(genes, genes.replace("\ng", "\nh"))


@pytest.mark.parametrize(
    "text", ["class\nx\ny\nx\n", "x\ny\nx\n", "id;class\nNA;y\n1e5;x\n001;x\n"]
)
def test_a_file_of_labels(tmp_path, text):
    (tmp_path / "y.csv").write_text(text)
    assert read_labels(tmp_path / "y.csv", ["001", "NA", "1e5"], ReadOptions()).tolist() == list(
        "xyx"
    )


ODD_LINES = [
    "",
    ",,,",
    '"a, ""b""",1,2,3',
    '"two\nlines",1,2,3',
    'in"ch,1,2,3',
    " 007 , 1.5 ,+2,.3e1",
    '#x,"1.5",2,3',
    'x,"1,500.5",2,3',
    "x,1_0,2,3",
    "x,0x10,2,3",
    "x,1e999,2,3",
    "x,nan,2,3",
    "x,,2,3",
    "x,1,2",
    "x,1,2,3,",
    "x,1,2,3,4",
    "x,1,2,3 # a remark",
]


@pytest.mark.parametrize("line", ODD_LINES)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_plain_blocks_read_as_single_cells_do(read, monkeypatch, line, ending):
    rows = ["id,a,b,c", *(f"s{i},{i}.5,{-i},{i % 7}e-1" for i in range(260))]
    rows[151] = line

    def outcome():
        try:
            inputs = read(ending.join(rows))
        except ValueError as error:
            return str(error)
        return inputs.ids, inputs.views[0].tolist()

    monkeypatch.setattr(tables, "_BLOCK_CELLS", 1)
    fast = outcome()
    monkeypatch.setattr(Text, "plain_block", lambda *_, **__: None)
    assert fast == outcome()
    assert len(fast[0]) >= 259 or "line 152" in fast


def test_a_workbook_that_declares_too_few_rows(tmp_path):
    pd.DataFrame(VALUES, list("xyz"), list("abc")).to_excel(tmp_path / "whole.xlsx")
    with ZipFile(tmp_path / "whole.xlsx") as whole, ZipFile(tmp_path / "t.xlsx", "w") as wrong:
        for name in whole.namelist():
            wrong.writestr(name, whole.read(name).replace(b'ref="A1:D4"', b'ref="A1:B2"'))
    assert read_inputs([tmp_path / "t.xlsx"]).views[0].tolist() == VALUES
