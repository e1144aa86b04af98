"""The declared and the pinned dependencies agree with the code and with each other."""

import ast
import json
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.packaging.shop import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
GROUPS = {"base": PROJECT["dependencies"], **PROJECT["optional-dependencies"]}
LOADED_BY_UVICORN = {"httptools", "uvloop"}
DRIVERS = ("http", "postgres", "s3")
"""Each is an extra, and the module of `nextpick.remote` that needs it."""
NO_OLDER_RELEASE_WILL_DO = {"implicit", "pyjwt"}


def declared(*groups):
    requirements = (Requirement(line) for group in groups for line in GROUPS[group])
    return {canonicalize_name(r.name): r for r in requirements if r.name != "nextpick"}


def driver_file(extra):
    return ROOT / f"core/nextpick/remote/{extra}.py"


def files(*folders):
    found = {file for folder in folders for file in (ROOT / folder).rglob("*.py")}
    return found - set(map(driver_file, DRIVERS))


def imported(files):
    modules = set()
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    others = {m for m in modules - sys.stdlib_module_names if not m.startswith("nextpick")}
    providers = packages_distributions()
    return {canonicalize_name(providers.get(module, [module])[0]) for module in others}


def test_serving_imports_only_what_a_plain_install_has():
    assert imported(files("core", "service", "cli", "docker")) <= declared("base").keys()


def test_what_is_declared_is_what_is_imported():
    used = imported(files("core", "service", "cli", "training")) | LOADED_BY_UVICORN
    assert used == declared("base", "train", "baselines").keys()
    for extra in DRIVERS:
        assert imported([driver_file(extra)]) == declared(extra).keys()


def pinned():
    """A package has several pins if they differ between systems."""
    lines = (line.partition("#")[0] for line in (ROOT / "constraints.txt").read_text().splitlines())
    for pin in map(Requirement, filter(None, lines)):
        [exact] = pin.specifier
        yield canonicalize_name(pin.name), Version(exact.version)


def test_every_dependency_is_pinned_within_its_bounds():
    requirements, pins = declared(*GROUPS), list(pinned())
    assert requirements.keys() <= dict(pins).keys()
    for name, version in pins:
        assert name not in requirements or version in requirements[name].specifier, name


def test_dependencies_leave_room_for_other_packages():
    """Each has a lower bound, which is older than its pin. Only uvicorn has a cap."""
    versions = dict(pinned())
    for name, requirement in declared("base", "train", "baselines", *DRIVERS).items():
        bounds = {bound.operator: Version(bound.version) for bound in requirement.specifier}
        assert bounds.keys() == ({">=", "<"} if name == "uvicorn" else {">="}), name
        assert bounds[">="] < versions[name] or name in NO_OLDER_RELEASE_WILL_DO, name


def test_every_file_asks_for_the_same_python():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    assert f"FROM python:{version}-slim" in (ROOT / "docker/Dockerfile").read_text()
    assert f"Python {version}" in (ROOT / "README.md").read_text()


def test_the_javascript_tools_are_pinned_without_naming_a_registry():
    wanted = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    locked = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert wanted == {name: locked[f"node_modules/{name}"]["version"] for name in wanted}
    assert not [name for name, package in locked.items() if "resolved" in package]
