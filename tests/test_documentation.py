import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from pathlib import Path

import pytest

import skeda

ROOT = Path(__file__).parents[1]
PAGES = [
    p
    for p in [
        ROOT / "README.md",
        *sorted(ROOT.glob("docs/*.md")),
        *sorted(ROOT.glob("tests/released/*.md")),
    ]
    if "```python" in p.read_text("utf-8")
]
SCRIPTS = sorted(
    {*ROOT.glob("examples/*.py"), *ROOT.glob("examples/papers/*.py")}
    - {ROOT / "examples/papers/common.py"}
)
MODULES = [
    "skeda",
    *(f"skeda.{m.name}" for m in pkgutil.iter_modules(skeda.__path__) if m.name[0] != "_"),
]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)), "utf-8"
    )
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr(sys, "argv", [script.name, *["--quick"] * (script.parent.name == "papers")])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or (tmp_path / "plots.png").exists()


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_has_an_example(name):
    module = importlib.import_module(name)
    for public in getattr(module, "__all__", []):
        assert ">>>" in inspect.cleandoc(getattr(module, public).__doc__), public


def test_one_module_imports_scikit_learns_private_names():
    private = re.compile(r"from sklearn\S*(\._|\.callback| import [^\n]*\b_)")
    users = {
        path.name for path in ROOT.glob("skeda/**/*.py") if private.search(path.read_text("utf-8"))
    }
    assert users == {"_sklearn.py"}
