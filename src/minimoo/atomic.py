"""Writing an output file so that a failure leaves its previous content intact."""

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace the file at `path` with `content`, or raise `OSError` and leave it unchanged.

    Text is written as UTF-8. A symbolic link is followed, and the file keeps its permissions.
    """
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # a pipe or a device must not be renamed over
        path.write_bytes(data)
        return
    target = path.resolve()
    temporary = target.with_name(f".minimoo-{secrets.token_hex(8)}")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(
            f"Cannot write {str(path)!r}: {error.strerror}. Any previous file is unchanged. "
            "Free disk space, or name a file in another directory."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)
