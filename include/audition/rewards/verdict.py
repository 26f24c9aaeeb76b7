"""Whether a trained reward model is recommended, and the words for it."""

from collections.abc import Sequence

from audition.judges.intervals import CHANCE
from audition.rewards.examples import Example, pair_up_thumbs, pairs_in, split_by_chat
from audition.schemas.digits import beside
from audition.schemas.rewards import RewardEvaluation, TrainingOutcome
from audition.settings.rewards import RewardTraining

_FEWEST_UNSEEN_CHATS = 5  # with four, even a lead in each is chance one time in 16
_NOTHING = "Nothing is recommended."


def shortfall(examples: Sequence[Example], options: RewardTraining) -> str | None:
    """Why no model could be recommended from these, if that is so. It needs no model."""
    examples = pair_up_thumbs(examples)
    pairs = pairs_in(examples)
    if len(pairs) < options.min_pairs:
        thumbs = " Thumbs are trained on, but only pairs can show a gain."
        return (
            f"Too few pairs: {len(pairs):,}, and reward_training.min_pairs is "
            f"{options.min_pairs:,}.{thumbs if len(pairs) < len(examples) else ''} {_NOTHING}"
        )
    unseen = {pair.chat_id for pair in split_by_chat(examples, options.seed)[1]}
    if len(unseen) < _FEWEST_UNSEEN_CHATS:
        return (
            f"Too few chats: {len(unseen)} of {len({pair.chat_id for pair in pairs}):,} can be "
            f"held out, and showing a gain takes {_FEWEST_UNSEEN_CHATS}. {_NOTHING}"
        )
    return None


def verdict(found: RewardEvaluation) -> tuple[TrainingOutcome, str]:
    trained = found.trained
    figures = (
        f"On {found.pairs:,} pairs of unseen chats, the trained model's accuracy is "
        f"{trained.accuracy:.2f} ({trained.low:.2f} to {trained.high:.2f}), the base's "
        f"{found.base.accuracy:.2f}, and the longer reply's {found.longer_wins.accuracy:.2f}."
    )
    if found.p_value > CHANCE:
        why = "That shows no gain over the better of the base and a coin"
        p_value = beside(found.p_value, CHANCE)
        return TrainingOutcome.NO_GAIN, f"{figures} {why} (p = {p_value}). {_NOTHING}"
    advice = "That is a gain, so it is worth trying in the arena."
    if found.trained.accuracy <= found.longer_wins.accuracy:
        advice += " It may have learnt no more than to prefer long replies."
    return TrainingOutcome.GAIN, f"{figures} {advice}"
