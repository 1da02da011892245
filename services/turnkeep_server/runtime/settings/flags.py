"""Reads a program's settings from flags and `TURNKEEP_*` variables. The flag wins."""

from typing import TypeVar

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from turnkeep_server.runtime.errors import StartupError

Kind = TypeVar("Kind", bound=BaseSettings)


def flags_and_variables(program: str) -> SettingsConfigDict:
    return SettingsConfigDict(
        env_prefix="TURNKEEP_",
        env_ignore_empty=True,
        cli_prog_name=program,
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
        cli_exit_on_error=False,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
    )


def read_flags(kind: type[Kind], arguments: list[str]) -> Kind:
    try:
        return kind(_cli_parse_args=arguments)
    except ValidationError as error:
        # Not the error's own text, which repeats the value.
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        where = name if name == "service" else f"--{name.replace('_', '-')} (TURNKEEP_{name.upper()})"
        raise StartupError(f"{where}: {problem['msg']}.") from None
    except SettingsError as error:
        raise StartupError(f"{_without_values(str(error))}. See --help.") from None


def _without_values(complaint: str) -> str:
    # The value after a mistyped flag may be a secret.
    head, marker, words = complaint.removeprefix("error parsing CLI: ").partition("unrecognized arguments:")
    flags = [word.partition("=")[0] for word in words.split() if word.startswith("--")]
    return " ".join([head + marker, *flags]).rstrip(":")
