"""The report, live traffic, the leaderboard, competitions and trainings, in a real browser."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from audition.arena.results.files import read_document
from audition.arena.results.recount import recount
from audition.gateway.console.contest.competitions import deadlines
from audition.registry import duplicates, submissions, trainings
from audition.registry.tables import now
from audition.schemas.chat import ChatRequest, Turn
from audition.schemas.competition import CompetitionInfo
from audition.schemas.record import ModelFacts
from audition.schemas.rewards import Accuracy, RewardEvaluation, RewardReport
from audition.schemas.training import Collected, StepsDone, TrainingStatus
from tests.support.arena import ArenaBuilder
from tests.support.browser import sign_in
from tests.support.competing import CompetingArena
from tests.support.live import add_live_users

pytestmark = pytest.mark.xdist_group("chromium")

MARKUP = """A "'><img src=x onerror=alert(1)>&amp; é?#%"""  # with no slash, it can be any name
PHONE = {"viewport": {"width": 360, "height": 700}}


@pytest.fixture
def as_admin(gateway, open_page):
    gateway.key("root", "admin")
    return lambda path: open_page(path, "root", **PHONE)


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def shows(page, selector, *texts):
    """As text, and with no need to scroll a phone sideways."""
    for text in texts:
        expect(page.locator(selector).first).to_contain_text(text)
    assert page.locator("img[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def download(page, name):
    with page.expect_download() as started:
        click(page, name, "link")
    return started.value.path()


def audited(gateway):
    entries = gateway.call("root", "GET", "/api/v1/audit", 200).json()["items"]
    return {(each["action"], each["reason"]) for each in entries if each["actor"] == "root"}


def test_whoever_may_read_the_report_starts_there(visit):
    for name, role, first in (("ada", "developer", "/console/report"), ("bo", "voter", "/console")):
        assert visit(name, role).call("GET", "/start", 303).headers["Location"] == first


def test_the_report_says_what_to_do_and_then_what_to_ship(gateway, new_page):
    page, arena = new_page(**PHONE), ArenaBuilder(gateway.state.registry)
    page.goto(gateway.url)
    sign_in(page, gateway.key("root", "admin"))
    shows(page, "#next-step", "Start with a baseline")
    base = arena.admit("model", baseline=True)
    page.reload()
    shows(page, "#next-step", "Submit a challenger")
    good = arena.admit("model", model_name=MARKUP, generation_params={"temperature": 0.7})
    page.reload()
    shows(page, "#next-step", "There are no votes")
    click(page, "Send live traffic", "link")
    shows(page, "#live", "No user has come yet", f"{gateway.url}/v1")

    chat = ChatRequest(chat_history=[Turn(sender="User", message=MARKUP)])
    arena.battle(good, base, "left", 30, texts=(MARKUP, "No."), chat=chat)
    add_live_users(arena, (base, good), 400, (2, 20))
    page.reload()
    shows(page, "tbody tr:last-child", good, "temperature 0.7", "200 answered", "better")
    shows(page, ".intervals", "Conversation length", "20.00 against 2.00", "+18.00")
    click(page, "Report", "link")
    summary = gateway.call("root", "GET", "/api/v1/report", 200).json()["summary"]
    assert summary.startswith(f"Ship {good}")
    shows(page, "#decision", summary.replace(good, MARKUP))
    expect(page.locator("#next-step")).to_have_count(0)
    page.get_by_text("Battles won and lost").click()
    shows(page, ".contestant h2", MARKUP)
    shows(page, ".transcript", MARKUP, "No.")
    saved = download(page, "Download as one page").read_text()
    assert f"<h1>{summary}</h1>" in saved
    assert "/console" not in saved
    arena.admit("namesake", model_name=MARKUP.upper())
    page.reload()
    shows(page, "#decision", f"Ship {good}")


def test_the_switch_reorders_the_leaderboard_without_style(gateway, open_page):
    arena = CompetingArena(gateway.state.registry)
    base = arena.blend({arena.admit(name): 1 for name in "xy"}, baseline=True)
    arena.open(min_battles=1)
    terse, wordy = (
        arena.enter("model", owner="ada", generation_params={"max_output_tokens": tokens})
        for tokens in (10, 60)
    )
    arena.battle(terse, base, "tie", 4)
    long, short = "A word or two. " * 20, "A word."
    # The longer reply nearly always wins, and between equals the terse model does.
    for winner, loser, said, times in (
        (wordy, terse, long, 30),
        (terse, wordy, long, 4),
        (terse, wordy, short, 12),
        (wordy, terse, short, 2),
    ):
        arena.battle(winner, loser, "left", times, texts=(said, short))
        arena.battle(loser, winner, "right", times, texts=(short, said))
    arena.board()
    page = open_page("", **PHONE)
    for switch, order in (("Without style", [terse, wordy]), ("As voted", [wordy, terse])):
        page.get_by_label("Rating", exact=True).get_by_text(switch).click()
        expect(page.locator("tbody .model")).to_contain_text([*order, "baseline"])
        expect(page.locator("tbody .rank")).to_contain_text(["1", "2"])
    shows(page, "tbody .model", "max_output_tokens 60")
    shows(page, ".terms", "Safe replies", "Propriety", "Several submissions")
    expect(page.locator("tbody .tag")).to_have_text(["baseline", "blend"])
    assert "max_output_tokens 60" not in open_page("", "rival").content()


def test_a_competition_from_its_form_to_a_recount(gateway, as_admin, open_page):
    page, arena = as_admin("/competitions"), CompetingArena(gateway.state.registry)
    ends = now() + timedelta(days=3, hours=5, minutes=30)
    typed = {"Name": MARKUP, "Votes close": f"{ends:%d %B %Y %H:%M}", "Largest model": "1.5B"}
    typed |= {"Battles for a rank": "4", "Reason": "It is spring", "Licences": "mitt"}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")
    shows(page, "[aria-invalid] + small", "Did you mean mit?")
    page.get_by_label("Licences").fill("MIT")
    click(page, "Review the rules")
    click(page, "Change the rules")
    expect(page.get_by_label("Name", exact=True)).to_have_value(MARKUP)
    click(page, "Review the rules")
    shows(page, "main", f"Open {MARKUP}?", "1,500,000,000 parameters")
    assert gateway.state.competitions.listed() == []
    click(page, "Open the competition")
    shows(page, "#time-left", "Votes close in", "3 days 5 hours")

    best, weak = arena.enter("best", model_name=MARKUP), arena.enter("weak", owner="eve")
    copy = arena.enter("copy", owner="eve")
    with arena.registry.write() as session:
        for id_ in (best, copy):
            duplicates.note_built(session, submissions.get(session, id_), ["the same weights"])
    for other in (weak, copy):
        arena.battle(best, other, "left", 6)
    gateway.key("vera", "voter")
    voter = open_page(page.url.partition("/console")[2], "vera", **PHONE)
    shows(voter, "main", MARKUP, "3 days 5 hours", "mit")
    expect(voter.locator("#duplicates, #close")).to_have_count(0)

    page.reload()
    click(page, "Disqualify…", "link")
    page.get_by_label("Or an entrant").fill("eve")
    page.get_by_label("Reason").fill(MARKUP)
    click(page, "Disqualify")
    shows(page, "main", "Name either a submission or an entrant.")
    page.get_by_label("Or an entrant").fill("")
    click(page, "Disqualify")
    shows(page, "tbody", copy, MARKUP)
    page.get_by_label("Or an entrant").fill("eve")
    page.get_by_label("Reason").fill("A mistake")
    click(page, "Disqualify")
    click(page, "Reinstate eve")
    expect(page.locator("tbody tr")).to_have_count(1)

    click(page, "Competitions", "link")
    click(page, "Close it")
    click(page, "Yes, close it")
    shows(page, "#results", "Results")
    voter.reload()
    rows = voter.locator("#results tbody tr")
    expect(rows).to_contain_text([MARKUP, weak, "No rank: disqualified"])
    shows(voter, "#results", best)
    counted = recount(read_document(download(voter, "Download the result")))
    assert (counted.matches, counted.votes) == (True, 12)
    shows(voter, "#digest", counted.sha256)
    assert audited(gateway) >= {
        ("competition.open", "It is spring"),
        ("submission.disqualify", MARKUP),
        ("entrant.reinstate", None),
        ("competition.close", None),
    }


@pytest.mark.parametrize(
    ("seconds", "left"),
    [
        (-1, []),
        (59, ["under a minute"]),
        (3599, ["59 minutes"]),
        (3660, ["1 hour 1 minute"]),
        (2 * 86_400 + 3599, ["2 days"]),
    ],
)
def test_the_time_left_is_rounded_down(seconds, left):
    at = now()
    end = at + timedelta(seconds=seconds)
    info = CompetitionInfo(name="A", votes_close=end, phase="open", opened_at=at, closed_at=None)
    assert [each.left for each in deadlines(info, at)] == left
    assert deadlines(info.model_copy(update={"closed_at": at}), at) == []


def end_with_a_gain(session, training):
    trained, base, longer = (
        Accuracy(accuracy=share, low=share - 0.1, high=share + 0.1) for share in (0.8, 0.5, 0.55)
    )
    counts = {"pairs": 120, "chats": 90}
    training.report = RewardReport(
        **counts,
        outcome="gain",
        recommended=True,
        summary="That is a gain.",
        base=training.base_repo,
        base_revision="r",
        thumbs=0,
        evaluation=RewardEvaluation(
            **counts, trained=trained, base=base, longer_wins=longer, p_value=0.001
        ),
    )
    training.model = ModelFacts(revision="r", architecture="a", parameters=1, bytes=1)
    trainings.end(session, training, TrainingStatus.RECOMMENDED, training.report.summary)


def test_a_training_is_followed_to_its_verdict_and_entered(gateway, as_admin):
    page, registry = as_admin("/admin/trainings"), gateway.state.registry
    shows(page, "#trainings", "Nothing has been trained yet.")
    page.get_by_label("Start from").fill(MARKUP)
    page.get_by_label("Reason").fill("New votes")
    click(page, "Start training")
    shows(page, "main", "The base is not valid")
    page.get_by_label("Start from").fill("")
    click(page, "Start training")
    shows(page, "#summary", "Training 1 running", "From tiny/reward")

    with registry.write() as session:
        trainings.get(session, 1).collected = Collected(
            votes=120, thumbs=0, chats=90, voters=9, left_out=0
        )
        for line in (MARKUP, str(StepsDone(30, 120, 45))):
            trainings.note(session, 1, line)
    expect(page.get_by_role("progressbar")).to_have_js_property("position", 0.25)
    shows(page, "#outcome", "about 45", "120 votes")
    with registry.write() as session:
        end_with_a_gain(session, trainings.get(session, 1))
    shows(page, "#outcome", "That is a gain.", "0.800 (0.700 to 0.900)", "trained:1")
    shows(page, "#log", "is now recommended")
    assert page.locator("#log").inner_text().count(MARKUP) == 1

    click(page, "Enter the best model with it")
    shows(page, "main", "No admitted model draws several samples")
    ArenaBuilder(registry).admit("best")
    click(page, "Enter the best model with it")
    expect(page).to_have_url(f"{gateway.url}/console/submissions/a-best_v2")
    page.goto(f"{gateway.url}/console/admin/trainings")
    shows(page, "tbody", "recommended", "entered as a-best_v2", "0.800")
    click(page, "Training 1", "link")
    click(page, "Delete the model")
    click(page, "Yes, delete the model")
    shows(page, "main", "trained:1 is the reward model of a-best_v2")
    assert audited(gateway) == {("training.start", "New votes"), ("training.enter", None)}
