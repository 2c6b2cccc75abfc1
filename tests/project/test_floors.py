"""What once broke on an old dependency. `make test-floors` runs this on the lowest versions."""

from lending import outcomes


def test_ruff_gives_the_place_and_the_words_of_a_finding(site):
    site.repo.commit("Start", {"a.py": "x = 1\n"})
    bug = site.repo.commit("Add", {"a.py": "def total(items=[]):\n    return price\n"})
    site.add_case("Undefined", bug, None, "total fails with an undefined name, price.")
    record = site.json("run", "--reviewer", "ruff")
    assert outcomes(record) == ["detected"]
    findings = record["cases"][0]["trials"][0]["findings"]
    assert sorted((f["path"], f["line"]) for f in findings) == [("a.py", 1), ("a.py", 2)]
    assert "Undefined name `price`" in findings[-1]["text"]
