"""Who is calling the simulated GitHub: a token's owner, an App by its JWT, or the App's installation."""

import secrets
import time
from dataclasses import dataclass, field

from bot.sandbox.github_model import Json, Rejection


@dataclass
class SimulatedApp:
    id: str
    public_key: str
    installation: int = 42
    slug: str = "poolwarden"
    permissions: dict[str, str] = field(
        default_factory=lambda: dict.fromkeys(("contents", "pull_requests", "issues"), "write")
    )
    tokens: list[str] = field(default_factory=list)

    def verify(self, signed: str) -> None:
        import jwt

        try:
            claims = jwt.decode(
                signed, self.public_key, ["RS256"], options={"require": ["exp", "iat", "iss"]}
            )
        except jwt.InvalidTokenError:
            raise Rejection(401, "A JSON web token could not be decoded") from None
        if str(claims["iss"]) != self.id or claims["exp"] > time.time() + 600:
            raise Rejection(401, "The JSON web token's issuer or expiry is not valid")

    def grant(self, installation: int) -> Json:
        if installation != self.installation:
            raise Rejection(404, "Not Found")
        self.tokens.append(f"ghs_{secrets.token_hex(20)}")
        return {"token": self.tokens[-1], "permissions": self.permissions}
