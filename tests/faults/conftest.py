import pytest

from tests.cluster.pipeline import Pipeline


@pytest.fixture
def pipeline(real_cluster, small_model_file):
    return Pipeline(real_cluster.bootstrap, small_model_file)
