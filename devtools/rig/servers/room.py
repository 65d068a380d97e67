"""A Room with a template whose instances are in no list."""

from readroom import Room

room = Room("forecasts")


@room.resource("forecast://{city}")
def forecast(city: str) -> str:
    return f"Sleet in {city.upper()}"


room.run()
