"""What a file's project is, and what its index says, in the layouts that people have."""

import os
import pickle
import random

import pytest

from tests.support.real_lines import block
from tests.support.rounds import rounds
from tests.support.trees import write_tree
from tile_analysis.syntax.imports import Imported, imports_in
from tile_server.workspace import files as files_module
from tile_server.workspace.cache import scans
from tile_server.workspace.project_context import ProjectContext
from tile_server.workspace.settings import Settings

KERNEL = block("""
    import triton

    @triton.jit
    def k(p):
        pass
    """)
SITE = ".venv/lib/python3.12/site-packages"


def entered(path, roots=(), files=None, **settings):
    files = files or ProjectContext([str(root) for root in roots])
    files.enter(str(path), Settings(**settings))
    return files


def importers(top, path, **options):
    """Those of the kernel `k` in a file, relative to `top`."""
    return [os.path.relpath(found, top) for found in entered(top / path, **options).importers(str(top / path), "k")]


@pytest.mark.parametrize(
    ("marker", "kernel", "user", "statement"),
    [
        ("pyproject.toml", "src/lib/ops.py", "tests/test_ops.py", "from lib.ops import k"),
        ("setup.py", "lib/ops.py", "lib/deep/er.py", "from ..ops import k as other"),
        (".git/", "space/name/ops.py", "bench/run.py", "import space.name.ops\nspace.name.ops.k"),
        (".git/", "space/ops.py", "run.py", "from space import ops as o\no.k"),
        (".git/ python/setup.py", "python/lib/ops.py", "test/test_ops.py", "from lib.ops import *"),
        (".git/ libs/a/pyproject.toml libs/b/setup.cfg", "libs/a/src/a/ops.py", "libs/b/b/x.py", "from a.ops import k"),
        ("lib/__init__.py", "lib/ops.py", "tests/unit/test_ops.py", "from lib.ops import k"),
        ("", "ops.py", "beside.py", "def f():\n    from ops import (\n  k,  # why\n)"),
    ],
    ids=["src", "relative", "namespace", "namespace-member", "python", "monorepo", "unmarked-package", "unmarked"],
)
def test_an_importer_is_found_and_leads_back(tmp_path, marker, kernel, user, statement):
    others = {"other.py": "from elsewhere import k"}
    write_tree(tmp_path, dict.fromkeys(marker.split(), "") | others | {kernel: KERNEL, user: statement})
    assert importers(tmp_path, kernel) == [user]
    assert entered(tmp_path / user).leads_to_kernels(str(tmp_path / user))
    assert not entered(tmp_path / "other.py").leads_to_kernels(str(tmp_path / "other.py"))


def test_an_unmarked_folder_is_searched_only_if_it_is_a_root(tmp_path):
    write_tree(tmp_path, {"ops.py": KERNEL, "downloads/user.py": "from ops import k"})
    assert importers(tmp_path, "ops.py") == []
    assert importers(tmp_path, "ops.py", roots=[tmp_path]) == ["downloads/user.py"]


@pytest.mark.parametrize("variable", ["HOME", "TMPDIR"])
def test_home_and_the_temporary_folder_are_no_projects(tmp_path, monkeypatch, variable):
    uses = dict.fromkeys(["beside.py", "downloads/user.py"], "from ops import k")
    write_tree(tmp_path, {".git/": "", "setup.py": "", "ops.py": KERNEL} | uses)
    assert importers(tmp_path, "ops.py", roots=[tmp_path]) == sorted(uses)
    monkeypatch.setenv(variable, str(tmp_path))
    assert importers(tmp_path, "ops.py", roots=[tmp_path]) == ["beside.py"]


def test_a_marked_project_is_the_same_from_any_working_folder(tmp_path):
    uses = dict.fromkeys(["repo/tests/test_ops.py", "outside.py"], "from lib.ops import k")
    write_tree(tmp_path, {"repo/.git/": "", "repo/lib/ops.py": KERNEL} | uses)
    for root in ("", "repo", "repo/lib", "repo/tests"):
        assert importers(tmp_path, "repo/lib/ops.py", roots=[tmp_path / root]) == ["repo/tests/test_ops.py"]


def test_the_project_s_packages_come_before_a_stray_file_above_it(tmp_path):
    write_tree(tmp_path, dict.fromkeys(["ops.py", "repo/.git/", "repo/python/setup.py", "repo/python/ops.py"], ""))
    user = tmp_path / "repo/test/user.py"
    assert entered(user).resolve(str(user), "ops", 0) == str(tmp_path / "repo/python/ops.py")


def test_links(tmp_path):
    write_tree(tmp_path, {"real/.git/": "", "real/ops.py": KERNEL, "real/user.py": "from ops import k"})
    (tmp_path / "alias").symlink_to("real")
    (tmp_path / "real/loop").symlink_to(".")
    (tmp_path / "real/dangling.py").symlink_to("nowhere.py")
    assert importers(tmp_path, "alias/ops.py") == ["alias/user.py"]


def test_an_installed_package_is_followed_into_and_is_a_project_of_its_own(tmp_path):
    uses = dict.fromkeys([f"{SITE}/lib/user.py", f"{SITE}/other/user.py", "user.py"], "from lib.ops import k")
    write_tree(
        tmp_path, {".git/": "", ".gitignore": ".venv/", ".venv/.gitignore": "*", f"{SITE}/lib/ops.py": KERNEL} | uses
    )
    user = str(tmp_path / "user.py")
    assert entered(user).resolve(user, "lib.ops", 0) == str(tmp_path / SITE / "lib/ops.py")
    assert importers(tmp_path, f"{SITE}/lib/ops.py") == [f"{SITE}/lib/user.py"]


@pytest.mark.parametrize("is_open", [False, True])
def test_what_is_left_out_of_a_project_is_no_context_even_when_open(tmp_path, is_open):
    uses = dict.fromkeys(["build/a.py", "old/a.py", ".hidden/a.py", "env/a.py", "kept/a.py"], "from ops import k")
    write_tree(tmp_path, {".git/": "", ".gitignore": "build/", "env/pyvenv.cfg": "", "ops.py": KERNEL} | uses)
    files = ProjectContext()
    files.buffers = {str(tmp_path / name): text for name, text in uses.items() if is_open}
    settings = {"files": files, "exclude": ("old",), "root": str(tmp_path)}
    assert importers(tmp_path, "ops.py", **settings) == ["kept/a.py"]
    assert importers(tmp_path, "ops.py", **settings, respects_gitignore=False) == ["build/a.py", "kept/a.py"]
    # Such a file is still checked against the project.
    assert entered(tmp_path / "build/a.py", **settings).leads_to_kernels(str(tmp_path / "build/a.py"))


def answers(files, paths):
    found = {}
    for path in paths:
        entered(path, files=files)
        resolved = files.resolve(path, "m0", 0)
        found[path] = files.importers(path, "k"), files.leads_to_kernels(path), resolved
    return found


@pytest.mark.parametrize("seed", range(rounds(8)))
def test_a_context_that_has_seen_changes_answers_as_a_new_one_in_any_order(tmp_path, seed):
    chance = random.Random(seed)
    write_tree(tmp_path, {".git/": "", "sub/": ""})
    paths = [str(tmp_path / folder / f"m{number}.py") for folder in ("", "sub") for number in range(4)]
    texts = [KERNEL, *(f"from m{number} import k" for number in range(4)), "import m1\nm1.k", "from sub.m2 import *"]
    texts += ["import m1\nm1.other", "import m1\nm1.k"]  # From one to the other, no import changes.
    files = ProjectContext()
    for _ in range(25):
        path, text, step = chance.choice(paths), chance.choice(texts), chance.randrange(6)
        if step == 0:
            files.buffers = {**files.buffers, path: text}
        elif step == 1:
            files.buffers = {}
        else:
            write_tree(tmp_path, {path: text} if step > 2 else {".gitignore": os.path.basename(path)})
            if step == 3:
                os.remove(path)
            files.distrust_disk()
        new = ProjectContext()
        new.buffers = files.buffers
        assert answers(files, chance.sample(paths, len(paths))) == answers(new, paths)
    assert answers(pickle.loads(pickle.dumps(files)), paths) == answers(files, paths)


def test_an_update_that_was_cut_short_is_finished_by_the_next(tmp_path):
    write_tree(tmp_path, {"ops.py": KERNEL, "a.py": "", "b.py": ""})
    files, first = ProjectContext(), str(tmp_path / "a.py")
    assert not entered(first, files=files).leads_to_kernels(first)
    write_tree(tmp_path, dict.fromkeys(["a.py", "b.py"], "import ops"))
    files.distrust_disk()

    def cancel(done, total):
        if done and total:
            raise TimeoutError

    files.on_progress = cancel
    with pytest.raises(TimeoutError):
        entered(first, files=files).current_index()
    files.on_progress = lambda done, total: None
    assert files.leads_to_kernels(first)


def test_the_cache_spares_reading_all_but_the_changed_files(tmp_path, cache_dir, monkeypatch):
    write_tree(tmp_path, {"ops.py": KERNEL, "a.py": "from ops import k", "b.py": "from ops import j"})
    read = []
    monkeypatch.setattr(scans, "read_source", lambda path: read.append(path) or files_module.read_source(path))
    monkeypatch.setattr(files_module, "_FINE_TICK", 0)
    assert importers(tmp_path, "ops.py", cache_dir=str(cache_dir)) == ["a.py"]
    write_tree(tmp_path, {"b.py": "from ops import j, k"})
    assert importers(tmp_path, "ops.py", cache_dir=str(cache_dir)) == ["a.py", "b.py"]
    assert [os.path.basename(path) for path in read] == ["a.py", "b.py", "ops.py", "b.py"]


def test_a_file_that_has_only_just_changed_has_no_lasting_stamp(tmp_path, monkeypatch):
    path = str(write_tree(tmp_path, {"k.py": ""}) / "k.py")
    changed = os.stat(path).st_ctime_ns
    clock = iter([changed + 1, changed + 2, changed + 10**10, changed + 10**11])
    with monkeypatch.context() as patch:
        patch.setattr(files_module.time, "time_ns", clock.__next__)
        stamps = [files_module.stamp_of(path) for _ in range(4)]
    assert stamps[0] != stamps[1] != stamps[2] == stamps[3]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeffimport a.b as c, d\r\n", [("a.b", 0, "", "c"), ("d", 0, "", "d")]),
        ("if x: from .import a; import b", [("", 1, "a", "a"), ("b", 0, "", "b")]),
        ("from my_import \\\n import a, b", [("my_import", 0, "a", "a"), ("my_import", 0, "b", "b")]),
        ("from a import (\n b,  # c), d\n e as f)", [("a", 0, "b", "b"), ("a", 0, "e", "f")]),
        ("# import a\nx = 'import b'\nimportlib.import_module(c)", []),
        ("x: import " * 50_000, []),
    ],
    ids=["plain", "one-line", "continued", "comments", "none", "long"],
)
def test_imports_in_text(text, expected):
    assert imports_in(text) == tuple(Imported(*item) for item in expected)
