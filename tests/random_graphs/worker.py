"""A process for TensorFlow to abort or hang in."""

import multiprocessing
import os
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any
from unittest import mock

SPAWN = multiprocessing.get_context("spawn")
# In seconds, loading TensorFlow included.
PATIENCE = 120


class Failure(Exception):
    """The call raised an error, aborted, or gave no answer."""


def serve(connection: Connection) -> None:
    # The converter and the kernels that refuse a graph say so at length.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    while True:
        function, arguments = connection.recv()
        try:
            connection.send(function(*arguments))
        except Exception as error:
            connection.send(Failure(f"{type(error).__name__}: {str(error)[:600]}"))


class Worker:
    """Starts when it is first called, and again after it has died."""

    def __init__(self, **environment: str) -> None:
        self.environment = environment
        self.process: BaseProcess | None = None

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.process = None

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        if not self.process:
            self.connection, theirs = SPAWN.Pipe()
            self.process = SPAWN.Process(target=serve, args=[theirs], daemon=True)
            with theirs, mock.patch.dict(os.environ, self.environment):
                self.process.start()
        try:
            self.connection.send((function, arguments))
            if not self.connection.poll(PATIENCE):
                raise TimeoutError
            answer = self.connection.recv()
        except (EOFError, OSError) as error:
            self.close()
            raise Failure("hangs" if isinstance(error, TimeoutError) else "aborts") from error
        if isinstance(answer, Failure):
            raise answer
        return answer
