"""/api/v1: the webhook and its deliveries, for admins."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from audition.gateway.routes.bearer import Admin
from audition.gateway.routes.paging import Limit, Offset
from audition.gateway.routes.reasons import Reason
from audition.schemas.audit import REASON_HELP
from audition.schemas.views import Page
from audition.schemas.webhooks import Delivery, DeliveryStatus, Webhook
from audition.webhooks.admin import WebhookAdmin

router = APIRouter(prefix="/api/v1/webhook", tags=["Webhook"])


class NewWebhook(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: SecretStr
    secret: SecretStr | None = Field(None, description="Unset: a new one, which the answer holds.")
    reason: str | None = Field(None, description=REASON_HELP)

    @field_validator("*", mode="before")
    @classmethod
    def _is_text(cls, value: object) -> object:
        if not isinstance(value, str | None):  # the usual message would quote it
            raise ValueError("should be text")
        return value


class WebhookRetry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    event_id: str | None = Field(None, description="Unset: every event that is not delivered.")
    reason: str | None = Field(None, description=REASON_HELP)


def _admin(caller: Admin) -> WebhookAdmin:
    return WebhookAdmin(caller.gateway.settings, caller.gateway.registry, caller.name)


Actions = Annotated[WebhookAdmin, Depends(_admin)]


@router.get("")
def webhook(actions: Actions) -> Webhook:
    """Show where events go, and how many have not arrived."""
    return actions.webhook()


@router.put("")
def set_webhook(actions: Actions, body: NewWebhook, reason: Reason) -> Webhook:
    """Turn the webhook on, or replace its URL and secret."""
    secret = None if body.secret is None else body.secret.get_secret_value()
    return actions.set_webhook(body.url.get_secret_value(), secret=secret, reason=reason)


@router.delete("")
def remove_webhook(actions: Actions, reason: Reason) -> Webhook:
    """Turn the webhook off, and delete its events."""
    return actions.remove_webhook(reason=reason)


@router.post("/test")
def test_webhook(actions: Actions, reason: Reason) -> Delivery:
    """Send a test event, once. The answer's `status` says whether the receiver took it."""
    return actions.test_webhook(reason=reason)


@router.get("/deliveries")
def webhook_deliveries(
    actions: Actions, status: DeliveryStatus | None = None, limit: Limit = 100, offset: Offset = 0
) -> Page[Delivery]:
    """List the events and how their delivery went, the newest first."""
    return actions.webhook_deliveries(status, limit=limit, offset=offset)


@router.post("/retry")
def retry_webhook(actions: Actions, reason: Reason, body: WebhookRetry | None = None) -> Webhook:
    """Have events sent again, under the same ids."""
    return actions.retry_webhook(body.event_id if body else None, reason=reason)
