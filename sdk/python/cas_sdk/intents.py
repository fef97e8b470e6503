"""Proposals for the intent role. Needs `roles = ["intent"]`."""

from wit_world.exports.intent import Outline, Proposal, RunOptions, Target

__all__ = ["Outline", "Proposal", "RunOptions", "Target", "proposal"]


def proposal(action: str, outline: Outline | None = None) -> Proposal:
    """Propose an action on the selected tab. Set the result's other fields to say more."""
    return Proposal(
        action,
        Target(required=[], hints=[], kind=None),
        outline,
        tentative=False,
        others=[],
        sources=[],
        all=False,
        about_selected=False,
        run=RunOptions(arguments=None, input=None, network=False),
    )
