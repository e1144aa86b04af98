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


def declared(*groups):
    requirements = (Requirement(line) for group in groups for line in GROUPS[group])
    return {canonicalize_name(r.name): r for r in requirements if r.name != "nextpick"}


def imported(*folders):
    modules = set()
    for file in (file for folder in folders for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    others = {m for m in modules - sys.stdlib_module_names if not m.startswith("nextpick")}
    providers = packages_distributions()
    return {canonicalize_name(providers.get(module, [module])[0]) for module in others}


def test_serving_imports_only_what_a_plain_install_has():
    assert imported("core", "service", "cli", "docker") <= declared("base").keys()


def test_what_is_declared_is_what_is_imported():
    used = imported("core", "service", "cli", "training") | LOADED_BY_UVICORN
    assert used == declared("base", "train", "baselines").keys()


def test_lower_bounds_are_the_tested_minor_versions():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    tested = {canonicalize_name(name): Version(version) for name, version in pins}
    assert declared("dev").keys() <= tested.keys()
    for name, requirement in declared("base", "train", "baselines").items():
        [bound] = requirement.specifier
        assert tested[name] in requirement.specifier
        assert Version(bound.version).release[:2] == tested[name].release[:2], name


def test_the_javascript_tools_are_pinned_without_naming_a_registry():
    wanted = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    locked = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert wanted == {name: locked[f"node_modules/{name}"]["version"] for name in wanted}
    assert not [name for name, package in locked.items() if "resolved" in package]
