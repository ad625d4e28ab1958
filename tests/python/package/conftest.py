"""These tests run through .ci/quick/python. Only one file needs PyTorch, so the others can run without it."""

import pytest
from dtypebuf import _pieces


@pytest.fixture(params=["whole", "cut"])
def any_pieces(request, monkeypatch):
    """Runs a test as it stands, and with calls cut as those on huge arrays are."""
    if request.param == "cut":
        monkeypatch.setattr(_pieces, "DIRECT_PIECE", 301)
        monkeypatch.setattr(_pieces, "COPIED_PIECE", 70)
        monkeypatch.setattr("dtypebuf._cast.short_cast", lambda *_: None)
