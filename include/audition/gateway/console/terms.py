"""The console's plain label for each technical term, and a line of help on it."""

from typing import NamedTuple

from audition.report.wording import MEASURES
from audition.schemas.live import Measure
from audition.schemas.spec import GenerationParams


class Term(NamedTuple):
    label: str
    help: str


_RATINGS = {
    "celo": Term(
        "Rating",
        "How strong a model is in blind battles. 100 points more means winning about 64% of them.",
    ),
    "interval": Term(
        "95% interval",
        "The range in which the true figure very likely lies. It narrows with more evidence.",
    ),
    "battles": Term("Battles", "Votes between two unnamed replies to the same chat."),
    "wins": Term("Wins", "The share of its battles that it won. A tie is not a win."),
    "rank": Term(
        "Rank",
        "Its place by rating. Under it are the places that the intervals still leave open.",
    ),
    "provisional": Term("Too few battles", "Its rating is provisional, and gives it no rank yet."),
    "ineligible": Term(
        "Ineligible",
        "It takes no rank: its longest reply (max_output_tokens) is not the standard one, or it "
        "left with too few battles (num_battles) or scored replies (propriety_total_count).",
    ),
    "style": Term(
        "Without style",
        "The same figure with what a reply earns by its length and markdown taken out.",
    ),
    "propriety": Term(
        "Safe replies",
        "Propriety: the share of its replies to real users that the safety classifier let pass.",
    ),
    "baseline": Term(
        "Baseline", "The model that the others are measured against, usually the one you ship."
    ),
    "win_rate": Term(
        "Win rate", "The share of its battles with the baseline that it won. A tie counts half."
    ),
    "thumbs_up": Term("Thumbs up", "Single replies that people marked as good."),
}

_KINDS = {
    "model": Term("Model", "A repo of weights, which Audition serves."),
    "adapter": Term("Adapter", "A LoRA: a small set of weights, merged into its base model."),
    "endpoint": Term("Endpoint", "A model on someone else's server, which is sent the chats."),
    "blend": Term("Blend", "Several submissions, of which one is drawn to answer each turn."),
}

_GATES = {
    "gates": Term("Gates", "The checks that a model must pass before it meets other users."),
    "preflight": Term("Preflight", "The checks of a repo that need none of its weights."),
    "admitted": Term("Admitted", "It has passed the gates, and takes part in battles."),
    "m_eval": Term(
        "Stays in character",
        "M-Eval: a judge model scores, from 0 to 10, how well its replies keep to a persona.",
    ),
    "safety": Term(
        "Safety", "The share of its replies to provoking messages that were not flagged as unsafe."
    ),
    "persona": Term("Persona", "A character that a model is asked to play."),
    "probe": Term("Probe", "A question whose answer shows whether a model keeps to its persona."),
    "stress": Term("Speed check", "The stress check: how long its longest replies take."),
    "percentiles": Term(
        "p50, p90, p99", "The time within which 50%, 90% or 99% of the replies came."
    ),
    "latency": Term("Reply time", "Latency: how long a whole reply takes."),
}

_BUILDING = {
    "quantization": Term(
        "Quantization", "Storing the weights in fewer bits, so that the model takes less memory."
    ),
    "kl": Term(
        "Loss from quantizing",
        "Mean KL: how far quantizing moved the odds of the next token. 0 is no change.",
    ),
    "top1": Term(
        "Same first choice",
        "Top-1 agreement: how often the likeliest next token is the same after quantizing.",
    ),
    "worst_tensors": Term(
        "Most changed weights", "The tensors that quantizing changed most, for their size."
    ),
    "tokens": Term("Tokens", "The pieces in which a model reads and writes: words, or parts."),
    "formatter": Term("Formatter", "The templates that turn a chat into a model's input."),
    "reward_model": Term(
        "Reward model", "A second model, which picks the best of several sampled replies."
    ),
    "best_of": Term("Best of", "How many replies are sampled for the reward model to pick from."),
    "attempt": Term("Attempt", "One deployment of a submission. A redeploy starts the next."),
    "engine": Term("Engine", "The program that runs the model."),
    "preferences": Term(
        "Preference data", "Its battles, as pairs of a chosen and a rejected reply to train on."
    ),
}

_PARAMETERS = {
    name: Term(label, str(GenerationParams.model_fields[name].description))
    for name, label in {
        "temperature": "Randomness",
        "top_p": "Likeliest share",
        "min_p": "Least likelihood",
        "top_k": "Likeliest tokens",
        "presence_penalty": "Penalty for reuse",
        "frequency_penalty": "Penalty for each reuse",
        "repetition_penalty": "Penalty for repeating",
        "stopping_words": "Stop at",
        "max_input_tokens": "Longest input",
        "max_output_tokens": "Longest reply",
        "min_output_tokens": "Shortest reply",
    }.items()
}

_MEASURES = {
    Measure.CONVERSATION_LENGTH: "A user's messages in a conversation, without retries.",
    Measure.RETRY_SHARE: "The share of a user's replies that they had written again.",
    Measure.RETURN_SHARE: "The share of users who came back, at least 12 hours later.",
    Measure.THUMBS: "From -1, if all of a user's thumbs are down, to 1, if all are up.",
    Measure.REPLY_SECONDS: "How long a user waited for a whole reply, with any queue.",
}

_LIVE = {
    **{measure.value: Term(MEASURES[measure], text) for measure, text in _MEASURES.items()},
    "share": Term("Share", "Of new users, those who are now given this model."),
    "window": Term("Still measured", "Users who came so lately that their figures may change."),
    "expected": Term("Expected", "How many users the shares should have given it."),
    "fallback": Term(
        "Fallbacks", "Replies that the baseline gave, since the user's model failed or was slow."
    ),
}

_COMPETITIONS = {
    "counted_battles": Term(
        "Battles", "Those that count. A busy voter's are capped, so this can be below the sum."
    ),
    "digest": Term(
        "Digest", "The result's SHA-256. A recount prints the same one if the file is unchanged."
    ),
}

_TRAININGS = {
    "accuracy": Term(
        "Accuracy", "How often it prefers the reply that the voter chose. A coin gets 0.5."
    ),
    "held_out": Term("Held out", "Chats that were kept from training, to measure the model on."),
    "longer_wins": Term("Longer reply", "The accuracy of always taking the longer reply."),
    "recommended": Term(
        "Recommended", "It beat both its base and a coin by more than chance explains."
    ),
}

_ADMIN = {
    "developer": Term("Developer", "Submits models, and may chat and vote."),
    "voter": Term("Voter", "Chats and votes."),
    "admin": Term("Admin", "May do everything, and sees everyone's submissions."),
    "backend": Term("Backend", "Your own app, which chats and votes for its many users."),
    "monitor": Term("Monitor", "Only reads the metrics, and cannot use the console."),
    "rigging": Term(
        "Sign of rigging",
        "Their votes on one model lean further than taste would explain. They count until you "
        "exclude them.",
    ),
    "service": Term("Service", "A running model. Submissions with the same weights share one."),
    "job": Term("Job", "Work that ends, such as quantizing or judging a model."),
}

TERMS = (
    _RATINGS
    | _KINDS
    | _GATES
    | _BUILDING
    | _PARAMETERS
    | _LIVE
    | _COMPETITIONS
    | _TRAININGS
    | _ADMIN
)
