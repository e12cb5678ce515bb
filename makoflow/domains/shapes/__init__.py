"""The shapes of a process, each written once. A process is a row of one of them."""

from makoflow.domains.shapes.notices import change, notice
from makoflow.domains.shapes.offers import offer
from makoflow.domains.shapes.requests import aside, executed, reply, request
from makoflow.domains.shapes.sides import family

__all__ = ["aside", "change", "executed", "family", "notice", "offer", "reply", "request"]
