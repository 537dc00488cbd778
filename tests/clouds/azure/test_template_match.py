"""What Azure does to a body that it was sent is no difference from the template."""

import pytest

from bot.clouds.azure.template_match import differing_paths


@pytest.mark.parametrize(
    ("wanted", "live", "paths"),
    [
        ({"location": "West Europe", "Zones": [2, 1]}, {"location": "westeurope", "zones": ["1", "2"]}, []),
        ({"a": False, "b": {}, "c": [], "customData": "x", "maxPrice": -1}, {"maxPrice": -1.0}, []),
        ({"disks": [{"lun": 0}]}, {"disks": [{"lun": 1}, {"lun": 0, "caching": "None"}]}, []),
        ({"disks": [{"lun": 2}]}, {"disks": [{"lun": 0}]}, ["disks"]),
        (
            {"os": {"gb": 64, "spot": False, "new": "x"}},
            {"os": {"gb": 30, "spot": True}},
            ["os.gb", "os.spot", "os.new"],
        ),
    ],
)
def test_differences(wanted, live, paths):
    assert list(differing_paths(wanted, live)) == paths
