"""Verify bearer tokens: the static token, or a JWT that the issuer signed for this audience."""

import asyncio
import hmac
import time
from urllib.parse import urlsplit

import httpx2
import jwt
from mcp.server.auth.provider import AccessToken

from readroom.core import log
from readroom.server.http.settings import Settings, is_secure

_RSA_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_ALGORITHMS = (*_RSA_ALGORITHMS, "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 30
_KEYS_SECONDS = 600
# Made-up key ids must not turn into a flood of requests to the issuer.
_REFETCH_SECONDS = 5


class TokenVerifier:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = -float("inf")
        self._fetching = asyncio.Lock()

    async def verify_token(self, token: str) -> AccessToken | None:
        settings = self._settings
        if settings.token and hmac.compare_digest(token.encode(), settings.token.encode()):
            return AccessToken(token=token, client_id="the static token", scopes=[*settings.scopes])
        try:
            return await self._verify_jwt(token) if settings.issuer else None
        except (jwt.PyJWTError, TypeError, ValueError):
            return None

    async def _verify_jwt(self, token: str) -> AccessToken | None:
        header = jwt.get_unverified_header(token)
        if header.get("alg") not in _ALGORITHMS:
            return None
        for key in await self._signing_keys(header.get("kid")):
            try:
                claims = jwt.decode(
                    token,
                    jwt.Key.load(key.key, header["alg"]),
                    [header["alg"]],
                    audience=self._settings.audience,
                    issuer=self._settings.issuer,
                    leeway=_CLOCK_SKEW_SECONDS,
                    options={"require": ["exp", "iss", "aud", "sub"]},
                )
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):
                continue
            scopes = claims.get("scope") or claims.get("scp") or []
            return AccessToken(
                token=token,
                client_id=str(claims.get("client_id") or claims.get("azp") or ""),
                scopes=scopes.split() if isinstance(scopes, str) else scopes,
                subject=claims["sub"],
                claims=claims,
            )
        return None

    async def _signing_keys(self, key_id: object) -> list[jwt.PyJWK]:
        """Return the issuer's signing keys with this id, refetching them if missing or stale."""

        def matching() -> list[jwt.PyJWK]:
            return [key for key in self._keys if key_id in (None, key.key_id)]

        if not matching() or time.monotonic() - self._fetched_at > _KEYS_SECONDS:
            async with self._fetching:
                if time.monotonic() - self._fetched_at > _REFETCH_SECONDS:
                    await self._fetch_keys()
                    self._fetched_at = time.monotonic()
        return matching()

    async def _fetch_keys(self) -> None:
        issuer = str(self._settings.issuer)
        try:
            async with httpx2.AsyncClient(timeout=5) as client:
                for url in _metadata_urls(issuer):
                    # Some sites answer every unknown path with their front page.
                    response = await client.get(url)
                    if response.is_success and response.content.lstrip().startswith(b"{"):
                        break
                metadata = response.raise_for_status().json()
                if metadata["issuer"] != issuer or not is_secure(metadata["jwks_uri"]):
                    named = metadata["issuer"]
                    raise ValueError(f"its metadata is for {named}, or is not on https")
                keys = (await client.get(metadata["jwks_uri"])).raise_for_status().json()
            self._keys = jwt.PyJWKSet.from_dict(keys).keys
        except (httpx2.HTTPError, jwt.PyJWTError, ValueError, KeyError, TypeError) as error:
            log.warn(f"cannot get the keys of {issuer}: {error!r}. Check --issuer.")


def _metadata_urls(issuer: str) -> list[str]:
    parts = urlsplit(issuer)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    return [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]
