"""A table, as people copy or type it, gives its numbers or a message that names the cause."""

import numpy as np
import pytest
from support import command

AREAS, RENTS = [30, 45, 50, 80, 95], [700, 850, 990, 1250, 1600]


def flats(rents, separator="\t", names=("area", "rent"), areas=AREAS):
    rows = [names] if names else []
    rows += zip(areas, rents.split("|") if isinstance(rents, str) else rents)
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def pasted(opened, text):
    page = opened()
    page.fill("#pasted", text)
    return page


SAME_RENTS = {
    "thousands with commas": flats("700|850|990|1,250|1,600"),
    "thousands with points": flats("700|850|990|1.250|1.600", ";"),
    "thousands with spaces": flats("700|850|990|1 250|1\u202f600", ","),
    "thousands with apostrophes": flats("700|850|990|1'250|1’600", ";"),
    "thousands in quotes": flats('700|850|990|"1,250"|"1,600"', ","),
    "thousands after a comma and a space": flats("700|850|990|1,250|1,600", ", "),
    "thousands between spaces": flats("700|850|990|1,250|1,600", " ", names=None),
    "dollars": flats("$700.00|$850.00|$ 990|$1,250.00|1600"),
    "euros": flats("700,00 €|850,- €|990 €|1.250,00 €|1.600 €", ";"),
    "a unit": flats(RENTS, areas=[f"{area} m²" for area in AREAS]),
    "exponents, signs and footnotes": flats("7e2|+850|990*|1.25E+03|1600[1]"),
    "wide digits": flats("７００|850|990|1250|1600", "，"),
    "decimal commas between spaces": flats("700,0|850,0|990,0|1250,0|1600,0", " "),
    "a title, units and a total": "Flats\n\narea;rent\nm2;euro\n"
    + flats(RENTS, ";", names=None)
    + "Total;5390\n",
    "names that come again": flats(RENTS).replace("80\t", "area\trent\n80\t"),
    "Markdown": "| area | rent |\n|---:|---:|\n"
    + "".join(f"| {area} | {rent} |\n" for area, rent in zip(AREAS, RENTS)),
    "pandas' print": "   area  rent\n"
    + "".join(f"{3 * i}    {AREAS[i]}  {RENTS[i]:4}\n" for i in range(5)),
    "pandas' CSV": ",area,rent\n" + "".join(f"{i},{AREAS[i]},{RENTS[i]}\n" for i in range(5)),
    "NumPy's savetxt": "# " + flats(RENTS, " "),
    "pairs in brackets": "".join(f"({area}, {rent}),\n" for area, rent in zip(AREAS, RENTS)),
    "sideways": "area 30 45 50 80 95\nrent 700 850 990 1250 1600",
    "two lists": f"area = {AREAS}\nrent = {RENTS}",
    "a list of pairs": str(list(zip(AREAS, RENTS))),
    "a year for a name": flats(RENTS, names=("area", 2024)),
    "a title with a comma": "Flats, 2024\n" + flats(RENTS, ","),
    "uneven spaces after commas": "area, rent\n30,700\n45 , 850\n 50,  990\n80,1250\n95, 1600",
    "an empty last column": flats(RENTS, ",").replace("\n", ",\n"),
    "a column of comments": flats("700\tdark|850|990\tnew|1250\t|1600\tbig, old", "\t").replace(
        "rent", "rent\tcomment"
    ),
    "a comment on every row": flats("700,a|850,b|990,c|1250,d|1600,e", ","),
}


@pytest.mark.parametrize("text", SAME_RENTS.values(), ids=SAME_RENTS)
def test_a_table_as_people_write_it_gives_the_clean_ones_points(opened, text):
    data = pasted(opened, text).data()
    assert data["points"] == np.c_[AREAS, RENTS].tolist() and data["classes"] is None


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("52%|48 %|7.5%|100%|0%", [0.52, 0.48, 0.075, 1, 0]),
        ("−3|–2.5|(4)|1-|-$5", [-3, -2.5, -4, -1, -5]),
        ("1,250|0,5|2,125|3|4", [1.25, 0.5, 2.125, 3, 4]),
        ("1.250|0.125|2.5|3|4", [1.25, 0.125, 2.5, 3, 4]),
        ("1,250|1,200,000|12,34,567|3|4", [1250, 1200000, 1234567, 3, 4]),
        ("1,5|2.5|3|.5|5.", [1.5, 2.5, 3, 0.5, 5]),
    ],
)
def test_numbers_are_read_as_they_were_meant(opened, cells, numbers):
    assert pasted(opened, flats(cells)).data()["points"] == np.c_[AREAS, numbers].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (flats("700|850|990|1,250|1,600", ","), "Line 5 has 3 cells"),
        (flats("1,700|1,850|1,990|1,250|1,600", ","), "A comma inside a number"),
        (flats("700,a|850,b|990,c|1,250,|1600,e", ",", ("area", "rent", "note")), "Line 5"),
        (flats("700|850|990|1 250|1 600", " "), "A space inside a number"),
        (flats("700|850|990|1.25k|1.6k"), "both “700” and “1.25k”"),
        (flats("52%|48|7%|10%|9%"), "same unit"),
        (flats("$700|€850|$990|$1250|$1600"), "same unit"),
        (flats("1,5|2.5|1,250|3|4"), "could be 1.25 or 1250"),
        (flats("1|2|3|4|1e200"), "too large"),
        ("x,y\n1,5,2,5\n2,5,3,5\n3,5,4,1", "A comma inside a number"),
        ("city area rent\nNew York 30 700\nRome 45 850\nOslo 50 990", "A space inside"),
        (flats(RENTS, areas=[f"2024-01-0{day}" for day in range(1, 6)]), "Write dates"),
        (flats("1:30|2:15|3:00|3:10|4:45"), "Write dates and times as numbers"),
        ("700\n850\n990", "two columns"),
        ("area,rent\n30,700", "Fewer than two rows"),
    ],
)
def test_a_table_that_cannot_be_read_gets_its_cause_in_plain_sight(opened, text, cause):
    page = pasted(opened, text)
    assert cause in page.inner_text("#fault")
    box = page.locator("#fault").bounding_box()
    assert box["y"] > 0 and box["y"] + box["height"] <= page.viewport_size["height"]
    assert page.chosen("data") == ["Five students"]


@pytest.mark.parametrize(("mark", "first"), [(".", 1.1), (",", 1100)])
def test_a_mark_that_could_be_either_is_asked_about(opened, mark, first):
    page = pasted(opened, flats("1.100|1.250|1.375|1.600|2.100", ";"))
    assert "“1.100”, which could be 1.1 or 1100" in page.inner_text("#fault")
    page.choose(decimal=mark)
    assert page.is_hidden("#fault") and page.data()["points"][0] == [30, first]


def test_another_column_can_show_which_mark_is_decimal(opened):
    text = flats("1.100|1.250|1.375|1.600|2.100", ";", areas=["30,5", 45, 50, 80, 95])
    page = pasted(opened, text)
    assert "“1.100” is read as 1100" in page.inner_text("#read")
    assert page.data()["points"][0] == [30.5, 1100]


def test_rows_that_are_left_out_are_named(opened):
    note = pasted(opened, flats("700|NA|990|0x1F|1600")).inner_text("#read")
    assert "Using 3 rows. Left out 2: line 3 has a gap for “rent”; line 5 has “0x1F”" in note


def test_a_number_that_spills_into_the_comments_is_not_used(opened):
    page = pasted(opened, flats("700,a|850,b|990,c|1,250|1600,e", ",", ("area", "rent", "note")))
    assert "line 5 seems to have a number that was split" in page.inner_text("#read")
    assert page.locator("#data .point").count() == 4


def test_names_that_are_numbers_can_be_pointed_out(opened):
    page = pasted(opened, flats(RENTS, names=(2023, 2024)))
    page.check("[name=hasNames]")
    data = page.reloaded_data()
    assert (data["target"], len(data["points"])) == ("2024", 5)


def test_typed_labels_are_one_class_whatever_their_case(opened):
    data = pasted(opened, flats("no|No|yes|Yes |no")).data()
    assert data["classes"] == ["no", "yes"]
    assert [label for _, label in data["points"]] == [0, 0, 1, 1, 0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_in_excels_encodings(opened, tmp_path, encoding):
    (path := tmp_path / "flats.csv").write_text(flats(RENTS, names=("größe", "rent")), encoding)
    page = opened()
    page.set_input_files("#file", path)
    page.wait_for_selector("#to-charts")
    assert page.data()["inputs"] == ["größe"]


def test_a_workbook_gets_a_way_forward(opened, tmp_path):
    (path := tmp_path / "flats.xlsx").write_bytes(b"PK\x03\x04\x14\x00\x00\x00")
    page = opened()
    page.set_input_files("#file", path)
    page.wait_for_selector("#fault")
    assert "steepest play FILE" in page.inner_text("#fault")


@pytest.mark.parametrize("through", ["the page", "the command"])
@pytest.mark.parametrize(
    ("count", "period", "least", "most"), [(600, 2, 230, 270), (12000, 4000, 3, 3)]
)
def test_thinning_keeps_both_classes(opened, tmp_path, through, count, period, least, most):
    values = np.random.default_rng(0).normal(size=(count, 2)).round(2)
    rows = [f"{a},{b},{'yes' if i % period == 1 else 'no'}" for i, (a, b) in enumerate(values)]
    (path := tmp_path / "rows.csv").write_text("\n".join(["a,b,label", *rows]))
    if through == "the command":
        assert command("play", path, "-o", tmp_path / "play.html").returncode == 0
        page = opened(path=tmp_path / "play.html")
    else:
        page = opened()
        page.set_input_files("#file", path)
        page.wait_for_selector("#to-charts")
    assert f"Using 500 rows, drawn at random from {count}." in page.inner_text("#read")
    assert least <= page.locator("#data .second").count() <= most
