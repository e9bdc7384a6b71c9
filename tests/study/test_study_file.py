import helpers
import pytest

import fedomics
from fedomics.study.formula import Formula
from fedomics.study.schema import Study

GOOD = """
name = "x"
[variables]
tissue = ["normal", "tumour"]
age = "number"
patient = "within-site"
[[steps]]
name = "lrt"
method = "edger-lrt"
formula = "~ site + age + tissue"
tests.t = { term = "tissue", level = "tumour", versus = "normal" }
"""


def load(tmp_path, text):
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    return Study.read(tmp_path / "s.toml", fedomics.StudyError)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('name = "x"', "name = x", "not valid TOML.*line 2"),
        ('name = "x"', "", "name: this key is required"),
        ('name = "x"', 'name = "x"\nprecision = "high"', "precision: 'high' .* protected, exact"),
        ('name = "x"', 'name = "x"\nmasking = "off"', "masking: 'off' .* pairwise, compensator"),
        ("[[steps]]", "[steps]", r"\[\[steps\]\]"),
        ("formula =", "formla =", "steps 1: unknown key 'formla'. Did you mean 'formula'"),
        ('"edger-lrt"', '"deseq"', "steps 1: the method 'deseq'"),
        ('"edger-lrt"', '"edger-lrt"\nrobust = true\ndispersion = 0.1', "fixes them"),
        ('"number"', '"numeric"', "variables.age: write a list"),
        ('["normal", "tumour"]', '["normal", "normal"]', "variables.tissue: .*all different"),
        ("patient =", "site =", "built in"),
        ("site + age", "site + sex", "step 'lrt': .*'sex', which is not under"),
        ("site + age", "site + + * age", "cannot read the formula"),
        ("site + age", "site + log(age)", "as a column"),
        ("site + age", "site + splines::ns(age, df=3)", r"calls ns\(\).*as a column"),
        ("site + age", "site + age %in% tissue", "write a:b in place of"),
        ("site + age", "site + patient", "not of full rank"),
        ("site + age", "site:age", "no intercept"),
        ("site + age + tissue", "(site + age + tissue)^99", "too many terms"),
        ("~ site", "y ~ site", "nothing left of ~"),
        ("age + tissue", "age + tissue + site:tissue", "never leaves"),
        ('term = "tissue"', 'term = "tisue"', "test 't': .*Did you mean 'tissue'"),
        ('term = "tissue"', 'term = "age"', "needs a single factor"),
        ('level = "tumour"', 'level = "tumor"', "no level 'tumor'. Did you mean 'tumour'"),
        ('level = "tumour"', 'level = "normal"', "compared with itself"),
        ("tests.t ", 'tests."../t" ', "names a file"),
        ("tests.t ", "tests.Dispersions ", "reserved"),
        ('name = "lrt"', 'name = "sites"', "reserved"),
    ],
)
def test_a_malformed_study_names_the_place_and_the_fix(tmp_path, old, new, message):
    assert old in GOOD
    with pytest.raises(fedomics.StudyError, match=f"^s.toml: .*{message}"):
        load(tmp_path, GOOD.replace(old, new))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (["pca", "logcpm"], "'logcpm' takes counts, and 'pca' before it takes logs"),
        (["pca", "log2"], "'log2' takes unlogged values, and 'pca' before it takes logs"),
        (["logcpm", "pca", "log2"], "'log2' takes unlogged values, and 'logcpm' before it gives logs"),
    ],
)
def test_no_step_is_given_logs_unless_it_takes_them(methods, message):
    steps = [{"name": method, "method": method} for method in methods]
    with pytest.raises(fedomics.StudyError, match=message):
        Study.checked({"name": "x", "steps": steps}, "study", fedomics.StudyError)


def test_a_formula_is_never_run_as_code(tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(fedomics.StudyError):
        load(tmp_path, GOOD.replace("site + age", f"site + {{open('{marker}', 'w')}}"))
    assert not marker.exists()


def test_a_byte_order_mark_crlf_and_letter_case_change_nothing(tmp_path):
    typed = "\ufeff" + GOOD.replace("edger-lrt", "edgeR-LRT").replace("\n", "\r\n") + 'normalization = "tmm"'
    assert load(tmp_path, typed).digest == load(tmp_path, GOOD).digest


def test_names_and_levels_in_any_script(tmp_path):
    samples = helpers.fixture("samples").replace({"tumour": "T2/T3 [腫瘍]", "normal": "T.0"})
    study = helpers.study("~ site + age + `tissue type`", {"term": "tissue type", "level": "T2/T3 [腫瘍]"})
    study["variables"] = {"tissue type": ["T.0", "T2/T3 [腫瘍]"], "age": "number"}
    result = fedomics.simulate(
        study, helpers.sites(samples=samples.rename(columns={"tissue": "tissue type"})), out=tmp_path
    )
    helpers.assert_close(helpers.everything(result), helpers.fixture("covariates"), exact=False)
    assert "T2/T3 [腫瘍] against T.0" in (tmp_path / "report.html").read_text("utf-8")


def test_a_variable_with_a_colon_can_be_tested():
    """GEOquery names its columns so."""
    sites = helpers.sites(samples=helpers.fixture("samples").rename(columns={"tissue": "tissue(s):ch1"}))

    def run(term):
        study = helpers.study("~ site + age + `tissue(s):ch1`", {"term": term, "level": "tumour"})
        return fedomics.simulate(study | {"variables": {"tissue(s):ch1": ["normal", "tumour"], "age": "number"}}, sites)

    helpers.assert_close(helpers.everything(run("`tissue(s):ch1`")), helpers.fixture("covariates"), exact=False)
    with pytest.raises(fedomics.StudyError, match=r"Did you mean '`tissue\(s\):ch1`'"):
        run("tissue(s):ch1")


def test_a_study_can_restrict_its_samples():
    rules = {"samples": {"keep": {"grade": ["low", "high"]}}}
    result = fedomics.simulate(
        helpers.study("~ grade + tissue", {"term": "grade"}, rules), helpers.sites(), public_data=True
    )
    assert result.run["steps"]["lrt"]["samples"] == 32
    assert result.run["steps"]["lrt"]["comparisons"]["t"] == "grade: high against low"


def test_annotation_is_added_to_the_results(tmp_path):
    genes = helpers.fixture("covariates").index
    (tmp_path / "genes.csv").write_text(f"id,symbol\n{genes[0]},SEPT2\n{genes[0]},other\n{genes[5]},007\n")
    (tmp_path / "s.toml").write_text(GOOD + '[features]\nannotation = "genes.csv"')
    table = fedomics.simulate(tmp_path / "s.toml", helpers.sites(), out=tmp_path / "out")["lrt"]["t"]
    assert table["symbol"].dropna().to_dict() == {genes[0]: "SEPT2", genes[5]: "007"}
    assert list(table.index) == list(genes)


@pytest.mark.parametrize(
    ("order", "message"),
    [(["south", "nroth"], "Did you mean 'north'"), (["north"], "each site once"), (["north", "south"] * 2, "once")],
)
def test_site_order_is_checked_against_the_sites_names_alone(order, message):
    def step(names):
        return Study.model_validate(
            {"name": "s", "steps": [{"name": "c", "method": "combat", "site_order": names}]}
        ).steps[0]

    step([]).check_sites(["north", "south"])
    step(["south", "north"]).check_sites(["north", "south"])
    with pytest.raises(fedomics.StudyError, match=message):
        step(order).check_sites(["north", "south"])


@pytest.mark.parametrize(
    ("text", "columns"),
    [  # colnames(model.matrix(...)) in R
        ("~ a * b", "ay bq br ay:bq ay:br"),
        ("~ a / b", "ay ax:bq ay:bq ax:br ay:br"),
        ("~ n + a:n", "n n:ay"),
        ("~ b:n + a", "ay bp:n bq:n br:n"),
        ("~ (a + b + n)^2 - a:b", "ay bq br n ay:n bq:n br:n"),
    ],
)
def test_columns_are_coded_and_ordered_as_in_r(text, columns):
    formula = Formula.parse(text, {"a": ("x", "y"), "b": ("p", "q", "r"), "n": "number"})
    factors = [set(column.name.split(":")) for column in formula.columns[1:]]
    assert factors == [set(name.split(":")) for name in columns.split()]
