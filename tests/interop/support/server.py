"""linerate's own server."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from support import linerate
from support.programs import ENVIRONMENT, PATIENCE_SECONDS, Words


class Server:
    """It serves within a `with` block, whose end deletes its data. On port 0, each start gives a new `address`."""

    def __init__(self, flags: str = "", listen: str = "127.0.0.1:0", launcher: Words = ()) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.data = self.folder / "data"
        self.process = None
        self.words = [*launcher, *linerate.words(f"serve --listen {listen} {flags} --data-dir", self.data)]

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        self.process = subprocess.Popen(self.words, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT, cwd=self.folder)
        first_line = self.process.stdout.readline()
        assert first_line, "the server did not start"
        self.address = first_line.split()[-1]

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait(PATIENCE_SECONDS) == 0

    def restart(self) -> None:
        try:
            self.stop()
        finally:
            self.kill()
            self.start()

    def kill(self) -> None:
        if self.process is None:
            return
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
