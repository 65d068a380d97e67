"""Check a server's Resources for defects, and report which clients each defect affects."""

from readroom.check.collect import collect
from readroom.check.prediction import Prediction
from readroom.check.report import Finding, Report, build_report
from readroom.client.address import Address
from readroom.client.secrets import Secrets
from readroom.client.transport import Unreachable

__all__ = ["Finding", "Prediction", "Report", "check"]


def check(address: Address, timeout: float | None = None) -> Report:
    """Check a server without calling a tool. Raise `Unreachable` if it cannot be reached."""
    secrets = Secrets.of(address)
    try:
        return build_report(collect(address, timeout), secrets)
    except Unreachable as error:
        raise Unreachable(secrets.hide(str(error))) from None
