import pytest

from hedgerow.errors import InputError
from hedgerow.formats.files import check_writable, replacing


def test_a_file_changes_only_when_the_write_succeeds(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    with pytest.raises(KeyError), replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyError
    assert path.read_text() == "old"
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_unwritable_places_are_refused_early(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        check_writable(tmp_path / "absent" / "out.nc")
    with pytest.raises(InputError, match="folder"):
        check_writable(tmp_path)
    check_writable(tmp_path / "out.nc")
    assert not list(tmp_path.iterdir())
