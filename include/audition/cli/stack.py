"""Starting and stopping the embedded stack."""

from contextlib import suppress

from audition.cli import options
from audition.cli.output import say, show_fields, show_json
from audition.errors import InputError, describe
from audition.settings import InvalidSettings, load_settings
from audition.settings.home import disk_full, home_folder
from audition.system.addresses import is_loopback


def up(as_json: options.Json = False) -> None:
    """Start the gateway and the embedded Airflow, and print their addresses."""
    settings = options.server_settings("up")
    if settings.mode == "cluster":
        raise InputError("In cluster mode, Airflow is yours to run. See `audition setup`.")

    from audition.stack.embedded import EmbeddedStack

    stack = EmbeddedStack(settings)
    api = stack.up(say)
    username, password = api.login["username"], api.login["password"]
    if as_json:
        show_json(
            {
                "gateway_url": stack.gateway_url(),
                "airflow_url": api.url,
                "airflow_username": username,
                "airflow_password": password,
            }
        )
    else:
        login = [("Airflow", api.url), ("Airflow's user", username), ("Its password", password)]
        show_fields([("Gateway", f"{stack.gateway_url()} (the console and the API)"), *login])


def down() -> None:
    """Stop the gateway, Airflow and every service. Deployed models come back with `up`."""
    try:
        options.server_settings("down")
    except InvalidSettings as error:
        say(f"{describe(error)}\nStopping the stack in {home_folder()} all the same.")
    from audition.stack import embedded

    embedded.down(home_folder())
    say("Stopped")


def say_what_is_down() -> None:
    settings = load_settings()
    if settings.url:
        down = _down_at_gateway(settings.url)
    else:
        from audition.registry import open_registry
        from audition.stack.components import COMMANDS
        from audition.stack.health import parts_down

        down = parts_down(settings, open_registry(settings))
        if "disk" in down:
            down.remove("disk")
            say(f"{disk_full(settings.home)} Nothing is restarted until there is room.")
        if set(COMMANDS) <= set(down):
            down = [name for name in down if name not in COMMANDS]
            say("The stack is not running. `audition up` starts it.")
    if down:
        say(f"These parts are down: {', '.join(down)}.")


def _down_at_gateway(url: str) -> list[str]:
    import requests

    # The command's own request then says what is wrong with a gateway that does not answer.
    with suppress(requests.RequestException, LookupError, TypeError), requests.Session() as session:
        session.trust_env = not is_loopback(url)
        answer = session.get(f"{url.rstrip('/')}/health", timeout=30, allow_redirects=False)
        return [str(name) for name in answer.json()["down"]]
    return []
