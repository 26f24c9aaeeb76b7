"""What the report takes for a gain, and for an opinion."""

from pydantic import Field

from audition.settings.group import Group


class Reporting(Group):
    """The report on which model to ship."""

    least_gain: float = Field(
        0.1,
        ge=0,
        le=1,
        description="The smallest gain on the baseline that is worth waiting for. 0.1 is a win "
        "rate of 55%.",
    )
    # Off even with few voters, since a contest's first voters look just like a small team.
    independent_votes: bool = Field(
        False,
        description="Count each vote as an opinion of its own. Use it where a few voters' taste "
        "decides.",
    )
