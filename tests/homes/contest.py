"""What a home holds beyond plain models and their votes, all made through a gateway."""

from audition import ChatRequest, Client, Turn
from audition.schemas.keys import KeyRequest
from audition.schemas.standing import Winner
from tests.support.arena import ArenaBuilder
from tests.support.driven_gateway import DrivenAirflow
from tests.support.driver import QUICK
from tests.support.endpoint import KEY, EndpointStandIn
from tests.support.gateway import Gateway
from tests.support.receiver import ReceiverStandIn
from tests.support.servers import eventually
from tests.support.trainings import cast_votes

_CHAT = ChatRequest(chat_history=[Turn(sender="User", message="Grüß dich!\n雪")])


def run_contest(driver, models):
    """`models` are two admitted ones. Returns the keys that it made, by name."""
    with (
        EndpointStandIn() as endpoint,
        ReceiverStandIn() as receiver,
        Gateway(driver.platform.settings, DrivenAirflow(driver)) as gateway,
    ):
        root = Client(gateway.url, gateway.key("root", "admin"))
        root.set_webhook(receiver.url)
        wanted = [
            KeyRequest(name="shop", role="backend"),
            KeyRequest(name="Zoë", expires="2090-01-01"),
        ]
        shop, zoe = root.create_keys(wanted, links=True, reason="the first people")
        _admit(root, "tiny/lora")
        _admit(root, endpoint=endpoint.block | {"key": KEY}, baseline=True)
        _admit(root, blend=dict(zip(models, (3, 1), strict=True)))
        _serve_users(gateway, root, shop.key)
        cast_votes(gateway.state.registry, 40, sides=models)
        root.wait_for_training(root.train_reward().training_id)
        _compete(gateway, root, Client(gateway.url, zoe.key))
        eventually(
            lambda: all(each.status == "delivered" for each in root.webhook_deliveries().items)
        )
        return {"root": gateway.key("root"), "shop": shop.key, "Zoë": zoe.key}


def _admit(client, repo=None, **fields):
    record = client.wait(client.submit(repo, **fields, **(QUICK if repo else {})).submission_id)
    assert record.admitted, record.reason
    return record.submission_id


def _serve_users(gateway, root, key):
    shop, headers = Client(gateway.url, key), {"Authorization": f"Bearer {key}"}
    for user in ("stays", "is erased", "is excluded"):
        asked = {"model": "arena", "user": user, "messages": [{"role": "user", "content": "Hi"}]}
        gateway.call(None, "POST", "/v1/chat/completions", 200, headers, json=asked)
        shop.vote(shop.battle(_CHAT, share=True, user=user).battle_id, Winner.LEFT, user=user)
    shop.set_sharing(True, user="stays")
    shop.erase_user("is erased")
    root.exclude_voter(shop.find_user("is excluded").name, reason="a bot")
    ArenaBuilder(gateway.state.registry).score(lambda _: True)
    root.rule_on_flag(root.flags().items[0].reply_id, unsafe=False)


def _compete(gateway, root, entrant):
    root.open_competition({"name": "Spring", "min_battles": 2, "entries_per_day": 5})
    first, second, cheat = (_admit(entrant, "tiny/llama", top_k=k) for k in (7, 8, 9))
    arena = ArenaBuilder(gateway.state.registry)
    for winner, times in (("left", 5), ("right", 2), ("tie", 1)):
        arena.battle(first, second, winner, times)
    root.disqualify(cheat, reason="a copy")
    arena.score()
    root.close_competition("Spring")
