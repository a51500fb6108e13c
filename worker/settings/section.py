"""What every group of settings shares: unknown keys are refused, and a secret can come from a file."""

import difflib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, SecretStr, model_validator

from worker.errors import UsageError


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if given is None:  # A heading with nothing under it.
            return {}
        if isinstance(given, dict):
            known = list(cls.model_fields)
            if unknown := [str(key) for key in given if key not in known]:
                raise ValueError("; ".join(f"unknown key {key!r} ({suggest(key, known)})" for key in unknown))
        return given

    def secret(self, name: str) -> str | None:
        """A secret given in place or in `<name>_file`. The file is read anew, since secrets are rotated."""
        path: Path | None = getattr(self, f"{name}_file")
        if path is None:
            value: SecretStr | None = getattr(self, name)
            return value.get_secret_value() if value else None
        try:
            return path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise UsageError(f"{name}_file: cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UsageError(f"{name}_file: {path} is not UTF-8 text") from None

    def _has_secret(self, name: str) -> bool:
        if getattr(self, name) and getattr(self, f"{name}_file"):
            raise ValueError(f"give {name} or {name}_file, not both")
        return bool(self.secret(name))


def suggest(name: str, known: list[str]) -> str:
    """The end of a message about a name that is not one of the known."""
    if nearest := difflib.get_close_matches(name.lower(), known, n=1):
        return f"did you mean {nearest[0]!r}?"
    return f"known: {', '.join(known)}"
