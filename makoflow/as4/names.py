"""The profile's URIs, and the choices that it leaves."""

from typing import Literal

TlsVersion = Literal["1.2", "1.3"]
KeyReference = Literal["x509-ski", "token-reference"]
"""How the recipient's certificate is named. Partners expect the first; stock WSS4J takes only the second."""

_WSS = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
_SWA = "http://docs.oasis-open.org/wss/oasis-wss-SwAProfile-1.1#"
_BDEW = "https://www.bdew.de/as4/communication/"
_PARTY_TYPE = "urn:oasis:names:tc:ebcore:partyid-type:"

SOAP = "http://www.w3.org/2003/05/soap-envelope"
EB = "http://docs.oasis-open.org/ebxml-msg/ebms/v3.0/ns/core/200704/"
EBBP = "http://docs.oasis-open.org/ebxml-bp/ebbp-signals-2.0"
WSSE = f"{_WSS}wssecurity-secext-1.0.xsd"
WSSE11 = "http://docs.oasis-open.org/wss/oasis-wss-wssecurity-secext-1.1.xsd"
WSU = f"{_WSS}wssecurity-utility-1.0.xsd"
DS = "http://www.w3.org/2000/09/xmldsig#"
DS11 = "http://www.w3.org/2009/xmldsig11#"
ENC = "http://www.w3.org/2001/04/xmlenc#"
ENC11 = "http://www.w3.org/2009/xmlenc11#"
C14N = "http://www.w3.org/2001/10/xml-exc-c14n#"

PREFIXES = {
    "S": SOAP,
    "eb": EB,
    "ebbp": EBBP,
    "wsse": WSSE,
    "wsu": WSU,
    "ds": DS,
    "ds11": DS11,
    "enc": ENC,
    "enc11": ENC11,
    "ec": C14N,
}

AGREEMENT = f"{_BDEW}agreement"
INITIATOR, RESPONDER = f"{EB}initiator", f"{EB}responder"

Purpose = tuple[str, str]
"""A service and an action."""
_DELIVER = "http://docs.oasis-open.org/ebxml-msg/as4/200902/action"
MARKET: Purpose = f"{_BDEW}services/MP", _DELIVER
REDISPATCH: Purpose = f"{_BDEW}services/RD", _DELIVER
TEST: Purpose = f"{EB}service", f"{EB}test"
REQUEST_SWITCH: Purpose = f"{_BDEW}services/pathSwitch", f"{_BDEW}actions/requestSwitch"
CONFIRM_SWITCH: Purpose = f"{_BDEW}services/pathSwitch", f"{_BDEW}actions/confirmSwitch"

ECDSA_SHA256 = "http://www.w3.org/2001/04/xmldsig-more#ecdsa-sha256"
SHA256 = f"{ENC}sha256"
SIGNED_CONTENT = f"{_SWA}Attachment-Content-Signature-Transform"
BASE64 = f"{_WSS}soap-message-security-1.0#Base64Binary"
PKI_PATH = f"{_WSS}x509-token-profile-1.0#X509PKIPathv1"
ONE_CERTIFICATE = f"{_WSS}x509-token-profile-1.0#X509v3"
SUBJECT_KEY_ID = f"{_WSS}x509-token-profile-1.0#X509SubjectKeyIdentifier"

KEY_WRAP, ECDH_ES, CONCAT_KDF = f"{ENC}kw-aes128", f"{ENC11}ECDH-ES", f"{ENC11}ConcatKDF"
AES_GCM = f"{ENC11}aes128-gcm"
BRAINPOOL_P256 = "urn:oid:1.3.36.3.3.2.8.1.1.7"
CONTENT_ONLY, CIPHERTEXT = f"{_SWA}Attachment-Content-Only", f"{_SWA}Attachment-Ciphertext-Transform"
ENCRYPTED_KEY = "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#EncryptedKey"

GZIP, OCTETS, SOAP_XML = "application/gzip", "application/octet-stream", "application/soap+xml"

_ISSUERS = {"99": "unregistered:BDEW", "98": "unregistered:DVGW", "19": "unregistered:BAHN"}


def party_type(mp_id: str) -> str:
    return _PARTY_TYPE + _ISSUERS.get(mp_id[:2], "iso6523:0088")
