from audition.registry import submissions
from tests.support.sweeper import Sweeper


def test_it_learns_which_repos_are_public_once_the_hub_answers(driver, hub, zoo):
    def facts(forget=False):
        with driver.platform.registry.write() as session:
            rows = [submissions.get(session, run.submission_id) for run in runs]
            for row in rows if forget else ():
                row.model = row.model.model_copy(update={"private": None})
            return [row.model.private for row in rows]

    secret = hub.publish("tiny/secret", zoo / "second", token="hf_secret")
    runs = [driver.register(repo, "hf_secret") for repo in ("tiny/llama", secret)]
    assert all(driver.stage(run, "preflight") for run in runs)
    sweep = Sweeper(driver)
    sweep.live.update(run.run_id for run in runs)
    facts(forget=True)
    hub.repos["tiny/llama"].outage = 507
    assert (sweep(), facts()) == ([], [None, None])
    hub.repos["tiny/llama"].outage = None
    assert (len(sweep()), facts()) == (2, [False, True])
    assert sweep() == []
