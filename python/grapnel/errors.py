"""What the package raises, and what it warns of."""

import warnings


class Error(Exception):
    """A failure, in the program's words. `status` is 1 for failed work, 2 for wrong arguments and 3
    for an undecided `verify=True`."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class GrapnelWarning(UserWarning):
    """A warning of the program's, such as a memory limit that was not met."""


class NotRewrittenWarning(GrapnelWarning):
    """A function, a dataset or a training step runs as it would without grapnel."""


def warn_not_rewritten(subject: str, reason: str) -> None:
    warnings.warn(f"{subject} runs unchanged: {reason}", NotRewrittenWarning, stacklevel=3)
