import shutil

import pytest


@pytest.fixture(scope="session")
def program(lacking):
    return lambda name: shutil.which(name) or lacking(f"needs {name} on the PATH; see docs/operations.md")
