"""The manual's examples, run outside the checkout on the installed package."""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from support import CHECKOUT, PATIENCE, environment, process

EXAMPLES = dict(re.findall(r"```python\n# (\w+\.py)\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL))


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def install(source, folder):
    uv = os.path.join(os.path.dirname(sys.executable), "uv")
    run(uv, "pip", "install", "--python", sys.executable, "--no-index", "--no-cache", "--no-build-isolation", "--target", folder, source)


@pytest.fixture(scope="module")
def project(tmp_path_factory, url):
    """The options that run a command in a folder with the examples and the wheel's contents."""
    folder = tmp_path_factory.mktemp("project")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=CHECKOUT / "shared/sdk/python")
    [wheel] = folder.glob("*.whl")
    assert f"dist/{wheel.name}" in (CHECKOUT / "docs/python.md").read_text()
    assert "errand/py.typed" in zipfile.ZipFile(wheel).namelist()
    install(wheel, folder / "packages")
    for name, code in EXAMPLES.items():
        (folder / name).write_text(code)
    return {"cwd": folder, "env": environment(url, PYTHONPATH=str(folder / "packages"))}


def prints_what_its_comment_says(name, project):
    return run(sys.executable, name, **project).strip() == re.search(r"print\(.*\)  # (.*)", EXAMPLES[name])[1]


@pytest.mark.parametrize(("worker", "client"), [("exports.py", "submit_export.py"), ("orders.py", "submit_order.py")])
def test_a_worker_and_its_client(project, worker, client):
    with process(sys.executable, worker, **project):
        assert prints_what_its_comment_says(client, project)


def test_the_async_example(project):
    assert prints_what_its_comment_says("reports.py", project)


def test_the_unit_tests(project):
    assert "2 passed" in run(sys.executable, "-m", "pytest", "test_orders.py", **project)


def test_the_package_installs_from_a_git_url(tmp_path):
    install(f"git+file://{CHECKOUT}#subdirectory=shared/sdk/python", tmp_path)
    assert run(sys.executable, "-S", "-c", "import errand; print(errand.__file__)", cwd=tmp_path).startswith(str(tmp_path))
