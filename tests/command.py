"""Runs `makoflow` in this process."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from unittest.mock import patch

import pytest
import typer

from makoflow import cli


@cache
def _command():
    """Typer would rebuild every subcommand for each call."""
    return typer.main.get_command(cli.app)


def makoflow(*arguments):
    """The exit code, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(cli, "app", _command()),
        patch.object(sys, "argv", ["makoflow", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        cli.main()
    return stopped.value.code or 0, out.getvalue(), err.getvalue()
