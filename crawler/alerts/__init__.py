"""Notification of site owners by email, webhook and chat."""

from campuscrawl.alerts.dispatch import DeliveryResult, describe_rejections, notify_owners
from campuscrawl.alerts.smtp import check_mail_server

__all__ = ["DeliveryResult", "check_mail_server", "describe_rejections", "notify_owners"]
