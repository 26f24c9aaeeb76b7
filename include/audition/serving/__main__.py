"""The command that every service runs, as a local process or in a pod."""

import argparse
import os
import secrets
from pathlib import Path

from audition.serving.config import CONFIG_VARIABLE, PredictorConfig
from audition.system.exit_message import run_main
from audition.system.files import write_private


def main() -> None:
    from audition.serving.app import serve

    parser = argparse.ArgumentParser(description=f"Serve the predictor in ${CONFIG_VARIABLE}.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument(
        "--address-file",
        type=Path,
        help="written once the service answers, with a password that every request then needs",
    )
    arguments = parser.parse_args()

    # Every user of the machine can reach loopback, and only the stack can read that file.
    login = f"audition:{secrets.token_hex(16)}" if arguments.address_file else None

    def announce(address: str) -> None:
        print(f"serving at {address}", flush=True)
        if login:
            write_private(arguments.address_file, address.replace("://", f"://{login}@"))

    config = PredictorConfig.model_validate_json(os.environ[CONFIG_VARIABLE])
    serve(config, arguments.host, arguments.port, announce, login, managed=True)


if __name__ == "__main__":
    run_main(main)
