"""Logs go to stderr: readable on a terminal, one JSON object a line anywhere else.

They hold ids, and never an address, a message's text or a secret. An exception's message and a library's
log line may quote any of those, so they are told by their type and their place in the code alone.
"""

import logging
import sys
import threading
import traceback
from pathlib import PurePath

import structlog
from structlog.typing import EventDict, WrappedLogger

log = structlog.get_logger()

MAX_CAUSES = 8
MAX_FRAMES = 30


def configure_logs() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            _outline_error,
            structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryHandler()], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("crashed", exc_info=error)
    sys.unraisablehook = lambda report: log.error("error_ignored", exc_info=report.exc_value)
    threading.excepthook = lambda report: log.error("thread_failed", exc_info=report.exc_value)


class _LibraryHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Uvicorn keeps what varies in the arguments. Others, asyncio among them, write it into the message.
        said = {"message": str(record.msg).strip()} if record.name.startswith("uvicorn") else {}
        write = log.error if record.levelno >= logging.ERROR else log.warning
        place = _place(record.pathname, record.lineno, record.funcName)
        write("library_logged", logger=record.name, at=place, exc_info=record.exc_info and record.exc_info[1], **said)


def _outline_error(_: WrappedLogger, __: str, event: EventDict) -> EventDict:
    given = event.pop("exc_info", None)
    error = sys.exception() if given is True else given
    causes: list[dict[str, object]] = []
    while isinstance(error, BaseException) and len(causes) < MAX_CAUSES:
        causes.append(_outline(error))
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    return {**event, "error": causes} if causes else event


def _outline(error: BaseException) -> dict[str, object]:
    frames = list(traceback.walk_tb(error.__traceback__))[-MAX_FRAMES:]
    return {
        "type": f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins."),
        **{name: code for name in ("errno", "sqlstate", "extendedresult") if (code := getattr(error, name, None))},
        "frames": [_place(frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames],
    }


def _place(file: str, line: int, function: str) -> str:
    return f"{'/'.join(PurePath(file).parts[-2:])}:{line} in {function}"
