"""When certificates, CRLs and the rule packs end."""

from makoflow.processors.expiry import Expiry, of_keyring, of_partners, of_rules

__all__ = ["Expiry", "of_keyring", "of_partners", "of_rules"]
