import pytest

from tests.specs.test_creating import catalog, new
from tests.support.spec_files import AKS, AWS, AZURE, pool


@pytest.mark.parametrize(
    ("at", "other", "in_error"),
    [
        (AZURE, new("GPU", name="b"), ["web", "b"]),
        (AZURE, pool("cloudName: GPU", name="b", at=AZURE), ["web"]),
        (AZURE, pool(name="gpu", at=AZURE), ["web", "gpu"]),
        (AKS, pool("rollout: {temporaryName: gpu}", name="b", at=AKS), ["web"]),
        (AKS, new("gpu", "cloudName: b1a2b3c", name="b", at=AKS), []),
        (AWS, new("GPU", name="b", at=AWS), []),
        (AWS, new("gpu", name="b"), []),
    ],
    ids=["both new", "cloudName", "pool's name", "temporaryName", "replaced", "case", "elsewhere"],
)
def test_two_specs_cannot_claim_one_name_and_one_that_names_its_group_is_not_stopped(at, other, in_error):
    problems = catalog(new("gpu", at=at), other).problems
    assert [problem.pool for problem in problems] == in_error
    assert all("claims that name too" in problem.message for problem in problems)
