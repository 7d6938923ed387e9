"""The one place where a user's bytes become text."""

from hookecho.core.support.errors import HookechoError


def decode(content: bytes) -> str:
    """Return the text of a UTF-8 file, without its byte-order mark. Refuse any other encoding."""
    fix = "save it again as UTF-8 text (in Excel, as 'CSV UTF-8')"
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise HookechoError(f"line {line}: is not UTF-8 text; {fix}") from error
    if "\0" in text:
        raise HookechoError(f"is not UTF-8 text; {fix}")
    return text
