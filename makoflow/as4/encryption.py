"""The payload's encryption: AES-GCM under a key that is wrapped by way of ECDH-ES."""

from base64 import b64encode
from collections.abc import Mapping
from secrets import token_bytes

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.concatkdf import ConcatKDFHash
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from makoflow.as4 import names, soap
from makoflow.as4.certificates import Certificate
from makoflow.as4.faults import Code, Fault
from makoflow.as4.keys import CURVE, PrivateKey
from makoflow.as4.mime import Part

_FAILED = Code.FailedDecryption
_KEY_BYTES, _IV_BYTES = 16, 12
_OTHER_INFO = ("AlgorithmID", "PartyUInfo", "PartyVInfo", "SuppPubInfo", "SuppPrivInfo")
_RECIPIENT = (
    "enc:RecipientKeyInfo/ds:X509Data/ds:X509SKI"
    " | enc:RecipientKeyInfo/wsse:SecurityTokenReference/wsse:KeyIdentifier"
    " | enc:RecipientKeyInfo/wsse:SecurityTokenReference/ds:X509Data/ds:X509SKI"
)


def _wrapping_key(secret: bytes, other_info: bytes) -> bytes:
    return ConcatKDFHash(SHA256(), _KEY_BYTES, other_info).derive(secret)


def encrypt(part: Part, recipient: Certificate, reference: names.KeyReference) -> tuple[str, Part]:
    """What goes into wsse:Security, and the encrypted part."""
    ephemeral, key, iv = ec.generate_private_key(CURVE), token_bytes(_KEY_BYTES), token_bytes(_IV_BYTES)
    wrapped = aes_key_wrap(_wrapping_key(ephemeral.exchange(ec.ECDH(), recipient.curve_key), b""), key)
    point = ephemeral.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    ski = b64encode(recipient.ski or b"").decode()
    named = (
        f"<ds:X509Data><ds:X509SKI>{ski}</ds:X509SKI></ds:X509Data>"
        if reference == "x509-ski"
        else f'<wsse:SecurityTokenReference><wsse:KeyIdentifier EncodingType="{names.BASE64}"'
        f' ValueType="{names.SUBJECT_KEY_ID}">{ski}</wsse:KeyIdentifier></wsse:SecurityTokenReference>'
    )
    header = (
        f'<xenc:EncryptedKey xmlns:xenc="{names.ENC}" Id="key">'
        f'<xenc:EncryptionMethod Algorithm="{names.KEY_WRAP}"/>'
        f'<ds:KeyInfo><xenc:AgreementMethod Algorithm="{names.ECDH_ES}">'
        f'<xenc11:KeyDerivationMethod xmlns:xenc11="{names.ENC11}" Algorithm="{names.CONCAT_KDF}">'
        '<xenc11:ConcatKDFParams AlgorithmID="" PartyUInfo="" PartyVInfo="">'
        f'<ds:DigestMethod Algorithm="{names.SHA256}"/></xenc11:ConcatKDFParams></xenc11:KeyDerivationMethod>'
        f'<xenc:OriginatorKeyInfo><ds:KeyValue><dsig11:ECKeyValue xmlns:dsig11="{names.DS11}">'
        f'<dsig11:NamedCurve URI="{names.BRAINPOOL_P256}"/>'
        f"<dsig11:PublicKey>{b64encode(point).decode()}</dsig11:PublicKey>"
        "</dsig11:ECKeyValue></ds:KeyValue></xenc:OriginatorKeyInfo>"
        f"<xenc:RecipientKeyInfo>{named}</xenc:RecipientKeyInfo></xenc:AgreementMethod></ds:KeyInfo>"
        f"<xenc:CipherData><xenc:CipherValue>{b64encode(wrapped).decode()}</xenc:CipherValue></xenc:CipherData>"
        '<xenc:ReferenceList><xenc:DataReference URI="#data"/></xenc:ReferenceList></xenc:EncryptedKey>'
        f'<xenc:EncryptedData xmlns:xenc="{names.ENC}" Id="data" MimeType="{names.GZIP}"'
        f' Type="{names.CONTENT_ONLY}"><xenc:EncryptionMethod Algorithm="{names.AES_GCM}"/>'
        f'<ds:KeyInfo><wsse:SecurityTokenReference wsse11:TokenType="{names.ENCRYPTED_KEY}">'
        '<wsse:Reference URI="#key"/></wsse:SecurityTokenReference></ds:KeyInfo>'
        f'<xenc:CipherData><xenc:CipherReference URI="cid:{part.id}"><xenc:Transforms>'
        f'<ds:Transform Algorithm="{names.CIPHERTEXT}"/>'
        "</xenc:Transforms></xenc:CipherReference></xenc:CipherData></xenc:EncryptedData>"
    )
    return header, Part(part.id, iv + AESGCM(key).encrypt(iv, part.data, None))


def decrypt(security: soap.Element, part: Part, keys: Mapping[bytes, PrivateKey]) -> bytes:
    """`keys` are the recipient's, by their certificate's SubjectKeyIdentifier."""
    data, key = soap.optional(security, "enc:EncryptedData"), soap.optional(security, "enc:EncryptedKey")
    if data is None or key is None:
        raise Fault(Code.PolicyNoncompliance, "the payload is not encrypted, or has no EncryptedKey")
    if not part.is_named_by(soap.one(data, "enc:CipherData/enc:CipherReference", _FAILED).get("URI")):
        raise Fault(Code.PolicyNoncompliance, "what is encrypted is not the payload")
    if data.get("Type") != names.CONTENT_ONLY:
        raise Fault(Code.PolicyNoncompliance, f"EncryptedData must be of the type {names.CONTENT_ONLY}")
    soap.require_algorithm(data, "enc:EncryptionMethod", names.AES_GCM)
    soap.require_algorithm(key, "enc:EncryptionMethod", names.KEY_WRAP)
    agreement = soap.require_algorithm(key, "ds:KeyInfo/enc:AgreementMethod", names.ECDH_ES)
    derivation = soap.require_algorithm(agreement, "enc11:KeyDerivationMethod", names.CONCAT_KDF)
    parameters = soap.one(derivation, "enc11:ConcatKDFParams", _FAILED)
    soap.require_algorithm(parameters, "ds:DigestMethod", names.SHA256)
    if (own := keys.get(soap.binary(soap.one(agreement, _RECIPIENT, _FAILED), _FAILED))) is None:
        raise Fault(_FAILED, "it is encrypted for a certificate that is none of the recipient's")
    wrapped = soap.binary(soap.one(key, "enc:CipherData/enc:CipherValue", _FAILED), _FAILED)
    secret, body = own.agree(_ephemeral(agreement)), memoryview(part.data)
    try:
        # Each attribute is a bit string, whose first byte counts its padding.
        other_info = b"".join([bytes.fromhex(parameters.get(name, ""))[1:] for name in _OTHER_INFO])
        content_key = aes_key_unwrap(_wrapping_key(secret, other_info), wrapped)
        return AESGCM(content_key).decrypt(body[:_IV_BYTES], body[_IV_BYTES:], None)
    except ValueError, InvalidUnwrap, InvalidTag:
        raise Fault(_FAILED, "the payload or its key does not decrypt") from None


def _ephemeral(agreement: soap.Element) -> ec.EllipticCurvePublicKey:
    """Loading refuses a point that is not on the curve."""
    originator = soap.one(agreement, "enc:OriginatorKeyInfo", _FAILED)
    try:
        if (encoded := soap.optional(originator, ".//ds11:DEREncodedKeyValue")) is not None:
            key = load_der_public_key(soap.binary(encoded, _FAILED))
            if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name == CURVE.name:
                return key
        else:
            point = soap.one(originator, "ds:KeyValue/ds11:ECKeyValue/ds11:PublicKey", _FAILED)
            return ec.EllipticCurvePublicKey.from_encoded_point(CURVE, soap.binary(point, _FAILED))
    except ValueError, UnsupportedAlgorithm:
        pass
    raise Fault(_FAILED, "the ephemeral key is no point on brainpoolP256r1")
