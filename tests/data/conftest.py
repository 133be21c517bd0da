import pytest

from clusterable.data.read import read


@pytest.fixture
def read_text(tmp_path):
    """Read text or bytes from a file without an extension, so that the format is detected."""

    def read_content(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return read_content
