"""The manual against the source tree: its links, the paths that it names, and its lists."""

import re

import pytest
from support.staged import BUILD, PREFIX, SOURCE, run

PAGES = sorted([*SOURCE.glob("*.md"), *SOURCE.glob("docs/**/*.md")])
CODE = ("opal", "datatype", "btl", "bml", "pml", "ompi", "contrib")
DIRECTORIES = (*CODE, "test", "examples", "docs", ".ci")
FENCED = re.compile(r"^```.*?^```", re.M | re.S)
# Paths in Open MPI's tree, and a placeholder.
NOT_OURS = re.compile(r"opal/mca/|.*NAME")


def each_page(test):
    names = [str(page.relative_to(SOURCE)) for page in PAGES]
    return pytest.mark.parametrize("page", PAGES, ids=names)(test)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each relative link."""
    for link in re.findall(r"\]\((?!\w+://)([^)]+)\)", FENCED.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def names_a_file(path):
    """A program may be named without the .c of its source."""
    return any(SOURCE.glob(path.rstrip("/"))) or (SOURCE / f"{path}.c").exists()


def c_files():
    return [path for directory in CODE for path in (SOURCE / directory).rglob("*.[ch]")]


@each_page
def test_every_link_leads_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


@each_page
def test_every_path_named_exists(page):
    directories = "|".join(map(re.escape, DIRECTORIES))
    paths = re.findall(rf"(?<![\w./-])(?:{directories})/[\w./*-]*[\w/*]", page.read_text())
    assert [path for path in paths if not NOT_OURS.match(path) and not names_a_file(path)] == []


def test_every_page_is_linked_from_the_readme_or_the_contributors_guide():
    indexes = (SOURCE / "README.md", SOURCE / "CONTRIBUTING.md")
    linked = {target for index in indexes for target, _ in links_of(index)}
    assert set(PAGES) - linked - {SOURCE / "README.md"} == set()


def test_every_page_that_the_code_names_exists():
    found = run("grep", "-rIohE", r"docs/[a-z/-]+\.md", *DIRECTORIES, directory=SOURCE).stdout
    assert [page for page in set(found.split()) if not (SOURCE / page).exists()] == []


def test_the_reference_has_every_parameter_in_the_source():
    row = re.compile(r'\{\s*(?:\.name = )?"(\w+)",\s*(?:\.type = )?PARAM_[A-Z]+\b')
    in_source = []
    for path in c_files():
        for table in re.findall(r"struct param \w+\[\w*\] =.*?\};$", path.read_text(), re.M | re.S):
            assert row.search(table), f"this test cannot read the table in {path}"
            in_source += row.findall(table)
    assert {"btl", "btl_ofi_eager_limit", "btl_uct_devices", "mca_base_env_list"} <= set(in_source)
    reference = (SOURCE / "docs/parameters.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \|[^|]*\|[^|]*\|[^|]*\|$", reference, re.M)
    assert sorted(listed) == sorted(in_source)


@pytest.mark.parametrize("page", ["parameters.md", "not-offered.md"])
def test_a_generated_page_is_current(page):
    run("make", "-s", f"generated/{page}", directory=BUILD)
    text = (SOURCE / "docs" / page).read_text()
    for module in ("ofi", "uct"):
        if not (PREFIX / f"lib/tern/tern_btl_{module}.so").exists():
            text = re.sub(rf"^## .* the {module} module\n\n(\|.*\n)+\n", "", text, flags=re.M)
    assert text == (BUILD / "generated" / page).read_text(), "`make update-docs` rewrites it"


def test_the_installation_page_has_every_option_of_configure():
    scripts = [SOURCE / "configure.ac", *SOURCE.glob("*/*/configure.m4")]
    text = "".join(script.read_text() for script in scripts)
    options = re.findall(r"AC_ARG_(?:WITH|ENABLE|VAR)\(\[(\w+)", text)
    assert "pmix" in options
    page = (SOURCE / "docs/installing.md").read_text()
    pattern = r"`(--(with|enable|disable)-)?{}\b"
    assert [name for name in options if not re.search(pattern.format(name), page)] == []
