"""`tile-lsp migrate`"""

import argparse
import difflib
import os
import re
import sys
from typing import NoReturn

from tile_analysis.index.project import Project
from tile_analysis.migrate.files import Migration, migrate_file
from tile_analysis.text.wording import counted
from tile_server.cli.errors import CannotRun
from tile_server.workspace.discovery import discover
from tile_server.workspace.files import Unreadable, WorkspaceFiles, read_source
from tile_server.workspace.rewriting import rewrite_source
from tile_server.workspace.settings import SettingsResolver, parse_layer

_SIGNS = ("make_block_ptr", "advance", "boundary_check", "padding_option")


def migrate(arguments: argparse.Namespace) -> int:
    for path in arguments.paths:
        if not os.path.lexists(path):
            _give_up(f"{path}: no such file or folder")
    flags = {"exclude": ",".join(arguments.exclude)} if arguments.exclude else {}
    resolver = SettingsResolver(parse_layer(flags, "the command line", _give_up), _give_up)
    paths = {os.path.realpath(shown): shown for shown in discover(arguments.paths, resolver)}
    files = WorkspaceFiles([os.getcwd()])
    project = Project(files)
    converted = changed = refused = failed = 0
    for shown in paths.values():
        try:
            old = read_source(shown)
            result = _migrated(files, project, os.path.abspath(shown), old)
            if result.converted and not arguments.diff:
                rewrite_source(shown, old, result.text)
        except (Unreadable, OSError) as failure:
            print(f"tile-lsp: {shown}: {getattr(failure, 'strerror', None) or failure}", file=sys.stderr)
            failed += 1
            continue
        if arguments.diff:
            sys.stdout.write(_diff(shown, old, result.text))
        for subject, place, reason in result.refused:
            print(f"{shown}:{place.line}:{place.column}: {subject} is not converted: {reason}", file=sys.stderr)
        converted += len(result.converted)
        changed += bool(result.converted)
        refused += len(result.refused)
    sys.stdout.flush()
    verb = "would convert" if arguments.diff else "converted"
    print(f"{verb} {counted(converted, 'kernel')} in {counted(changed, 'file')}; {refused} refused", file=sys.stderr)
    return 2 if failed else int(refused > 0)


def _give_up(reason: str) -> NoReturn:
    raise CannotRun(reason)


def _migrated(files: WorkspaceFiles, project: Project, path: str, text: str) -> Migration:
    if not any(each in text for each in _SIGNS):
        return Migration(text)
    files.buffers = {path: text}
    project.refresh()
    module = project.module(path)
    assert module is not None
    return migrate_file(project, module)


def _diff(path: str, old: str, new: str) -> str:
    # `splitlines` would also split at a form feed.
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", each) for each in (old, new))
    lines = difflib.unified_diff(before, after, path, path)
    return "".join(each if each.endswith("\n") else f"{each}\n\\ No newline at end of file\n" for each in lines)
