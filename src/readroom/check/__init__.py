"""Find what breaks in a server's Resources, and in which client: rules(collect(server))."""

from readroom.check.collect import collect
from readroom.check.explain import rules_page
from readroom.check.prediction import Arrival, Prediction, natively
from readroom.check.report import Finding, Report, judge
from readroom.check.secrets import Secrets
from readroom.client.address import Address
from readroom.client.transport import Unreachable

__all__ = ["Arrival", "Finding", "Prediction", "Report", "check", "natively", "rules_page"]


def check(address: Address, timeout: float | None = None) -> Report:
    """Raises `Unreachable` if the server cannot be started or reached. No tool is ever called."""
    secrets = Secrets.of(address)
    try:
        return judge(collect(address, timeout), secrets)
    except Unreachable as error:
        raise Unreachable(secrets.hide(str(error))) from None
