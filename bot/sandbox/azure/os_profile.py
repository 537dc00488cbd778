"""What Azure demands of a new scale set's osProfile."""

import re

from bot.sandbox.azure.arm import ArmError, Json

_KINDS_OF_CHARACTER = ("[a-z]", "[A-Z]", "[0-9]", r"[\W_]")


def take_password(profile: Json) -> str | None:
    """Checks the virtualMachineProfile. Its password is taken out, as no read returns it."""
    system = profile.get("osProfile", {})
    publisher = profile.get("storageProfile", {}).get("imageReference", {}).get("publisher", "")
    windows = "windowsConfiguration" in system or publisher.startswith("MicrosoftWindows")
    prefix, password = system.get("computerNamePrefix", ""), system.pop("adminPassword", None)
    longest = 9 if windows else 58
    if not re.fullmatch(f"[A-Za-z0-9-]{{1,{longest}}}", prefix) or (windows and prefix.isdecimal()):
        raise _invalid(f"A computer name prefix has 1 to {longest} characters, and isn't entirely numeric.")
    if password is None:
        if windows:
            raise _invalid("Required parameter 'adminPassword' is missing (null).")
        return None
    shortest, longest = (8, 123) if windows else (6, 72)
    if not (
        isinstance(password, str)
        and shortest <= len(password) <= longest
        and sum(bool(re.search(kind, password)) for kind in _KINDS_OF_CHARACTER) >= 3
    ):
        # Azure isn't known to quote the password. A policy's or a proxy's refusal could.
        raise _invalid(
            f"The supplied password {password} must be between {shortest}-{longest} characters long and "
            "must satisfy at least 3 of password complexity requirements."
        )
    return password


def _invalid(message: str) -> ArmError:
    return ArmError(400, "InvalidParameter", message)
